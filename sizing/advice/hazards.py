"""What can go wrong once a VPA sets a workload's pods. The VPA checks none of it before it evicts one."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from sizing import nodes, quotas
from sizing.advice import hpa
from sizing.advice.admission import NextPod, next_pod
from sizing.advice.containers import present_pod
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.pods import Pod, aggregate
from sizing.quantities import shown, shown_advice
from sizing.quotas import KEYS, Key, Quota, QuotaRoom
from sizing.values import RESOURCE_NAMES, RESOURCES, Value
from sizing.vpas.model import Vpa
from sizing.workloads import Workload

HazardCode = Literal["exceeds_quota", "exceeds_node", "limit_range", "pod_level", "memory_limit_falls", "hpa_conflict"]
Claims = Mapping[tuple[str, Key], int]  # by the quota's name and key


class Hazard(Value, frozen=True):
    code: HazardCode
    message: str

    @property
    def blocks_pods(self) -> bool:
        """Whether a new pod would not start, so that an evicted one stays away."""
        return self.code not in ("memory_limit_falls", "hpa_conflict")


def hazards(snapshot: WorkloadSnapshot, claimed: Claims | None = None) -> tuple[Hazard, ...]:
    """The worst first; for a VPA that is Off, those under Auto. `claimed` is what other workloads take of quotas."""
    vpa, coming = snapshot.vpa, next_pod(snapshot, under_auto=True)
    if vpa is None:
        return ()
    found: list[Hazard] = []
    if coming.resized and snapshot.workload.has_one_template:
        found += [hazard for room in snapshot.quotas for hazard in _quota(snapshot, coming.pod, room, claimed or {})]
        found += [*_node(snapshot, coming), *_limit_range(coming), *_pod_level(coming.pod)]
    return (*found, *_memory_limits(snapshot, coming), *_hpas(snapshot.workload, vpa, coming.pod))


def sharing_quotas(
    snapshots: Sequence[WorkloadSnapshot], limits: Sequence[Quota], workloads: Sequence[Workload]
) -> list[tuple[WorkloadSnapshot, Claims]]:
    """For workloads that change together, among all of a namespace's: each with its quotas and the others' claims.

    Decreases free nothing, since the updater starts with the pods that grow.
    """
    free = {q: q.hard - max(q.used, sum(quotas.used_by(w, q.key) for w in workloads if q.covers(w))) for q in limits}
    placed, claims, total = [], [], Counter[tuple[str, Key]]()
    for snapshot in snapshots:
        own = [quota for quota in limits if quota.covers(snapshot.workload)]
        placed.append(replace(snapshot, quotas=tuple(QuotaRoom(q.name, q.key, free[q], free[q]) for q in own)))
        pod = next_pod(snapshot, under_auto=True).pod
        growth = {(q.name, q.key): _needed(snapshot, pod, q.key) or 0 for q in own if snapshot.workload.pods}
        claims.append(+Counter(growth))
        total.update(claims[-1])
    return [(snapshot, total - claim) for snapshot, claim in zip(placed, claims, strict=True)]


def _needed(snapshot: WorkloadSnapshot, pod: Pod, key: Key) -> int | None:
    """The most that replacing the pods adds to a quota's use. Pods that shrink still need room for the first."""
    workload, new = snapshot.workload, quotas.usage(pod, key)
    live = [quotas.usage(Pod(one.containers, one.pod_level, workload.overhead), key) for one in workload.pods or ()]
    if new <= min([*live, quotas.usage(present_pod(snapshot), key)]):
        return new - min(live) if live else None
    used = quotas.used_by(workload, key)
    if workload.pods is None:
        used = quotas.usage(present_pod(snapshot), key) * workload.planned_pods
    return max(new * workload.planned_pods - used, new - min(live, default=new))


def _quota(snapshot: WorkloadSnapshot, pod: Pod, room: QuotaRoom, claimed: Claims) -> Iterator[Hazard]:
    name, key = room.name, room.key
    if not quotas.is_specified(pod, key):
        refuses = f"The ResourceQuota {name} refuses a new pod, because not all its containers set {key}."
        yield Hazard("exceeds_quota", f"{refuses} Set it in the template, or give the namespace a LimitRange.")
    needed = _needed(snapshot, pod, key)
    if room.free is None or needed is None:
        return
    others = claimed.get((name, key), 0) if needed > 0 else 0
    if (lacking := needed + others - room.free) > 0:
        amount = shown_advice(KEYS[key][1], lacking) if key in KEYS else f"{lacking:,}"
        beside = " and those of the other workloads in this change" if others else ""
        remedy = "Raise it, or set a maximum in the resource policy." if needed > 0 else "It is overdrawn: raise it."
        yield Hazard(
            "exceeds_quota", f"The ResourceQuota {name} lacks {amount} of {key} for the new pods{beside}. {remedy}"
        )


