"""The draft values of a patch, the pod that results from them, and the fields that the patch must write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizing.advice.rules.request import Reason, Request
from sizing.pods import Pod, aggregate
from sizing.rounding import round_down, round_up
from sizing.values import RESOURCES, Resource, Resources
from sizing.workloads import Container

# A change that was partly held back is not worth a rollout if it is below these fractions of the present value.
MIN_INCREASE, MIN_DECREASE = 0.05, 0.1

Amounts = tuple[int, int | None]  # a request, 0 if there is none, and a limit


@dataclass
class Fractions:
    """The fractions of the drafted changes to one resource that the pod's rules allow."""

    increase: float = 1.0
    decrease: float = 1.0
    limit: float = 1.0


@dataclass
class RequestDraft:
    """One request and its limit, after the container rules and before the pod rules."""

    inputs: Request
    request: int
    limit: int | None
    tied: bool = False  # the request and the limit stay equal
    reasons: list[Reason] = field(default_factory=list)  # why the request is not the wanted one, the strongest first
    limit_reasons: list[Reason] = field(default_factory=list)

    def amounts(self, fractions: Fractions) -> Amounts:
        present, old_limit, resource = self.inputs.present, self.inputs.limit, self.inputs.resource
        fraction = fractions.increase if self.request > present else fractions.decrease
        request = _partly(resource, present, self.request, fraction)
        if not old_limit or not self.limit:
            return request, old_limit
        limit = _partly(resource, old_limit, self.limit, fractions.limit)
        if self.tied:
            falls = self.inputs.limit_may_fall and self.limit == old_limit
            amount = request if falls else max(request, limit)
            return amount, amount
        if ratio := self.inputs.snapshot.limit_range.container.ratio[resource]:
            limit = min(limit, max(request * ratio // 1000, old_limit))
        return request, limit if request == present else max(limit, request)


def _partly(resource: Resource, old: int, new: int, fraction: float) -> int:
    if fraction == 1 or new == old:
        return new
    exact = old + int((new - old) * fraction)
    if new > old:
        amount = round_down(resource, exact)
        return amount if amount > old * (1 + MIN_INCREASE) else old
    amount = round_up(resource, exact)
    return amount if amount < old * (1 - MIN_DECREASE) else old


def pod_with(present: Pod, drafts: Sequence[RequestDraft], fractions: Mapping[Resource, Fractions]) -> Pod:
    changed = [
        (draft.inputs, new)
        for draft in drafts
        if (new := draft.amounts(fractions[draft.inputs.resource])) != _old(draft)
    ]
    if not changed:
        return present
    containers = {container.name: container for container in present.containers}
    for inputs, (request, limit) in changed:
        old, resource = containers[inputs.container.name], inputs.resource
        own_request = old.requests[resource]
        if inputs.container.share[resource] is None:
            own_request = request or own_request
        elif own_request and request < inputs.present:
            own_request = min(own_request, request)
        containers[old.name] = _with(old, resource, own_request, old.limits[resource] and limit)
    pod = present.with_containers(containers.values())
    for resource in RESOURCES if present.pod_level else ():
        if resource_changes := [(inputs, new) for inputs, new in changed if inputs.resource == resource]:
            pod = _with_pod_level(present, pod, resource, resource_changes)
    return pod


def _old(draft: RequestDraft) -> Amounts:
    return draft.inputs.present, draft.inputs.limit


def _with_pod_level(present: Pod, pod: Pod, resource: Resource, changes: Sequence[tuple[Request, Amounts]]) -> Pod:
    """The pod-level request must cover the sum of the containers' requests, and the limit each container's limit."""
    assert pod.pod_level is not None
    shared, limit = present.shared_request(resource), pod.pod_level.limits[resource]
    needed = aggregate(pod.containers, "requests", resource)
    if shared is not None:
        growth = sum(new[0] - inputs.present for inputs, new in changes)
        shortfall = (changes[0][0].container.shortfall[resource] or 0) if growth > 0 else 0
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
    """Returns the requests and limits to write. An unset request defaults to its limit, so it may need writing too."""
    limits = Resources.each(lambda r: after.limits[r] if after.limits[r] != before.limits[r] else None)

    def request(resource: Resource) -> int | None:
        follows = written.requests[resource] is None and limits[resource] not in (None, after.requests[resource])
        return after.requests[resource] if follows or after.requests[resource] != before.requests[resource] else None

    return Resources.each(request), limits
