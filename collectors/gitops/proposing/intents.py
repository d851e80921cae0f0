"""What a proposal is to change, from the stored advice or from the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collectors.gitops.values import Wanted
from collectors.models import Namespace, Proposal, Resize
from collectors.models.proposals import Sizes, Skipped
from sizing.advice.assess import Assessment
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.ledger import requests
from sizing.ledger.resizes import FIELDS, Size
from sizing.patches import managers, reverts
from sizing.patches.blocks import NoPatch, check_advice
from sizing.patches.selection import Plan, Selection, plans
from sizing.values import Resources, Value, total
from sizing.workloads import POD_LEVEL, Ref


class Intent(Value, frozen=True):
    """The change to one workload, with what a reviewer is told of it."""

    wanted: Wanted
    snapshot: WorkloadSnapshot
    sizes: dict[str, Size]  # of its containers afterwards
    savings: dict[str, Resources]  # by container; empty for a Job or a CronJob
    assessment: Assessment | None = None  # None for a revert
    remarks: tuple[str, ...] = ()

    @property
    def ref(self) -> Ref:
        return self.wanted.workload.ref


class Intents(NamedTuple):
    wanted: list[Intent]
    skipped: list[Skipped]
    unchanged: list[Plan]  # selected, and right or held back


def of_proposal(namespace: Namespace, proposal: Proposal) -> Intents:
    if proposal.is_revert:
        return of_resizes(namespace, Resize.objects.filter(pk__in=proposal.reverts))
    return of_selection(namespace, proposal.selection)


def of_selection(namespace: Namespace, selection: Selection) -> Intents:
    snapshots = [workload.snapshot for workload in namespace.workload_set.order_by("slug", "name")]
    found = Intents([], [], [])
    for plan in plans(snapshots, selection, namespace.quotas):
        workload = plan.snapshot.workload
        if plan.assessment is None or workload.deleting:
            continue
        try:
            check_advice(plan)
        except NoPatch as refusal:
            if plan.proposals or selection.workloads:
                code = "unsupported" if plan.proposals else "unchanged"
                found.skipped.append(Skipped(workload.ref, None, code, str(refusal)))
            continue
        if plan.proposals:
            found.wanted.append(_advised(namespace.name, plan, plan.assessment))
            continue
        found.unchanged.append(plan)
    # A proposal with no change at all owes a reason, even for workloads that nobody named.
    found.skipped.extend(
        Skipped(plan.snapshot.workload.ref, None, "unchanged", plan.why_unchanged, plan.held_back_by)
        for plan in found.unchanged
        if selection.workloads or (plan.held_back_by and not found.wanted)
    )
    return found


def of_resizes(namespace: Namespace, rows: Iterable[Resize]) -> Intents:
    by_workload = defaultdict[str, list[Resize]](list)
    for row in sorted(rows, key=lambda row: (row.at, row.pk), reverse=True):
        by_workload[row.workload_key].append(row)
    workloads, found = namespace.workload_set.in_bulk(by_workload), Intents([], [], [])
    for key, own in sorted(by_workload.items(), key=lambda pair: pair[1][0].ref):
        try:
            if key not in workloads or (snapshot := workloads[key].snapshot).workload.deleting:
                raise NoPatch(f"{own[0].ref} is no longer in {namespace.name}.")
            found.wanted.append(_reverted(namespace.name, snapshot, own))
        except NoPatch as refusal:
            found.skipped.append(Skipped(own[0].ref, None, "unchanged", str(refusal)))
    return found


def sizes_of(intents: Iterable[Intent]) -> Sizes:
    return {str(intent.ref): intent.sizes for intent in intents}


def movements(old: dict[str, Size], new: dict[str, Size]) -> list[float]:
    """How far each value of a workload has moved, as a share of the old one. One that came or went counts as 1."""
    pairs = [(old[name][field], new[name][field]) for name in old.keys() & new.keys() for field in FIELDS]
    return [(after - before) / before if before and after else 1 for before, after in pairs if before != after]


def _advised(namespace: str, plan: Plan, assessment: Assessment) -> Intent:
    workload, after = plan.snapshot.workload, assessment.changes.after
    sizes = {c.name: Size.of(c) for c in after.containers} | {POD_LEVEL: Size.of(after.pod_level)}
    savings = {row.container.name: row.safe_amounts for row in assessment.rows if row.safe_saving is not None}
    if savings:
        # What a container without a patch of its own saves, it saves through the pod's request.
        patched = {proposal.container for proposal in plan.proposals}
        savings[POD_LEVEL] = total([saving for name, saving in savings.items() if name not in patched])
    return Intent(
        Wanted(namespace, workload, plan.proposals, plan.retargets), plan.snapshot, sizes, savings, assessment
    )


def _reverted(namespace: str, snapshot: WorkloadSnapshot, rows: Sequence[Resize]) -> Intent:
    details = [row.details for row in rows]
    # The HPA's target goes back too if a proposal changed it together with the requests.
    retarget = all(row.proposal and row.proposal.selection.hpa == "retarget" for row in rows)
    workload, revert = snapshot.workload, reverts.revert(snapshot, namespace, details, retarget=retarget)
    today, sizes, savings = requests.sizes_of(workload), {}, {}
    for one in revert.restorations:
        earlier = Size(one.requests, one.limits)
        fields = [field for field in FIELDS if earlier[field] is not None or field in one.unset]
        sizes[one.container] = today[one.container].taking(fields, earlier)
        if workload.replicas is not None and not workload.ref.is_batch:
            change = _requests(today[one.container]) - _requests(sizes[one.container])
            savings[one.container] = change * workload.replicas
    # That a tool would undo a patch is no concern of a change in Git.
    cautions = (c for c in revert.cautions if not workload.manager or c != managers.warning(workload.manager))
    evidence = (evidence.message for resize in details for evidence in resize.evidence)
    remarks = tuple(dict.fromkeys([*evidence, *cautions]))
    return Intent(
        Wanted(namespace, workload, revert.restorations, revert.retargets), snapshot, sizes, savings, remarks=remarks
    )


def _requests(size: Size) -> Resources:
    return Resources.each(lambda resource: size.requests[resource] or size.limits[resource])
