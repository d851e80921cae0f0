"""How much less a workload would reserve. That follows the pod's effective request, as the scheduler computes it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sizing.advice.containers import ContainerState
from sizing.advice.recommended import Changes
from sizing.pods import Pod, aggregate
from sizing.values import Resource

Gaps = dict[str, float]  # by container, for one pod


def to_targets(pod: Pod, everyone: Sequence[ContainerState], resource: Resource) -> Gaps:
    targets = ((subject, subject.advice.target[resource]) for subject in everyone if subject.is_known)
    gaps = {subject.name: (subject.in_force[resource] or 0) - target for subject, target in targets if target}
    return _effective(pod, everyone, resource, gaps)


def by_patch(changes: Changes, everyone: Sequence[ContainerState], resource: Resource) -> Gaps:
    """Only what changes in both the template and the running pods counts."""
    gaps, proposals = {}, {proposal.container: proposal for proposal in changes.proposals}
    for subject in everyone:
        if (proposal := proposals.get(subject.name)) and (new := proposal.request_after(subject, resource)):
            both = (subject.present[resource] or 0) - new, (subject.in_force[resource] or 0) - new
            gaps[subject.name] = min(both, key=abs) if both[0] * both[1] > 0 else 0
    if (shared := changes.before.shared_request(resource)) is None:
        return _effective(changes.before, everyone, resource, gaps)
    # Rounding, an init container or the pod's limit can move its request by more or less than the shares.
    rest = shared - changes.after.amount("requests", resource) - sum(gaps.values())
    weights = {name: abs(gap) if any(gaps.values()) else 1 for name, gap in gaps.items()}
    return {name: gap + rest * weights[name] / sum(weights.values()) for name, gap in gaps.items()}


def dominant_init(pod: Pod, everyone: Sequence[ContainerState], resource: Resource) -> str | None:
    """The init container whose request the pod would still reserve once all others were at their targets."""
    inits = [container for container in pod.containers if container.role == "init"]
    if not inits or pod.shared_request(resource) is not None:
        return None
    targets = {subject.name: subject.advice.target[resource] or subject.in_force[resource] or 0 for subject in everyone}
    running = replace(pod, containers=tuple(container for container in pod.containers if container.role != "init"))
    lowered = _total(running, resource, targets)
    if lowered >= min(_total(pod, resource, targets), _total(running, resource, {})):
        return None
    return max(inits, key=lambda container: container.requests[resource] or 0).name


def _effective(pod: Pod, everyone: Sequence[ContainerState], resource: Resource, gaps: Mapping[str, int]) -> Gaps:
    """Scales the containers' gaps so that they add up to the pod's."""
    summed = sum(gaps.values())
    if not summed or pod.shared_request(resource) is not None or all(c.role != "init" for c in pod.containers):
        return dict(gaps)
    before = {subject.name: subject.in_force[resource] or 0 for subject in everyone}
    after = {name: amount - gaps.get(name, 0) for name, amount in before.items()}
    scale = (_total(pod, resource, before) - _total(pod, resource, after)) / summed
    return {name: gap * scale for name, gap in gaps.items()}


def _total(pod: Pod, resource: Resource, requests: Mapping[str, int]) -> int:
    containers = [
        replace(c, requests=replace(c.requests, **{resource: requests[c.name]})) if c.name in requests else c
        for c in pod.containers
    ]
    return aggregate(containers, "requests", resource)
