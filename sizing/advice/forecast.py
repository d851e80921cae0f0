"""What a healthy VPA updater, with its default flags, would do to a workload's pods just now, and why."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from sizing.advice import admission
from sizing.advice.hazards import Claims, Hazard, HazardCode, hazards
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import shown, shown_advice, tidy
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Value, listed
from sizing.vpas.model import Vpa, VpaRecommendation, mappings
from sizing.workloads import Container, PodSet, Ref, Workload

Action = Literal["none", "evict", "resize"]
MIN_REPLICAS = 2
THRESHOLD = 0.1
QUICK_OOM_SECONDS = 600
_ACTIONS: dict[str, Action] = {
    "Auto": "evict",
    "Recreate": "evict",
    "InPlaceOrRecreate": "resize",
    "InPlace": "resize",
}
_ALL = {1: "the pod", 2: "both pods"}
_RESIZE_OBSTACLES: dict[HazardCode, str] = {
    "exceeds_quota": "a ResourceQuota has no room for the resize",
    "exceeds_node": "the resized pod would not fit its node",
    "limit_range": "the LimitRange refuses the resize",
}
Advice = Mapping[str, VpaRecommendation]


class Forecast(Value, frozen=True):
    action: Action
    reason: str
    pods: int = 0  # how many the updater would evict or resize
    restarted_containers: tuple[str, ...] = ()  # in a resize, by their resizePolicy
    held_by_budget: bool = False  # the updater would evict, but a PodDisruptionBudget would block that
    hazards: tuple[Hazard, ...] = ()


class _Outcome(Value, frozen=True):
    """What the updater does to one PodSet. If it touches no pod, the outcome with most checks `passed` is shown."""

    action: Action
    why: str
    passed: int = 0
    restarted: tuple[str, ...] = ()
    held_by_budget: bool = False


def updating_vpa(vpas: Sequence[Vpa]) -> Vpa | None:
    """Returns the VPA that the updater acts on. The updater skips Initial, and Off without a startup boost."""
    chosen = next((vpa for vpa in vpas if vpa.mode in _ACTIONS or (vpa.mode == "Off" and vpa.active)), None)
    return chosen if chosen and chosen.mode in _ACTIONS else None


def forecast(snapshot: WorkloadSnapshot, claimed: Claims | None = None) -> Forecast:
    """A VPA in mode Off is forecast as if it were in Auto. `claimed` is passed on to `hazards`."""
    known_hazards = hazards(snapshot, claimed)
    return replace(_update(snapshot, known_hazards), hazards=known_hazards)


def _update(snapshot: WorkloadSnapshot, known_hazards: Sequence[Hazard]) -> Forecast:
    vpa = updating_vpa(snapshot.vpas) or snapshot.vpa
    if vpa is None:
        return Forecast("none", "There is no VPA, so the updater leaves the pods alone.")
    if vpa.mode == "Initial":
        return Forecast("none", "In mode Initial the updater leaves the pods alone: only new ones get the target.")
    if vpa.mode != "Off" and vpa.mode not in _ACTIONS:
        return Forecast("none", f"The updater does not know the mode {vpa.mode}, and leaves the pods alone.")
    if snapshot.workload.pods is None:
        return Forecast("none", "There is no forecast, because Justright may not list pods.")
    start = "Under Auto, the updater would" if vpa.mode == "Off" else "The updater would"
    if obstacle := _obstacle(snapshot.workload, vpa):
        return Forecast("none", f"{start} do nothing: {obstacle}.")

    outcomes = _outcomes(snapshot, vpa, known_hazards)
    if not outcomes:
        return Forecast("none", f"{start} do nothing: it skips pods that have no node, or still have a startup boost.")
    return _summed_up(outcomes, start, total=sum(pods.count for pods in snapshot.workload.pods))


def _outcomes(snapshot: WorkloadSnapshot, vpa: Vpa, known_hazards: Sequence[Hazard]) -> list[tuple[_Outcome, int]]:
    """Each outcome with its number of pods. The updater groups pods by their direct owner."""
    groups: dict[Ref, list[PodSet]] = defaultdict(list)
    for pods in snapshot.workload.pods or ():
        if pods.scheduled and not pods.boosted:
            groups[pods.owner].append(pods)
    return [
        (_outcome(snapshot, vpa, pods, group, known_hazards), pods.count) for group in groups.values() for pods in group
    ]


def _summed_up(outcomes: Sequence[tuple[_Outcome, int]], start: str, total: int) -> Forecast:
    outcome, _ = max(outcomes, key=lambda pair: (pair[0].action == "evict", pair[0].action != "none", pair[0].passed))
    if outcome.action == "none":
        return Forecast("none", f"{start} leave the pods alone: {outcome.why}.", held_by_budget=outcome.held_by_budget)
    alike = [(other, count) for other, count in outcomes if other.action == outcome.action]
    count = sum(count for _, count in alike)
    which = f"{count} of {total} pods" if count < total else _ALL.get(total, f"all {total} pods")
    place = " in place" if outcome.action == "resize" else ""
    reason = f"{start} {outcome.action} {which}{place}: {outcome.why}."
    restarted = sorted({name for other, _ in alike for name in other.restarted})
    if restarted:
        reason += f" That restarts {listed(restarted)}, whose resizePolicy is RestartContainer."
    return Forecast(outcome.action, reason, count, tuple(restarted))


def _obstacle(workload: Workload, vpa: Vpa) -> str | None:
    if "ConfigUnsupported" in vpa.conditions:
        return "the VPA can't use this target"
    if not workload.pods:
        return "no pod runs"
    return None if vpa.recommendations else "there is no recommendation yet"


def _outcome(
    snapshot: WorkloadSnapshot, vpa: Vpa, pods: PodSet, group: Sequence[PodSet], known_hazards: Sequence[Hazard]
) -> _Outcome:
    containers = [container for container in pods.containers if container.role == "main"]
    advice = admission.processed(vpa, containers, snapshot.limit_range)
    needed, why = _needs_update(vpa, pods, containers, advice)
    if not needed:
        return _Outcome("none", why)
    if not _requirements_met(vpa, containers, advice):
        return _Outcome("none", f"{why}, but the VPA's evictionRequirements are not met", 1)
    if too_few := _too_few_pods(snapshot.workload, vpa, pods, group, why):
        return too_few
    if _ACTIONS.get(vpa.mode) == "resize":
        after = admission.with_advice(pods.containers, advice, vpa, snapshot.limit_range)
        refusal = _resize_refusal(snapshot, pods, after, known_hazards)
        if refusal is None:
            return _Outcome("resize", why, 4, _restarted(pods.containers, after))
        if vpa.mode == "InPlace":
            return _Outcome("none", f"{why}, but {refusal}", 4)
        why = f"{why}, and {refusal}"
    # The eviction API ignores PodDisruptionBudgets for a Pending pod.
    if pods.running and (refusal := _eviction_refusal(snapshot.workload)):
        return _Outcome("none", f"{why}, but {refusal}", 5, held_by_budget=True)
    return _Outcome("evict", why, 5)


def _too_few_pods(workload: Workload, vpa: Vpa, pods: PodSet, group: Sequence[PodSet], why: str) -> _Outcome | None:
    min_replicas = _positive(vpa.update_policy.get("minReplicas")) or MIN_REPLICAS
    count = sum(member.count for member in group)
    if count < min_replicas:
        has = f"{pods.owner.kind} {pods.owner.name} has {count}"
        return _Outcome("none", f"{why}, but it takes at least {min_replicas} pods (minReplicas), and the {has}", 2)
    evicts = _ACTIONS.get(vpa.mode) != "resize"
    may_disrupt = _within_eviction_tolerance(workload, pods.owner, group) if pods.running else evicts
    if not may_disrupt and vpa.mode != "InPlace":
        return _Outcome("none", f"{why}, but it waits until more of the pods are running", 3)
    return None


def _resize_refusal(
    snapshot: WorkloadSnapshot, pods: PodSet, after: Sequence[Container], known_hazards: Sequence[Hazard]
) -> str | None:
    if snapshot.resizing == "none":
        return "this cluster can't resize a pod in place, which takes Kubernetes 1.33"
    if pods.pod_level:
        return "Kubernetes refuses to resize a pod that has pod-level resources"
    if admission.qos_class(pods.containers) != admission.qos_class(after):
        return "Kubernetes refuses a resize that changes a pod's QoS class"
    for old, new in zip(pods.containers, after, strict=True) if snapshot.resizing == "no_memory_decrease" else ():
        if new.limits.memory and new.limits.memory < (old.limits.memory or 0) and "memory" not in old.restarts_on:
            return f"Kubernetes 1.33 refuses to lower the memory limit of {old.name} in place"
    return next((_RESIZE_OBSTACLES[hazard.code] for hazard in known_hazards if hazard.code in _RESIZE_OBSTACLES), None)


def _restarted(before: Sequence[Container], after: Sequence[Container]) -> tuple[str, ...]:
    return tuple(
        old.name
        for old, new in zip(before, after, strict=True)
        if any((old.requests[r], old.limits[r]) != (new.requests[r], new.limits[r]) for r in old.restarts_on)
    )


def _eviction_refusal(workload: Workload) -> str | None:
    budgets = workload.budgets
    if len(budgets) > 1:
        names = listed([budget.name for budget in budgets])
        return f"Kubernetes evicts no pod that has several PodDisruptionBudgets, and these have {names}"
    if budgets and not budgets[0].allows_eviction:
        unready = ", except perhaps of a pod that is not ready" if workload.troubles else ""
        return f"the PodDisruptionBudget {budgets[0].name} allows no eviction just now{unready}"
    return None


def _needs_update(vpa: Vpa, pods: PodSet, containers: Sequence[Container], advice: Advice) -> tuple[bool, str]:
    observed = [c for c in containers if pods.observed is None or c.name in pods.observed]
    counted = [container for container in observed if container.name in advice]
    gap = _gap(counted, advice)
    killed = _killed_quickly(vpa, pods, observed)
    if killed and not gap:
        return False, f"{killed} ran out of memory soon after it started, but a new pod would get the same requests"
    if outside := _outside_bounds(counted, advice):
        return True, outside
    if killed:
        return True, f"{killed} ran out of memory soon after it started, and the requests differ from the target"
    if gap >= THRESHOLD:
        distance = f"the requests are within the bounds, but their gaps to the target add up to {gap:.0%}"
        if pods.mature:
            return True, f"{distance}, and 10% is enough in a pod over 12 hours old"
        return False, f"{distance}, which it acts on once a pod is 12 hours old"
    return False, _why_settled(containers, observed, advice)


def _killed_quickly(vpa: Vpa, pods: PodSet, observed: Sequence[Container]) -> str | None:
    threshold = _positive(vpa.update_policy.get("evictAfterOOMSeconds")) or QUICK_OOM_SECONDS
    names = {container.name for container in observed if not vpa.policy(container.name).off}
    return next((name for name, seconds in pods.oom_after if name in names and seconds < threshold), None)


def _why_settled(containers: Sequence[Container], observed: Sequence[Container], advice: Advice) -> str:
    if not any(container.name in advice for container in observed):
        return "none of the containers that it observes has a recommendation"
    unobserved = [c for c in containers if c.name in advice and c not in observed and _outside_bounds([c], advice)]
    ignored = f", and it ignores {unobserved[0].name}, which is not in vpaObservedContainers" if unobserved else ""
    return f"the requests are within the bounds and under 10% from the target{ignored}"


def _outside_bounds(containers: Sequence[Container], advice: Advice) -> str | None:
    for container in containers:
        recommendation = advice[container.name]
        for resource in (resource for resource in RESOURCES if recommendation.target[resource] is not None):
            request, lower, upper = (
                container.requests[resource],
                recommendation.lower[resource],
                recommendation.upper[resource],
            )
            if request is None:
                return f"{container.name} has no {RESOURCE_NAMES[resource]} request"
            has = f"{container.name} requests {shown(resource, request)} of {RESOURCE_NAMES[resource]}"
            if lower is not None and request < lower:
                return f"{has}, below the lower bound of {_bound(resource, lower, request)}"
            if upper is not None and request > upper:
                return f"{has}, above the upper bound of {_bound(resource, upper, request)}"
    return None


def _bound(resource: Resource, bound: int, request: int) -> str:
    """Formats a bound as the pages do, unless rounding would lift it to the request that exceeds it."""
    return (shown if bound < request <= tidy(resource, bound) else shown_advice)(resource, bound)


def _gap(containers: Sequence[Container], advice: Advice) -> float:
    """Sums the relative differences from the target. It uses pod totals, so opposite changes in two
    containers cancel.
    """
    gap = 0.0
    for resource in RESOURCES:
        pairs = [(c.requests[resource] or 0, t) for c in containers if (t := advice[c.name].target[resource])]
        request, target = sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs)
        gap += abs(request - target) / max(request, 1)
    return gap


def _requirements_met(vpa: Vpa, containers: Sequence[Container], advice: Advice) -> bool:
    """Checks evictionRequirements. Sidecars count here, even if they are not in vpaObservedContainers."""
    requirements = mappings(vpa.update_policy.get("evictionRequirements"))

    def meets(container: Container, resources: object, change: object) -> bool:
        target, requests = advice[container.name].target, container.requests
        if not requests.cpu or not requests.memory:
            return True
        named = [resource for resource in RESOURCES if isinstance(resources, list) and resource in resources]
        gaps = [(target[resource] or 0) - (requests[resource] or 0) for resource in named]
        return any(gap > 0 if change == "TargetHigherThanRequests" else gap < 0 for gap in gaps)

    return not requirements or any(
        all(
            meets(container, requirement.get("resources"), requirement.get("changeRequirement"))
            for requirement in requirements
        )
        for container in containers
        if container.name in advice
    )


def _within_eviction_tolerance(workload: Workload, owner: Ref, group: Sequence[PodSet]) -> bool:
    """Whether the eviction tolerance lets the updater disrupt a first pod.

    The owner's replica count is known only while it owns all of the workload's pods.
    """
    running = sum(pods.count for pods in group if pods.running)
    if not owner.built_in or owner.kind == "DaemonSet":
        return True
    owned = [pods for pods in workload.pods or () if pods.owner == owner]
    if owner.kind == "Job":
        configured = sum(pods.count for pods in group)
    elif workload.desired and len(owned) == len(workload.pods or ()):
        configured = workload.desired
    else:
        configured = sum(pods.count for pods in owned)
    tolerance = configured // 2
    return running > configured - tolerance or (tolerance == 0 and running == configured)


def _positive(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
