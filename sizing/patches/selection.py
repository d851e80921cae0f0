"""Which changes a person asks for, and the plan for each workload that follows from that."""

import difflib
import re
from collections.abc import Collection, Sequence
from typing import Literal

from sizing.advice import mesh
from sizing.advice.assess import Assessment, assess
from sizing.advice.hold_names import hold_names
from sizing.advice.hpa import Offer
from sizing.advice.presets import PRESETS, HoldCode, Preset, Proposal
from sizing.advice.quota_shares import with_quota_shares
from sizing.advice.recommended import EVERYTHING, Scope
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quotas import Quota
from sizing.settings import words
from sizing.values import RESOURCE_NAMES, RESOURCES, InvalidValue, Resource, Value, listed, quoted
from sizing.workloads import Ref

HpaChoice = Literal["keep", "retarget"]
HPA_CHOICES: tuple[HpaChoice, ...] = ("keep", "retarget")
SidecarChoice = Literal["keep", "annotate"]
SIDECAR_CHOICES: tuple[SidecarChoice, ...] = ("keep", "annotate")
_SHORT_KINDS = {
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "rc": "replicationcontroller",
    "cj": "cronjob",
}


class Selection(Value, frozen=True):
    workloads: tuple[str, ...] = ()  # each `name` or `kind/name`; none means all
    resource: Resource | None = None
    min_saving: float = 0  # a month, for each workload
    hpa: HpaChoice = "keep"
    preset: Preset = "recommended"
    sidecars: SidecarChoice = "keep"

    @property
    def scope(self) -> Scope:
        resources = (self.resource,) if self.resource else RESOURCES
        return Scope(resources, self.hpa == "retarget", self.sidecars == "annotate")

    def includes(self, ref: Ref) -> bool:
        return not self.workloads or not _spellings(ref).isdisjoint(self.workloads)

    def check_workloads(self, refs: Collection[Ref]) -> None:
        """Raises InvalidValue for a selected name that is not among `refs`, rather than silently leaving it out."""
        known = {spelling for ref in refs for spelling in _spellings(ref)}
        for name in self.workloads:
            if name not in known:
                near = difflib.get_close_matches(name[:320], known, n=1)
                hint = f"did you mean {near[0]}?" if near else "write it like web or deployment/web"
                raise InvalidValue(f"there is no workload {quoted(name)} here; {hint}")


ALL = Selection()


class Plan(Value, frozen=True):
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
    def advice(self) -> tuple[Proposal, ...]:
        """One proposal for each container with advice, even if nothing changes for it."""
        return self.assessment.changes.proposals if self.assessment else ()

    @property
    def proposals(self) -> tuple[Proposal, ...]:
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
) -> list[Plan]:
    """Returns a plan for each snapshot. With `quotas`, pass all the snapshots of the namespace.

    Free quota is divided among all workloads, selected or not, so that separate exports also fit together.
    """
    if quotas and selection.scope != EVERYTHING:
        snapshots = with_quota_shares(snapshots, quotas, selection.scope)
    return [plan_of(snapshot, selection) for snapshot in snapshots]


def plan_of(snapshot: WorkloadSnapshot, selection: Selection = ALL) -> Plan:
    is_named = selection.includes(snapshot.workload.ref)
    return Plan(snapshot, selection, assess(snapshot, selection.preset, selection.scope) if is_named else None)


def annotations_of(proposals: Sequence[Proposal]) -> dict[str, str]:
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


def _spellings(ref: Ref) -> set[str]:
    kind = ref.kind.lower()
    kinds = {kind, f"{kind}s", f"{kind}.{ref.group}", f"{kind}s.{ref.group}"}
    kinds |= {short for short, long in _SHORT_KINDS.items() if long == ref.slug}
    return {ref.name.lower(), *(f"{spelling}/{ref.name.lower()}" for spelling in kinds)}


def read_workloads(text: str) -> tuple[str, ...]:
    return words.names(re.sub(r" ?/ ?", "/", text.lower()))


def read_resource(text: str) -> Resource | None:
    """Returns None, which selects both resources, if the text names both or neither."""
    chosen = {words.keyword(word, RESOURCES) for word in words.names(text)}
    return chosen.pop() if len(chosen) == 1 else None


def read_min_saving(text: str) -> float:
    if match := re.fullmatch(r"[$€£]? ?([0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9}) ?[$€£]?", text.strip()):
        return float(match[1])
    raise InvalidValue(f"{quoted(text)} is not an amount of 0 or more; write it like 5 or 2.50, without a comma")


def read_hpa(text: str) -> HpaChoice:
    return words.keyword(text, HPA_CHOICES)


def read_sidecars(text: str) -> SidecarChoice:
    return words.keyword(text, SIDECAR_CHOICES)


def read_preset(text: str) -> Preset:
    return words.keyword(text, PRESETS)
