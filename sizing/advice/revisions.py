"""The holds that a workload's earlier templates call for, where no ledger has watched its resizes."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from sizing.advice.snapshot import ResizeHold
from sizing.values import RESOURCES, Resource, Value
from sizing.workloads import Container


class Revision(Value, frozen=True):
    """One time that a template came into use."""

    at: datetime
    containers: dict[str, Container]  # with the pod's own resources under POD_LEVEL


def holds(
    revisions: Sequence[Revision], now: datetime, *, since: datetime | None, watch: timedelta, memory: timedelta
) -> Iterator[ResizeHold]:
    """Takes the revisions in order. A ledger answers for what happened before `since`.

    A decrease holds for the time of a `watch`. One that was taken back holds for the time of `memory` from then on.
    """
    for index, (before, lowered) in enumerate(pairwise(revisions)):
        for name, resource in _decreases(before, lowered):
            higher = (later for later in revisions[index + 2 :] if _is_lower(lowered, later, name, resource))
            undone = next(higher, None)
            last_change = (undone or lowered).at
            until = last_change + (memory if undone else watch)
            if until <= now or (since and last_change <= since):
                continue
            yield ResizeHold(
                container=name,
                resource=resource,
                code="regressed" if undone else "watching",
                resized=lowered.at.date(),
                old_request=_request(before.containers[name], resource),
                until=until.date(),
                is_inferred=True,
            )


def _decreases(before: Revision, after: Revision) -> list[tuple[str, Resource]]:
    return [(name, r) for name in after.containers for r in RESOURCES if _is_lower(after, before, name, r)]


def _is_lower(revision: Revision, other: Revision, name: str, resource: Resource) -> bool:
    """Whether it has a lower request or limit. No limit is the highest, and no request the lowest."""
    if name not in revision.containers or name not in other.containers:
        return False
    container = revision.containers[name]
    limit = container.limits[resource]
    other_limit = other.containers[name].limits[resource]
    if limit and (other_limit is None or limit < other_limit):
        return True
    return (_request(container, resource) or 0) < (_request(other.containers[name], resource) or 0)


def _request(container: Container, resource: Resource) -> int | None:
    return container.requests[resource] or container.limits[resource]
