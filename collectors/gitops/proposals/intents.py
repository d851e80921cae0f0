"""What a proposal is to change, from the stored advice or from the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collectors.gitops.editor.reading import InGit
from collectors.gitops.values import Skip, Wanted
from collectors.models import Namespace, Resize
from collectors.models.proposals import Sizes, Skipped
from sizing.advice.assess import Assessment
from sizing.advice.containers import present_pod
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.changes import WorkloadPlan, plans
from sizing.ledger import requests, resizes
from sizing.ledger.resizes import FIELDS, Size
from sizing.patches import managers, reverts
from sizing.patches.blocks import NoPatch, check_advice
from sizing.selection import Selection
from sizing.values import Resources, Value, total
from sizing.workloads import POD_LEVEL, Ref


class Intent(Value, frozen=True):
    """The change to one workload, with what a reviewer is told of it."""

    wanted: Wanted
    snapshot: WorkloadSnapshot
    sizes: dict[str, Size] = {}  # of its containers afterwards
    savings: dict[str, Resources] = {}  # by container; empty for a Job or a CronJob
    assessment: Assessment | None = None  # None for a revert
    remarks: tuple[str, ...] = ()
    takes_back: tuple[resizes.Resize, ...] = ()  # the newest first
    takes_back_targets: bool = False  # those of its HPAs

    @classmethod
    def blank(cls, namespace: str, snapshot: WorkloadSnapshot) -> "Intent":
        """Changes nothing, and serves to find the workload in Git."""
        return cls(Wanted(namespace, snapshot.workload, ()), snapshot)

    @property
    def ref(self) -> Ref:
        return self.wanted.workload.ref


class Intents(NamedTuple):
    wanted: list[Intent]
    skipped: list[Skipped]
    unchanged: list[WorkloadPlan]  # selected, and right or held back
    unknown: list[Skipped]  # selected, and without the data for advice just now


def snapshots_of(namespace: Namespace) -> list[WorkloadSnapshot]:
    return [workload.snapshot for workload in namespace.workload_set.order_by("slug", "name")]


def of_selection(namespace: Namespace, selection: Selection) -> Intents:
    result = Intents([], [], [], [])
    for plan in plans(snapshots_of(namespace), selection, namespace.quotas):
        workload = plan.snapshot.workload
        if plan.assessment is None or workload.deleting:
            continue
        result.unknown.extend(_without_data(workload.ref, plan.assessment))
        try:
            check_advice(plan)
        except NoPatch as refusal:
            if plan.proposals or selection.workloads:
                code = "unsupported" if plan.proposals else "unchanged"
                result.skipped.append(Skipped(workload.ref, None, code, str(refusal)))
            continue
        if plan.proposals:
            result.wanted.append(_advised(namespace.name, plan, plan.assessment))
        else:
            result.unchanged.append(plan)
    # A proposal with no change at all owes a reason, even for workloads that nobody named.
    result.skipped.extend(
        Skipped(plan.snapshot.workload.ref, None, "unchanged", plan.why_unchanged, plan.held_back_by)
        for plan in result.unchanged
        if selection.workloads or (plan.held_back_by and not result.wanted)
    )
    return result


def of_resizes(namespace: Namespace, ids: Sequence[int]) -> Intents:
    """A revert is about Git, whatever the cluster has. So these intents get their values from `reverts_in_git`."""
    by_workload = defaultdict[str, list[Resize]](list)
    for row in Resize.objects.filter(pk__in=ids).select_related("proposal").order_by("-at", "-pk"):
        by_workload[row.workload_key].append(row)
    workloads = namespace.workload_set.in_bulk(by_workload)
    result = Intents([], [], [], [])
    for key, rows in sorted(by_workload.items(), key=lambda pair: pair[1][0].ref):
        if key not in workloads:
            cause = f"{rows[0].ref} is no longer in {namespace.name}."
            result.skipped.append(Skipped(rows[0].ref, None, "no_source", cause))
            continue
        intent = replace(
            Intent.blank(namespace.name, workloads[key].snapshot),
            takes_back=tuple(row.details for row in rows),
            takes_back_targets=all(row.proposal and row.proposal.pushed_selection.hpa == "retarget" for row in rows),
        )
        result.wanted.append(intent)
    return result


def reverts_in_git(asked: Sequence[Intent], in_git: Sequence[InGit | Skip]) -> tuple[list[Intent], list[Skipped]]:
    wanted: list[Intent] = []
    skipped: list[Skipped] = []
    for intent, stored in zip(asked, in_git, strict=True):
        result = skipped_by_editor(stored) if isinstance(stored, Skip) else _reverted(intent, stored)
        if isinstance(result, Skipped):
            skipped.append(result)
        else:
            wanted.append(result)
    return wanted, skipped


def skipped_by_editor(skip: Skip) -> Skipped:
    return Skipped(skip.workload, skip.container, skip.code, skip.cause, mentions=skip.mentions)


def sizes_of(intents: Iterable[Intent]) -> Sizes:
    return {str(intent.ref): intent.sizes for intent in intents}


def movements(old: dict[str, Size], new: dict[str, Size]) -> list[float]:
    """How far each value of a workload has moved, as a share of the old one. One that came or went counts as 1."""
    pairs = [(old[name][field], new[name][field]) for name in old.keys() & new.keys() for field in FIELDS]
    return [(after - before) / before if before and after else 1 for before, after in pairs if before != after]


def savings_of(snapshot: WorkloadSnapshot, sizes: Mapping[str, Size]) -> dict[str, Resources]:
    """What each container's new size takes off the requests of the running pods."""
    replicas = snapshot.workload.replicas
    if replicas is None or snapshot.workload.ref.is_batch:
        return {}
    savings = {}
    for name, size in sizes.items():
        before = present_pod(snapshot).requests
        snapshot = replace(snapshot, workload=reverts.with_sizes(snapshot.workload, {name: size}))
        savings[name] = (before - present_pod(snapshot).requests) * replicas
    return savings


