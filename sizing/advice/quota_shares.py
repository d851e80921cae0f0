"""Sharing out a namespace's quotas, so that all its patches can be applied together."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizing.advice import admission, recommended
from sizing.advice.case import Case
from sizing.advice.containers import present_pod, subjects
from sizing.advice.recommended import EVERYTHING, Changes, Scope
from sizing.pods import Pod
from sizing.quotas import Quota, QuotaRoom, claim, usage, used_by


class _Applicant(NamedTuple):
    case: Case
    quotas: Sequence[Quota]
    wanted: Changes

    @property
    def turn(self) -> tuple[bool, bool, float]:
        """Those short of memory; then decreases, which free room; then increases. In each, small claims come first."""
        before, after = self.wanted.before, self.wanted.after
        grows = any(usage(after, quota.key) > usage(before, quota.key) for quota in self.quotas)
        shares = (claim(self.case.workload, q.key, before, after) / max(q.hard, 1) for q in self.quotas)
        return not (self.case.kills or self.case.evictions), grows, max(shares, default=0)


def with_quota_shares(cases: Sequence[Case], quotas: Sequence[Quota], scope: Scope = EVERYTHING) -> list[Case]:
    """Takes all of a namespace's cases, and gives each with the room that is left for its patch, in the same order."""
    cases = [replace(case, quotas=()) if case.quotas else case for case in cases]
    if not quotas:
        return cases
    free = {quota: _free(quota, [case for case in cases if quota.covers(case.workload)]) for quota in quotas}
    applicants = [
        _Applicant(case, [q for q in quotas if q.covers(case.workload)], _changes(case, scope)) for case in cases
    ]
    left = dict(free)
    for index in sorted(range(len(cases)), key=lambda index: (applicants[index].turn, cases[index].workload.ref)):
        case, own, granted = applicants[index]
        pods = (granted.before, granted.after, admission.next_pod(case, under_auto=True).pod)
        rooms = tuple(_room(case, quota, pods, free[quota], left[quota]) for quota in own)
        cases[index] = case = replace(case, quotas=rooms)
        if granted.after != granted.before and any(room.room is not None for room in rooms):
            granted = _changes(case, scope)
        for quota in own if granted.after != granted.before else ():
            left[quota] -= max(claim(case.workload, quota.key, granted.before, granted.after), 0)
    return cases


def _changes(case: Case, scope: Scope) -> Changes:
    return recommended.changes(case, subjects(case), scope=scope)


def _free(quota: Quota, cases: Sequence[Case]) -> int:
    """The status can lag behind the pods, and knows nothing of those that a template is still to get."""
    used = [used_by(case.workload, quota.key) for case in cases]
    coming = sum(
        max(usage(present_pod(case), quota.key) * case.workload.planned_pods - has, 0)
        for case, has in zip(cases, used, strict=True)
        if not (case.workload.is_dormant or case.vpa_sets_pods)
    )
    return quota.hard - max(quota.used, sum(used)) - coming


def _room(case: Case, quota: Quota, pods: Sequence[Pod], free: int, left: int) -> QuotaRoom:
    """Ample room is not noted, or each pod that comes or goes would change the advice of its whole namespace."""
    ample = 2 * (case.workload.planned_pods + case.workload.surge) * max(usage(pod, quota.key) for pod in pods)
    return QuotaRoom(quota.name, quota.key) if left >= ample else QuotaRoom(quota.name, quota.key, free, left)
