"""Splitting the change in a workload's requests by cause. The causes always add up to the whole change."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple, get_args

from sizing.ledger.requests import TrackedRequests
from sizing.ledger.resizes import Resize
from sizing.values import Resources, total

Cause = Literal["resizes", "reverts", "replicas", "workloads", "switched", "vpa", "other"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
REALISED: tuple[Cause, ...] = ("resizes", "reverts")


class RequestDelta(NamedTuple):
    """A change in what a team's pods request. `opening` is what they requested when the ledger began."""

    team: str
    day: date
    cause: Cause | Literal["opening"]
    amounts: Resources


def of_rollout(before: Resize, after: Resize, team: str, day: date) -> Iterator[RequestDelta]:
    """Yields what a step of a resize's rollout has changed."""
    yield RequestDelta(team, day, "reverts" if after.is_revert else "resizes", before.realised - after.realised)
    yield RequestDelta(team, day, "switched", before.uncounted - after.uncounted)


def of_ended_saving(resize: Resize, cause: Cause, team: str, day: date) -> Iterator[RequestDelta]:
    """Moves a resize's saving to the cause that has ended it."""
    yield RequestDelta(team, day, "resizes", resize.realised)
    yield RequestDelta(team, day, cause, -resize.realised)


def of_removal(old: TrackedRequests, resizes: Sequence[Resize], today: date) -> Iterator[RequestDelta]:
    for resize in resizes:
        yield from of_ended_saving(resize, "workloads", old.team, today)
    if old.counted:
        yield RequestDelta(old.team, today, "workloads", -old.requested)


def between(
    old: TrackedRequests | None, new: TrackedRequests, by_rollouts: Sequence[RequestDelta], today: date
) -> Iterator[RequestDelta]:
    """Yields `by_rollouts`, and the rest of the change. `old` is None for a workload that has just come."""
    if not (old and old.counted and new.counted):
        yield from _of_coming_or_switching(old, new, by_rollouts, today)
        return
    if old.team != new.team:
        yield RequestDelta(old.team, today, "workloads", -old.requested)
        yield RequestDelta(new.team, today, "workloads", old.requested)
    explained = list(by_rollouts)
    if old.pod and new.pod and not old.coming_or_going:
        cause: Cause = "vpa" if old.by_vpa or new.by_vpa else "other"
        explained.append(RequestDelta(new.team, today, cause, (new.pod - old.pod) * new.pods))
    yield from explained
    rest = new.requested - old.requested - total(delta.amounts for delta in explained)
    yield RequestDelta(new.team, today, "workloads" if old.coming_or_going or new.coming_or_going else "replicas", rest)


def _of_coming_or_switching(
    old: TrackedRequests | None, new: TrackedRequests, by_rollouts: Sequence[RequestDelta], today: date
) -> Iterator[RequestDelta]:
    """What was realised while the workload counted is also taken back while it does not."""
    cause: Cause = "switched" if old else "workloads"
    for delta in by_rollouts:
        if delta.cause in REALISED:
            yield delta
            yield RequestDelta(delta.team, delta.day, cause, -delta.amounts)
    if old and old.counted:
        yield RequestDelta(old.team, today, cause, -old.requested)
    if new.counted:
        yield RequestDelta(new.team, today, cause, new.requested)
