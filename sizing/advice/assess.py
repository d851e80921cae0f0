"""The advice for one workload: a row for each container that is shown."""

from sizing.advice import findings, recommended
from sizing.advice.case import Case
from sizing.advice.containers import Subject, subjects
from sizing.advice.presets import HoldCode, Proposal
from sizing.advice.verdicts import Verdict, verdict, worst
from sizing.values import RESOURCES, Finding, Resource, Value


class Row(Value, frozen=True):
    subject: Subject
    verdicts: dict[Resource, Verdict | None]
    proposal: Proposal | None
    monthly_saving: float | None
    safe_saving: float | None
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> Verdict | None:
        return worst(self.verdicts.values())

    @property
    def held_back_by(self) -> list[HoldCode]:
        return list(dict.fromkeys(note.code for note in self.proposal.notes if note.code)) if self.proposal else []


class Assessment(Value, frozen=True):
    rows: tuple[Row, ...]
    findings: tuple[Finding, ...]  # of the workload as a whole


def assess(case: Case) -> Assessment:
    everyone = subjects(case)
    proposals = {proposal.container: proposal for proposal in recommended.proposals(case, everyone)}
    shown = (subject for subject in everyone if subject.name not in case.settings.exclude_containers)
    return Assessment(
        tuple(_row(case, subject, proposals.get(subject.name)) for subject in shown), findings.of_workload(case)
    )


def _row(case: Case, subject: Subject, proposal: Proposal | None) -> Row:
    in_force, target, replicas = subject.in_force, subject.advice.target, subject.replicas
    known = (subject.written or subject.running) and not case.workload.shares_resources
    monthly = safe = None
    # A Job's pods come and go, so the number that run just now says nothing about a month.
    if target and known and replicas is not None and not case.workload.ref.is_batch:
        monthly = case.prices.saving(in_force, target, replicas)
        safe = case.prices.saving(in_force, proposal.requests, replicas) if proposal else None
    verdicts = {
        r: verdict(r, in_force[r], target[r], at_floor=r in subject.floored) if known else None for r in RESOURCES
    }
    return Row(subject, verdicts, proposal, monthly, safe, findings.of_container(case, subject))
