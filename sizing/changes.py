"""From a selection to changes, savings and skips. Every export, command and proposal comes through here."""

from collections.abc import Sequence

from sizing.advice import mesh
from sizing.advice.assess import Assessment, assess
from sizing.advice.hold_names import hold_names
from sizing.advice.hpa import Offer
from sizing.advice.presets import ContainerPatch, HoldCode
from sizing.advice.quota_shares import with_quota_shares
from sizing.advice.recommended import EVERYTHING
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quotas import Quota
from sizing.selection import ALL, Selection
from sizing.values import RESOURCE_NAMES, RESOURCES, Value, listed


class WorkloadPlan(Value, frozen=True):
    """What an export does to one workload."""

    snapshot: WorkloadSnapshot
    selection: Selection
    assessment: Assessment | None  # None if the workload is not selected

    @property
    def is_worth_it(self) -> bool:
        """Whether the patch saves the selection's minimum. A patch that increases anything always counts."""
        if self.assessment is None:
            return False
        least = self.selection.min_saving
        return not least or self.assessment.safe_saving >= least or _increases(self.assessment)

    @property
    def advice(self) -> tuple[ContainerPatch, ...]:
        """One proposal for each container with advice, even if nothing changes for it."""
        return self.assessment.changes.proposals if self.assessment else ()

    @property
    def proposals(self) -> tuple[ContainerPatch, ...]:
        """The proposals that the export writes."""
        return tuple(proposal for proposal in self.advice if proposal.changes) if self.is_worth_it else ()

    @property
    def annotations(self) -> dict[str, str]:
        return annotations_of(self.proposals)

    @property
    def retargets(self) -> tuple[Offer, ...]:
        return self.assessment.changes.retargets if self.assessment and self.proposals else ()

    @property
    def held_back_by(self) -> tuple[HoldCode, ...]:
        """The holds on its containers' values, each value's strongest first."""
        return tuple(dict.fromkeys(note.code for proposal in self.advice for note in proposal.notes if note.code))

    @property
    def why_unchanged(self) -> str:
        """Explains why a workload that has advice gets no patch."""
        if any(proposal.changes for proposal in self.advice):
            least = f"{self.selection.min_saving:,.2f} {self.snapshot.prices.currency}"
            return f"There is nothing to change: its patch would not save the {least} a month that was asked for."
        proxies = mesh.injected(self.snapshot.workload)
        proxy_notes = [n.message for p in self.advice if p.container in proxies for n in p.notes if not n.code]
        if self.held_back_by:
            return " ".join([f"There is nothing to change: {self._what_is_held()}.", *proxy_notes])
        if proxy_notes:
            return " ".join(["There is nothing to change.", *proxy_notes])
        resource = self.selection.resource
        requests = f"{RESOURCE_NAMES[resource]} requests" if resource else "requests"
        return f"There is nothing to change: its {requests} are right."

    def _what_is_held(self) -> str:
        holds = [note for proposal in self.advice for note in proposal.notes if note.code]
        resources_by_names: dict[str, list[str]] = {}
        for resource in RESOURCES:
            if names := hold_names(str(note.code) for note in holds if note.resource == resource):
                resources_by_names.setdefault(names, []).append(RESOURCE_NAMES[resource])
        return ", and ".join(
            f"its {listed(resources)} {'are' if len(resources) > 1 else 'is'} held back ({names})"
            for names, resources in resources_by_names.items()
        )


def plans(
    snapshots: Sequence[WorkloadSnapshot], selection: Selection = ALL, quotas: Sequence[Quota] = ()
) -> list[WorkloadPlan]:
    """Returns a plan for each snapshot. With `quotas`, pass all the snapshots of the namespace.

    Free quota is divided among all workloads, selected or not, so that separate exports also fit together.
    """
    if quotas and selection.scope != EVERYTHING:
        snapshots = with_quota_shares(snapshots, quotas, selection.scope)
    return [plan_of(snapshot, selection) for snapshot in snapshots]


def plan_of(snapshot: WorkloadSnapshot, selection: Selection = ALL) -> WorkloadPlan:
    is_named = selection.includes(snapshot.workload.ref)
    return WorkloadPlan(snapshot, selection, assess(snapshot, selection.preset, selection.scope) if is_named else None)


def annotations_of(proposals: Sequence[ContainerPatch]) -> dict[str, str]:
    """What the proposals write into the pod template's annotations."""
    return {key: value for proposal in proposals for key, value in proposal.annotations.items()}


def _increases(assessment: Assessment) -> bool:
    before, after = assessment.changes.before, assessment.changes.after
    pairs = zip((*before.containers, before.pod_level), (*after.containers, after.pod_level), strict=True)
    return any(
        (new.requests[r] or 0) > (old.requests[r] or 0) or 0 < (old.limits[r] or 0) < (new.limits[r] or 0)
        for old, new in pairs
        if old and new
        for r in RESOURCES
    )
