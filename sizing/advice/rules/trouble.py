"""The rules for a workload in trouble, which uses less than it needs, and for its earlier decreases."""

from collections.abc import Mapping
from datetime import date

from sizing.advice.presets import HoldCode
from sizing.advice.rules.request import Floor, Reason, Request, no_decrease
from sizing.advice.snapshot import OOM_WINDOW, RecentKills, ResizeHold
from sizing.workloads import POD_LEVEL


def oom_killed(request: Request) -> Floor | None:
    return _after_kills(request, request.snapshot.kills, "oom_killed", "was killed for lack of memory")


def evicted(request: Request) -> Floor | None:
    return _after_kills(request, request.snapshot.evictions, "evicted", "was evicted when its node ran short of memory")


def unhealthy(request: Request) -> Floor | None:
    if not request.snapshot.workload.troubles:
        return None
    because = "the workload is unhealthy, and so uses less than it normally would"
    return no_decrease(request, Reason("unhealthy", because, "It is released once the pods run and are ready."))


def throttled(request: Request) -> Floor | None:
    observed = request.container.observed
    if request.resource != "cpu" or not (observed and observed.throttling):
        return None
    because = "its CPU limit throttles it, so it uses less than it needs"
    release = "Raise the limit, or remove it. It is released three days after the throttling ends."
    return no_decrease(request, Reason("throttled", because, release))


def starved(request: Request) -> Floor | None:
    observed = request.container.observed
    if request.resource != "cpu" or not (observed and observed.starvation):
        return None
    because = "the container waits for CPU, and so uses less than it needs"
    release = "Raise the request, or relieve the node. It is released three days after the waiting ends."
    return no_decrease(request, Reason("starved", because, release))


def regressed(request: Request) -> Floor | None:
    """It keeps what a revert has restored, but raises nothing itself: that is the revert's job."""
    if not (holds := _resize_holds(request, "regressed")):
        return None
    hold = max(holds, key=lambda other: other.old_request or request.present)
    if hold.is_inferred:
        because = f"it was lowered on {_day(hold.resized)}, and that was taken back"
        release = f"It is released on {_day(hold.until)}."
    else:
        because = f"lowering it on {_day(hold.resized)} caused trouble"
        release = f"It is released on {_day(hold.until)}, or when someone dismisses that regression."
    return Floor(min(hold.old_request or request.present, request.present), Reason("regressed", because, release))


def watching(request: Request) -> Floor | None:
    if not (holds := _resize_holds(request, "watching")):
        return None
    hold = holds[-1]
    if hold.is_inferred:
        because = f"it was lowered only on {_day(hold.resized)}"
        release = f"It is released on {_day(hold.until)}."
    else:
        because = f"it was lowered on {_day(hold.resized)}, and that is still being watched"
        release = "It is released once that resize has held."
    return Floor(request.present, Reason("watching", because, release))


def _after_kills(request: Request, kills: Mapping[str, RecentKills], code: HoldCode, what: str) -> Floor | None:
    if not kills:
        return None
    last = max((recent.last for recent in kills.values()), key=lambda kill: kill.at)
    because = f"in the last seven days the container {last.container} {what}"
    release = f"It is released on {_day(last.at + OOM_WINDOW)}, unless that happens again."
    return no_decrease(request, Reason(code, because, release))


def _resize_holds(request: Request, code: HoldCode) -> list[ResizeHold]:
    names = (request.container.name, POD_LEVEL if request.container.share[request.resource] is not None else None)
    holds = request.snapshot.resize_holds
    return [one for one in holds if (one.code, one.resource) == (code, request.resource) and one.container in names]


def _day(day: date | None) -> str:
    return f"{day.day} {day:%b}" if day else "its last day"
