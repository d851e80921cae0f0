"""Sharing out a namespace's quotas, so that all its patches can be applied together."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizing.advice import admission, mesh, recommended
from sizing.advice.containers import container_states, present_pod
from sizing.advice.recommended import EVERYTHING, PatchScope, PodPatch
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.pods import Pod
from sizing.quotas import Quota, QuotaRoom, claim, usage, used_by


class _Applicant(NamedTuple):
    snapshot: WorkloadSnapshot
    quotas: Sequence[Quota]
    wanted: PodPatch

    @property
    def turn(self) -> tuple[bool, bool, float]:
        """The sort key: OOM-killed or evicted workloads, then decreases, then increases. Small claims go
        first in each.
        """
        before, after = self.wanted.before, self.wanted.after
        grows = any(usage(after, quota.key) > usage(before, quota.key) for quota in self.quotas)
        shares = (claim(self.snapshot.workload, q.key, before, after) / max(q.hard, 1) for q in self.quotas)
        return not (self.snapshot.kills or self.snapshot.evictions), grows, max(shares, default=0)


def with_quota_shares(
    snapshots: Sequence[WorkloadSnapshot], quotas: Sequence[Quota], scope: PatchScope = EVERYTHING
) -> list[WorkloadSnapshot]:
    """Takes all of a namespace's snapshots, and returns them in order, each with the quota left for its patch."""
    snapshots = [replace(snapshot, quotas=()) if snapshot.quotas else snapshot for snapshot in snapshots]
    if not quotas:
        return snapshots
    if scope.annotate_sidecars:
        with_proxies = [mesh.in_template(snapshot) for snapshot in snapshots]
        shared = with_quota_shares(with_proxies, quotas, replace(scope, annotate_sidecars=False))
        return [replace(snapshot, quotas=other.quotas) for snapshot, other in zip(snapshots, shared, strict=True)]
    return _shared_out(snapshots, quotas, scope)


def _shared_out(
    snapshots: list[WorkloadSnapshot], quotas: Sequence[Quota], scope: PatchScope
) -> list[WorkloadSnapshot]:
    free = {
        quota: _free(quota, [snapshot for snapshot in snapshots if quota.covers(snapshot.workload)]) for quota in quotas
    }
    applicants = [
        _Applicant(snapshot, [q for q in quotas if q.covers(snapshot.workload)], _changes(snapshot, scope))
        for snapshot in snapshots
    ]
    left = dict(free)
    in_turn = sorted(enumerate(applicants), key=lambda pair: (pair[1].turn, pair[1].snapshot.workload.ref))
    for index, applicant in in_turn:
        snapshots[index] = _serve(applicant, scope, free, left)
    return snapshots


def _serve(
    applicant: _Applicant, scope: PatchScope, free: dict[Quota, int], left: dict[Quota, int]
) -> WorkloadSnapshot:
    """Returns the snapshot with its room, and takes what its patch then claims out of `left`."""
    snapshot, covering, granted = applicant
    pods = (granted.before, granted.after, admission.next_pod(snapshot, under_auto=True).pod)
    rooms = tuple(_room(snapshot, quota, pods, free[quota], left[quota]) for quota in covering)
    snapshot = replace(snapshot, quotas=rooms)
    if granted.after != granted.before and any(room.room is not None for room in rooms):
        granted = _changes(snapshot, scope)
    if granted.after != granted.before:
        for quota in covering:
            left[quota] -= max(claim(snapshot.workload, quota.key, granted.before, granted.after), 0)
    return snapshot


def _changes(snapshot: WorkloadSnapshot, scope: PatchScope) -> PodPatch:
    return recommended.changes(snapshot, container_states(snapshot), scope=scope)


def _free(quota: Quota, snapshots: Sequence[WorkloadSnapshot]) -> int:
    """A quota's status can lag behind the pods, and does not count the pods that a workload has yet to create."""
    used = [used_by(snapshot.workload, quota.key) for snapshot in snapshots]
    pending = sum(
        max(usage(present_pod(snapshot), quota.key) * snapshot.workload.planned_pods - current, 0)
        for snapshot, current in zip(snapshots, used, strict=True)
        if not (snapshot.workload.is_dormant or snapshot.vpa_sets_pods)
    )
    return quota.hard - max(quota.used, sum(used)) - pending


def _room(snapshot: WorkloadSnapshot, quota: Quota, pods: Sequence[Pod], free: int, left: int) -> QuotaRoom:
    """Ample room is stored without figures, or every pod that comes or goes would change the whole
    namespace's advice.
    """
    ample = 2 * (snapshot.workload.planned_pods + snapshot.workload.surge) * max(usage(pod, quota.key) for pod in pods)
    return QuotaRoom(quota.name, quota.key) if left >= ample else QuotaRoom(quota.name, quota.key, free, left)