def _node(snapshot: WorkloadSnapshot, coming: NextPod) -> Iterator[Hazard]:
    boosted = (
        replace(c, requests=replace(c.requests, cpu=coming.boosts.get(c.name, c.requests.cpu)))
        for c in coming.pod.containers
    )
    asked = replace(coming.pod, containers=tuple(boosted)).requests
    if not snapshot.nodes or any(nodes.fits(asked, room) for room in snapshot.nodes):
        return
    room = min(snapshot.nodes, key=lambda room: sum((asked[r] or 0) > (room[r] or 0) for r in RESOURCES))
    short = [resource for resource in RESOURCES if (asked[resource] or 0) > (room[resource] or 0)]
    needs = " and ".join(f"{shown_advice(r, asked[r] or 0)} of {RESOURCE_NAMES[r]}" for r in short)
    has = " and ".join(shown(resource, room[resource] or 0) for resource in short)
    fits = "does not fit the smallest node that it runs on, which"
    fits = fits if snapshot.workload.ref.is_daemon else "fits no node: the largest that it may use"
    yield Hazard(
        "exceeds_node",
        f"A new pod requests {needs}, and {fits} has {has} beside its DaemonSets. "
        "Add larger nodes, or set a maximum in the resource policy.",
    )


def _limit_range(coming: NextPod) -> Iterator[Hazard]:
    if names := " and ".join(RESOURCE_NAMES[resource] for resource in coming.refused):
        message = (
            f"The namespace's LimitRange refuses a new pod's {names}. Change the resource policy or the LimitRange."
        )
        yield Hazard("limit_range", message)


def _pod_level(pod: Pod) -> Iterator[Hazard]:
    """The VPA's webhook sets the containers, and knows nothing of the pod's own `spec.resources`."""
    for resource in RESOURCES if pod.pod_level else ():
        limit = pod.pod_level.limits[resource] if pod.pod_level else None
        most, asked = pod.shared_request(resource) or limit, aggregate(pod.containers, "requests", resource)
        if (most and asked > most) or (limit and any((c.limits[resource] or 0) > limit for c in pod.containers)):
            yield Hazard(
                "pod_level",
                f"A new pod's containers would get more {RESOURCE_NAMES[resource]} than its pod-level resources allow, "
                "which makes it invalid. Raise those, or set a maximum in the resource policy.",
            )


def _memory_limits(snapshot: WorkloadSnapshot, coming: NextPod) -> Iterator[Hazard]:
    template = present_pod(snapshot)
    for name in coming.resized:
        running = snapshot.workload.running_with(name)
        before = (running[0].container(name) if running else None) or template.container(name)
        after = coming.container(name)
        old, new = before.limits.memory if before else None, after.limits.memory if after else None
        if old and new and new < old and shown_advice("memory", new) != shown_advice("memory", old):
            yield Hazard(
                "memory_limit_falls",
                f"The memory limit of {name} would fall from {shown('memory', old)} to {shown_advice('memory', new)}. "
                "To keep it, choose RequestsOnly in the resource policy.",
            )


def _hpas(workload: Workload, vpa: Vpa, pod: Pod) -> Iterator[Hazard]:
    policies = {c.name: vpa.policy(c.name) for c in pod.containers if c.role == "main"}
    for resource in RESOURCES:
        controlled = (name for name, policy in policies.items() if not policy.off and resource in policy.controlled)
        if found := next(filter(None, (hpa.conflict(workload, name, resource) for name in controlled)), None):
            name = RESOURCE_NAMES[resource]
            yield Hazard(
                "hpa_conflict",
                f"The VPA would change the {name} request, on which {hpa.owner_name(found)} scales at "
                f"{found.percent}%, so the two would work against each other. "
                f"Take {name} out of the policy's controlled resources.",
            )