def _without_data(ref: Ref, assessment: Assessment) -> Iterator[Skipped]:
    for row in assessment.rows:
        name = row.container.name
        if row.proposal is None and row.container.state != "ready":
            yield Skipped(ref, name, "unchanged", f"It has no advice just now. {row.reason}")
        yield from (Skipped(ref, name, "unchanged", note.message) for note in row.holds if note.code == "unmeasured")


def _advised(namespace: str, plan: WorkloadPlan, assessment: Assessment) -> Intent:
    after = assessment.changes.after
    sizes = {container.name: Size.of(container) for container in after.containers}
    savings = {row.container.name: row.safe_amounts for row in assessment.rows if row.safe_saving is not None}
    if savings:
        # What a container without a patch of its own saves, it saves through the pod's request.
        patched = {proposal.container for proposal in plan.proposals}
        savings[POD_LEVEL] = total([saving for name, saving in savings.items() if name not in patched])
    return Intent(
        wanted=Wanted(namespace, plan.snapshot.workload, plan.proposals, plan.retargets),
        snapshot=plan.snapshot,
        sizes=sizes | {POD_LEVEL: Size.of(after.pod_level)},
        savings=savings,
        assessment=assessment,
    )


def _reverted(intent: Intent, in_git: InGit) -> Intent | Skipped:
    workload = in_git.workload
    snapshot = replace(intent.snapshot, workload=workload)
    sizes = requests.sizes_of(workload)
    earlier = reverts.without_resizes(sizes, intent.takes_back)
    if earlier == sizes:
        if all(sizes.get(resize.container) == resize.reverts_to for resize in intent.takes_back):
            return Skipped(intent.ref, None, "already_there", "Git has the earlier values already.")
        return Skipped(intent.ref, None, "git_differs", "Git does not have the values that the resize set.")
    namespace = intent.wanted.namespace
    try:
        revert = reverts.revert_to(earlier, snapshot, namespace, intent.takes_back, retarget=intent.takes_back_targets)
    except NoPatch as refusal:
        return Skipped(intent.ref, None, "unsupported", str(refusal))
    evidence = [evidence.message for resize in intent.takes_back for evidence in resize.evidence]
    # That a tool would undo a patch is no concern of a change in Git.
    cautions = [text for text in revert.cautions if not workload.manager or text != managers.warning(workload.manager)]
    return replace(
        intent,
        wanted=replace(intent.wanted, workload=workload, proposals=revert.restorations, retargets=revert.retargets),
        savings=savings_of(snapshot, earlier),
        remarks=tuple(dict.fromkeys([*evidence, *cautions])),
    )
