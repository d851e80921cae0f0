"""The values that a patch is going to have, the pod that they make, and the least that must be written for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizing.advice.rules import Reason, Request
from sizing.pods import Pod, aggregate
from sizing.rounding import round_down, round_up
from sizing.values import RESOURCES, Resource, Resources
from sizing.workloads import Container

# What is left of a change that was held back is not worth a rollout under these shares of the present value.
LEAST_INCREASE, LEAST_DECREASE = 0.05, 0.1

Amounts = tuple[int, int | None]  # a request, 0 if there is none, and a limit


@dataclass
class Fractions:
    """How much of the drafts' changes to one resource the pod can take."""

    increase: float = 1.0
    decrease: float = 1.0
    limit: float = 1.0


@dataclass
class Draft:
    """One request and its limit, as the container's own rules leave them."""

    of: Request
    request: int
    limit: int | None
    tied: bool = False  # the two stay equal
    reasons: list[Reason] = field(default_factory=list)  # why the request is not the wanted one, the strongest first
    limit_reasons: list[Reason] = field(default_factory=list)

    def amounts(self, fractions: Fractions) -> Amounts:
        present, old_limit, resource = self.of.present, self.of.limit, self.of.resource
        fraction = fractions.increase if self.request > present else fractions.decrease
        request = _partly(resource, present, self.request, fraction)
        if not old_limit or not self.limit:
            return request, old_limit
        limit = _partly(resource, old_limit, self.limit, fractions.limit)
        if self.tied:
            return max(request, limit), max(request, limit)
        if ratio := self.of.snapshot.limit_range.container.ratio[resource]:
            limit = min(limit, max(request * ratio // 1000, old_limit))
        return request, limit if request == present else max(limit, request)


def _partly(resource: Resource, old: int, new: int, fraction: float) -> int:
    if fraction == 1 or new == old:
        return new
    exact = old + int((new - old) * fraction)
    if new > old:
        amount = round_down(resource, exact)
        return amount if amount > old * (1 + LEAST_INCREASE) else old
    amount = round_up(resource, exact)
    return amount if amount < old * (1 - LEAST_DECREASE) else old


def pod_with(present: Pod, drafts: Sequence[Draft], fractions: Mapping[Resource, Fractions]) -> Pod:
    changed = [
        (draft.of, new) for draft in drafts if (new := draft.amounts(fractions[draft.of.resource])) != _old(draft)
    ]
    if not changed:
        return present
    containers = {container.name: container for container in present.containers}
    for of, (request, limit) in changed:
        old, resource = containers[of.subject.name], of.resource
        own = old.requests[resource]
        if of.subject.share[resource] is None:
            own = request or own
        elif own and request < of.present:
            own = min(own, request)
        containers[old.name] = _with(old, resource, own, old.limits[resource] and limit)
    pod = replace(present, containers=tuple(containers.values()))
    for resource in RESOURCES if present.pod_level else ():
        if own_changes := [(of, new) for of, new in changed if of.resource == resource]:
            pod = _with_pod_level(present, pod, resource, own_changes)
    return pod


def _old(draft: Draft) -> Amounts:
    return draft.of.present, draft.of.limit


def _with_pod_level(present: Pod, pod: Pod, resource: Resource, changes: Sequence[tuple[Request, Amounts]]) -> Pod:
    """A pod's own request must cover its containers' together, and its own limit each of theirs."""
    assert pod.pod_level is not None
    shared, limit = present.shared_request(resource), pod.pod_level.limits[resource]
    needed = aggregate(pod.containers, "requests", resource)
    if shared is not None:
        growth = sum(new[0] - of.present for of, new in changes)
        shortfall = (changes[0][0].subject.shortfall[resource] or 0) if growth > 0 else 0
        needed = max(shared + growth + shortfall, needed)
        if needed != shared:
            needed = min(n for n in (round_up(resource, needed), shared, limit or 0) if n >= needed)
    if limit:
        limit = max(limit, needed, *(new[1] or 0 for _, new in changes))
    request = needed if shared is not None else None
    if limit and changes[0][0].guaranteed:
        request = limit
    return replace(pod, pod_level=_with(pod.pod_level, resource, request, limit))


def _with(container: Container, resource: Resource, request: int | None, limit: int | None) -> Container:
    requests, limits = (
        replace(container.requests, **{resource: request}),
        replace(container.limits, **{resource: limit}),
    )
    return replace(container, requests=requests, limits=limits)


def to_write(written: Container, before: Container, after: Container) -> tuple[Resources, Resources]:
    """The requests and limits that change. A request that is not written follows its limit, so it may need writing."""
    limits = Resources.each(lambda r: after.limits[r] if after.limits[r] != before.limits[r] else None)

    def request(resource: Resource) -> int | None:
        follows = written.requests[resource] is None and limits[resource] not in (None, after.requests[resource])
        return after.requests[resource] if follows or after.requests[resource] != before.requests[resource] else None

    return Resources.each(request), limits
