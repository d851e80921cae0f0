"""The rules of the `recommended` preset that concern the pod as a whole: it must be admitted, and fit a node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sizing import nodes, quotas
from sizing.advice.rules.request import Reason
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.limit_ranges import NO_LIMIT_RANGE, LimitRange
from sizing.pods import SIDES, Pod, pod_shapes
from sizing.quantities import shown
from sizing.quotas import QuotaRoom
from sizing.values import RESOURCE_NAMES, RESOURCES, Finding, Resource, Resources, listed
from sizing.workloads import Workload


@dataclass(frozen=True)
class PodRule:
    """Meeting a ceiling scales back increases, and meeting a floor decreases. A failed check cancels the change."""

    kind: Literal["ceiling", "floor", "check"]
    resource: Resource | None
    is_met: Callable[[Pod], bool]
    reason: Reason
    finding: Finding | None = None  # reported if the wanted pod breaks the rule


def pod_rules(snapshot: WorkloadSnapshot, present: Pod, wanted: Pod) -> list[PodRule]:
    rules = list(_limit_range(snapshot.limit_range))
    rules += _platform_minimum(snapshot, present)
    if snapshot.workload.has_one_template:
        rules += _node_size(snapshot, present, wanted)
        rules += [rule for quota in snapshot.quotas for rule in _quota(snapshot, quota, present, wanted)]
    return rules


def _limit_range(limit_range: LimitRange) -> Iterator[PodRule]:
    def is_small_enough(resource: Resource, pod: Pod) -> bool:
        most = limit_range.pod.max[resource]
        return not most or all(pod.amount(side, resource) <= most for side in SIDES)

    def requests_enough(resource: Resource, pod: Pod) -> bool:
        request, ratio = pod.amount("requests", resource), limit_range.pod.ratio[resource]
        within_ratio = not ratio or pod.amount("limits", resource) * 1000 <= request * ratio
        least = min(request, pod.amount("limits", resource) or request)
        return within_ratio and least >= (limit_range.pod.min[resource] or 0)

    def is_admitted(resource: Resource, pod: Pod) -> bool:
        # A LimitRange's defaults can make a pod invalid, as a default limit below the container's own request does.
        return pod.is_valid(resource) and limit_range.admits(pod, resource)

    for resource in RESOURCES if limit_range != NO_LIMIT_RANGE else ():
        because = f"the namespace's LimitRange would refuse the pod's {RESOURCE_NAMES[resource]}"
        reason = Reason("limit_range", because, "Change the LimitRange or the template to release it.")
        yield PodRule("ceiling", resource, partial(is_small_enough, resource), reason)
        yield PodRule("floor", resource, partial(requests_enough, resource), reason)
        yield PodRule("check", resource, partial(is_admitted, resource), reason)


def _platform_minimum(snapshot: WorkloadSnapshot, present: Pod) -> Iterator[PodRule]:
    workload = snapshot.workload

    def requests_enough(resource: Resource, least: int, pod: Pod) -> bool:
        return all(
            new.amount("requests", resource) >= min(least, old.amount("requests", resource))
            for (new, _), (old, _) in zip(pod_shapes(workload, pod), pod_shapes(workload, present), strict=True)
        )

    for resource in RESOURCES:
        if least := snapshot.prices.minimum[resource]:
            because = f"Autopilot's minimum for the whole pod is {shown(resource, least)}"
            release = "That minimum comes with pod anti-affinity, workload separation or extended duration."
            reason = Reason("platform_minimum", because, release)
            yield PodRule("floor", resource, partial(requests_enough, resource, least), reason)


def _node_size(snapshot: WorkloadSnapshot, present: Pod, wanted: Pod) -> Iterator[PodRule]:
    if not snapshot.nodes:
        return
    asked, current = wanted.requests, present.requests
    least = Resources.each(lambda resource: min(asked[resource] or 0, current[resource] or 0))

    def merit(room: Resources) -> tuple[int, ...]:
        """Ranks nodes, by memory before CPU: a pod short of memory is killed, and one short of CPU is only slow."""
        return nodes.fits(least, room), *(min(room[r] or 0, asked[r] or 0) for r in ("memory", "cpu"))

    def fits(resource: Resource, most: int, pod: Pod) -> bool:
        return pod.total("requests", resource) <= most

    room = max(snapshot.nodes, key=merit)
    which = (
        "the smallest node that it runs on" if snapshot.workload.ref.is_daemon else "the largest node that it may use"
    )
    for resource in RESOURCES:
        most, name = room[resource] or 0, RESOURCE_NAMES[resource]
        has_room = f"{which} has {shown(resource, most)} of {name} beside its DaemonSets"
        release = "Add larger nodes, or spread the load over more pods."
        needs = f"The pod needs {shown(resource, asked[resource] or 0)} of {name}, but {has_room}. {release}"
        reason = Reason("node_size", f"the pod has to fit a node, and {has_room}", release)
        yield PodRule("ceiling", resource, partial(fits, resource, most), reason, Finding("exceeds_node", needs))


def _quota(snapshot: WorkloadSnapshot, quota: QuotaRoom, present: Pod, wanted: Pod) -> Iterator[PodRule]:
    workload, key, room = snapshot.workload, quota.key, quota.room
    resource = quotas.KEYS[key][1] if key in quotas.KEYS else None
    because = f"the ResourceQuota {quota.name} refuses a pod unless all its containers set {key}"
    reason = Reason("quota", because, "Set it in each container, or give the namespace a LimitRange with a default.")
    yield PodRule("check", None, lambda pod: quotas.is_specified(pod, key), reason)
    if room is None:
        return

    def lack_in_rollout(pod: Pod) -> int:
        return quotas.claim(workload, key, present, pod) - room

    def lack_at_full_scale(pod: Pod) -> int:
        return quotas.claim_at_full_scale(workload, key, present, pod) + quota.reserved - room

    def lack(pod: Pod) -> int:
        grows = quotas.usage(pod, key) > quotas.usage(present, key)
        return max(lack_in_rollout(pod), lack_at_full_scale(pod)) if grows else lack_in_rollout(pod)

    if lack(wanted) > lack_in_rollout(wanted):
        counting = f", counting {_scaled_replicas(workload, quota)}"
        otherwise = "lower an autoscaler's maximum"
    else:
        counting = ", counting the extra pods of a rollout" if workload.surge else ""
        otherwise = "free as much in the namespace"
    others = " beside the namespace's other patches" if room != quota.free else ""
    lacking = quotas.amount_text(key, max(lack(wanted), 0))
    because = f"the ResourceQuota {quota.name} has too little {key} left{others}{counting}"
    needs = f"The ResourceQuota {quota.name} needs {lacking} more {key} for the recommended values{others}{counting}."
    yield PodRule(
        "ceiling",
        resource,
        lambda pod: lack(pod) <= 0,
        Reason("quota", because, f"Raise its {key} by {lacking}, or {otherwise}."),
        Finding("exceeds_quota", f"{needs} Raise it, or {otherwise}.") if wanted != present else None,
    )


def _scaled_replicas(workload: Workload, quota: QuotaRoom) -> str:
    parts = []
    if workload.scaling.max_replicas:
        parts.append(f"its autoscaler's maximum of {workload.scaling.max_replicas:,} replicas")
    if quota.reserved or not parts:
        parts.append("the replicas that other workloads' autoscalers may add")
    return listed(parts)
