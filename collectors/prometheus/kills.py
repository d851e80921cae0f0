"""Past OOM kills, from kube-state-metrics. It shows only why a container last ended, for as long as its pod lives."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from collectors.prometheus.queries import Key, PodFilter, Queries, highest
from sizing.advice.snapshot import OOM_WINDOW
from sizing.builtin.aggregate import HOUR
from sizing.builtin.history import STEP, Points
from sizing.workloads import Kill

# Native sidecars are init containers.
_FAMILIES = ("kube_pod_container", "kube_pod_init_container")
# A Job's container stays terminated, and any other is restarted.
_KILLED = tuple(f'status_{state}_reason{{reason="OOMKilled",…}}' for state in ("last_terminated", "terminated"))
_DETAILS = (
    "status_restarts_total{…}",
    "status_last_terminated_timestamp{…}",
    'resource_requests{resource="memory",…}',
    'resource_limits{resource="memory",…}',
)
_SAME_KILL_SECONDS = 3 * STEP


class PastKill(NamedTuple):
    kill: Kill
    is_dated: bool  # if not, it happened at that time or at any time before


def read_kills(queries: Queries, scope: PodFilter, end: int) -> Iterator[tuple[Key, PastKill]]:
    # A kill that shows from the first step on is dated to that step, and so falls outside the window.
    start = end - int(OOM_WINDOW.total_seconds()) - HOUR
    killed = queries.range(f"{_highest(*_KILLED)} > 0", scope, start, end)
    if not killed.series:
        return
    concerned = PodFilter(*(tuple(sorted({key[part] for key in killed.series})) for part in (0, 1)))
    details = [queries.range(_highest(metric), concerned, start, end) for metric in _DETAILS]
    for key in sorted(killed.series):
        for past in _kills_of(key, killed.points(key), *(matrix.points(key) for matrix in details)):
            yield key, past


def _highest(*metrics: str) -> str:
    return highest(*(f"{family}_{metric}" for family in _FAMILIES for metric in metrics))


def _kills_of(
    key: Key, killed: Points, restarts: Points, ended: Points, requests: Points, limits: Points
) -> Iterator[PastKill]:
    previous = counted = 0.0
    for step in sorted(killed):
        is_new = not previous or (restarts.get(step), ended.get(step)) != (restarts.get(previous), ended.get(previous))
        # The step in which the container ends for another reason still shows the kill before it.
        is_superseded = bool(previous) and step + STEP in restarts and step + STEP not in killed
        if is_new and not is_superseded and step - counted > STEP:
            at = ended[step] if 0 < ended.get(step, 0) <= step else step - STEP
            request, limit = (int(amounts.get(step, 0)) or None for amounts in (requests, limits))
            kill = Kill(key[2], key[1], datetime.fromtimestamp(int(at), UTC), request, limit)
            yield PastKill(kill, step in ended or step - STEP in restarts)
            counted = step
        previous = step


def unknown(found: Iterable[PastKill], known: Iterable[Kill], now: datetime) -> list[Kill]:
    """Returns the recent kills that are not among those that pods have shown, whose times are exact."""
    known = list(known)

    def is_same(past: PastKill, other: Kill) -> bool:
        earlier = (past.kill.at - other.at).total_seconds()
        is_near = earlier > -_SAME_KILL_SECONDS and (earlier < _SAME_KILL_SECONDS or not past.is_dated)
        return is_near and (past.kill.pod, past.kill.container) == (other.pod, other.container)

    recent = (past for past in found if now - past.kill.at < OOM_WINDOW)
    return list(dict.fromkeys(past.kill for past in recent if not any(is_same(past, other) for other in known)))
