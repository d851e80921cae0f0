"""What the VPA's webhook gives a new pod. The updater processes targets and bounds with the same steps."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sizing import quantities
from sizing.advice.containers import container_states, present_pod
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.limit_ranges import LimitRange
from sizing.pods import Pod
from sizing.usage.estimator import capped
from sizing.values import RESOURCES, Resource, Resources, Value
from sizing.vpas.model import CEILING, Vpa, VpaRecommendation, mapping, policy_entries
from sizing.workloads import Container


class NextPod(Value, frozen=True):
    pod: Pod
    resized: tuple[str, ...] = ()  # the containers whose requests the webhook sets to the target
    boosts: dict[str, int] = {}  # the CPU request until the pod has started
    refused: tuple[Resource, ...] = ()  # the resources for which the LimitRange would reject the pod

    def container(self, name: str) -> Container | None:
        return self.pod.container(name)


def next_pod(snapshot: WorkloadSnapshot, *, under_auto: bool = False) -> NextPod:
    """Predicts the workload's next pod. With `under_auto`, a VPA in mode Off is treated as if it were in Auto."""
    vpa = snapshot.vpa
    new_pod = NextPod(present_pod(snapshot))
    if vpa and "ConfigUnsupported" not in vpa.conditions:
        new_pod = _after_webhook(snapshot, vpa, new_pod.pod, sets_requests=under_auto or vpa.mode != "Off")
    refused = tuple(resource for resource in RESOURCES if not snapshot.limit_range.admits(new_pod.pod, resource))
    return replace(new_pod, refused=refused)


def _after_webhook(snapshot: WorkloadSnapshot, vpa: Vpa, pod: Pod, *, sets_requests: bool) -> NextPod:
    seen_names = _seen_by_webhook(snapshot)
    seen = [container for container in pod.containers if container.name in seen_names]
    advice = processed(vpa, seen, snapshot.limit_range) if sets_requests else {}
    containers = with_advice(pod.containers, advice, vpa, snapshot.limit_range)
    boosts = {c.name: cpu for c in containers if c.name in seen_names and (cpu := _boosted(vpa, c))}
    return NextPod(replace(pod, containers=containers), tuple(advice), boosts)


def _seen_by_webhook(snapshot: WorkloadSnapshot) -> set[str]:
    """A sidecar in vpaObservedContainers is injected before the VPA's webhook runs. The webhook misses any other."""
    observed = next((pods.observed for pods in snapshot.workload.pods or () if pods.observed is not None), ())
    states = container_states(snapshot)
    return {s.name for s in states if s.role == "main" or (s.role == "injected" and s.name in observed)}


def with_advice(
    containers: Sequence[Container], advice: Mapping[str, VpaRecommendation], vpa: Vpa, limit_range: LimitRange
) -> tuple[Container, ...]:
    return tuple(resized(c, advice[c.name].target, vpa, limit_range) if c.name in advice else c for c in containers)


def processed(vpa: Vpa, containers: Sequence[Container], limit_range: LimitRange) -> dict[str, VpaRecommendation]:
    """Applies the resource policy and LimitRange to the VPA's status, for one pod. No upper bound is None here."""
    advice = {
        c.name: recommendation
        for c in containers
        if (recommendation := vpa.recommendations.get(c.name)) and not vpa.policy(c.name).off
    }

    def part(field: str, missing: int | None = None) -> dict[str, Resources]:
        fitted = {}
        for resource in RESOURCES:
            amounts = {
                name: amount
                for name, recommendation in advice.items()
                if recommendation.target[resource] is not None and resource in vpa.policy(name).controlled
                if (amount := getattr(recommendation, field)[resource] or missing) is not None
            }
            shared = _fit_pod(resource, amounts, containers, limit_range)
            fitted[resource] = {
                c.name: _fit_container(resource, shared[c.name], c, vpa, limit_range)
                for c in containers
                if c.name in amounts
            }
        return {name: Resources(fitted["cpu"].get(name), fitted["memory"].get(name)) for name in advice}

    target, lower, upper = part("target"), part("lower"), part("upper", CEILING)
    return {name: VpaRecommendation(target[name], lower[name], upper[name]) for name in advice if target[name]}


def resized(container: Container, target: Resources, vpa: Vpa, limit_range: LimitRange) -> Container:
    def limit(resource: Resource) -> int | None:
        request, old = target[resource], container.limits[resource]
        if request is None or vpa.policy(container.name).requests_only:
            return old
        return _scaled_limit(container, resource, request, old or limit_range.default_limit[resource]) or old

    requests = Resources.each(lambda r: container.requests[r] if target[r] is None else target[r])
    return replace(container, requests=requests, limits=Resources.each(limit))


def qos_class(containers: Sequence[Container]) -> str:
    return Pod(tuple(containers)).qos_class


def _scaled_limit(container: Container, resource: Resource, request: int, limit: int | None) -> int | None:
    old = container.requests[resource]
    if not limit:
        return None
    return min(limit * request // old, quantities.LARGEST) if old else request


def _fit_pod(
    resource: Resource, amounts: Mapping[str, int], containers: Sequence[Container], limit_range: LimitRange
) -> Mapping[str, int]:
    minimum, maximum = limit_range.pod.min[resource] or 0, limit_range.pod.max[resource]
    if not minimum and not maximum:
        return amounts
    requests = {c.name: amounts.get(c.name, c.requests[resource] or 0) for c in containers}
    total = sum(requests.values())
    if 0 < total < minimum:
        return {name: -(-amount * minimum // total) for name, amount in amounts.items()}
    limits = sum(_scaled_limit(c, resource, requests[c.name], c.limits[resource]) or 0 for c in containers)
    bound = min(max(limits, minimum), maximum or quantities.LARGEST)
    return {name: amount * bound // limits for name, amount in amounts.items()} if limits else amounts


def _fit_container(resource: Resource, amount: int, container: Container, vpa: Vpa, limit_range: LimitRange) -> int:
    bounds, policy, own_limit = limit_range.container, vpa.policy(container.name), container.limits[resource]
    request, limit = container.requests[resource], own_limit or limit_range.default_limit[resource]

    def request_at(bound: int) -> int:
        """The request whose scaled limit is the bound."""
        return request * bound // limit if request and limit else bound

    if minimum := bounds.min[resource]:
        amount = max(amount, minimum, request_at(minimum))
    if (maximum := bounds.max[resource]) and limit:
        amount = min(amount, request_at(maximum))
    amount = capped(policy, resource, amount)
    return min(amount, own_limit) if policy.requests_only and own_limit else amount


def _boosted(vpa: Vpa, container: Container) -> int | None:
    entries = policy_entries(vpa.spec.get("resourcePolicy"))
    named = [entry for entry in entries if entry.get("containerName") == container.name]
    entry = (named or [entry for entry in reversed(entries) if entry.get("containerName") == "*"] or [{}])[0]
    boost = mapping(mapping(entry.get("startupBoost") or vpa.spec.get("startupBoost")).get("cpu"))
    base = container.requests.cpu or 0
    if boost.get("type") == "Quantity":
        more = quantities.amount("cpu", boost.get("quantity"))
        return base + more if more else None
    factor = boost.get("factor")
    return base * factor if isinstance(factor, int) and factor > 1 else None
