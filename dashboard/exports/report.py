"""A namespace's changes and their evidence, as Markdown for a pull request."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from collectors.models import Cluster
from dashboard.exports.markdown import code, table, text
from sizing.advice.assess import Row, assess
from sizing.advice.case import Case
from sizing.advice.presets import Preset, Proposal
from sizing.patches.blocks import NoPatch, proposals_of
from sizing.patches.manifests import patch_of
from sizing.quantities import shown
from sizing.values import RESOURCE_NAMES, RESOURCES, Finding, Resource

_SAMPLES = {"low": "no full day of samples", "medium": "a day or more of samples", "high": "a week or more of samples"}


class _Change(NamedTuple):
    case: Case
    row: Row
    proposal: Proposal

    @property
    def saving(self) -> float | None:
        if self.row.monthly_saving is None:
            return None
        replicas = self.case.workload.replicas or 0
        return self.case.prices.saving(self.row.subject.in_force, self.proposal.requests, replicas)

    @property
    def steps(self) -> list[tuple[Resource, int | None, int | None]]:
        """The request and the limit of each resource, before and after."""
        old, new = self.row.subject.template, self.proposal
        pairs = ((old.requests, new.requests), (old.limits, new.limits))
        return [
            (r, before[r], before[r] if after[r] is None else after[r]) for r in RESOURCES for before, after in pairs
        ]


def report(cases: Iterable[Case], cluster: Cluster, namespace: str, preset: Preset, *, money: bool) -> str:
    changes: list[_Change] = []
    evidence, without = [], []
    for case in cases:
        try:
            proposals = {proposal.container: proposal for proposal in proposals_of(case, preset)}
        except NoPatch as refusal:
            without.append(f"- {code(str(case.workload.ref))}: {text(str(refusal))}")
            continue
        assessment = assess(case)
        own = [_Change(case, row, proposals[row.subject.name]) for row in assessment.rows if row.proposal]
        changes += [change for change in own if any(before != after for _, before, after in change.steps)]
        evidence.append("\n".join(_evidence(case, namespace, preset, own, assessment.findings)))
    parts = [f"# Resources for {code(namespace)} on {code(str(cluster.name))}", _source(cluster, preset)]
    parts += _summary(changes, money) if changes else ["There is nothing to change."]
    parts += ["## Evidence", *evidence] if evidence else []
    parts += ["## Without advice", "\n".join(without)] if without else []
    return "\n\n".join(parts) + "\n"


def _source(cluster: Cluster, preset: Preset) -> str:
    when = f", as read on {cluster.last_sync:%Y-%m-%d at %H:%M} UTC" if cluster.last_sync else ""
    source = f"Justright's {preset} values, from the VerticalPodAutoscalers' recommendations{when}."
    if preset != "recommended":
        source += " This preset heeds no HPA, OOM kill, LimitRange or lack of samples."
    return source + (" **This data is old: the cluster has not been synced since.**" if cluster.stale else "")


def _summary(changes: Sequence[_Change], money: bool) -> Iterator[str]:
    currency = changes[0].case.prices.currency
    savings = [change.saving for change in changes if change.saving is not None]
    yield "## Changes"
    count = f"{len(changes):,} containers change" if len(changes) > 1 else "One container changes"
    if money and savings:
        total = sum(savings)
        worth = f"save {total:,.2f} {currency}" if total >= 0 else f"cost {-total:,.2f} {currency} more"
        yield f"{count}. The new requests {worth} a month. Requests turn into money only when nodes go."
    else:
        yield f"{count}."
    titles = ["Workload", "Container", "CPU request", "CPU limit", "Memory request", "Memory limit"]
    rows = (
        [code(str(change.case.workload.ref)), code(change.proposal.container), *(_step(*s) for s in change.steps)]
        + (["–" if change.saving is None else f"{change.saving:,.2f}"] if money else [])
        for change in changes
    )
    yield table(titles + ([f"Saving, {currency} a month"] if money else []), rows, figures_from=2)


def _amount(resource: Resource, value: int | None) -> str:
    return "none" if value is None else shown(resource, value)


def _step(resource: Resource, before: int | None, after: int | None) -> str:
    return _amount(resource, before) + ("" if before == after else f" → **{_amount(resource, after)}**")


def _evidence(
    case: Case, namespace: str, preset: Preset, changes: Sequence[_Change], findings: Sequence[Finding]
) -> Iterator[str]:
    vpa, replicas = case.vpa, case.workload.replicas
    yield f"### {code(str(case.workload.ref))}\n"
    if vpa:
        pods = "" if replicas is None else f" Running pods: {replicas:,}."
        yield f"From the VPA {code(vpa.name)} ({text(vpa.mode)}), by the recommender {code(vpa.recommender)}.{pods}\n"
    try:
        target = patch_of(case, namespace, preset).target
        if target != case.workload.ref:
            yield f"- The values go into {code(str(target))}."
    except NoPatch as refusal:
        yield f"- **No patch; set these by hand.** {text(str(refusal))}"
    if case.stale_since:
        yield f"- The recommender has had no sample since {text(case.stale_since)}."
    yield from (f"- {code(finding.code)}: {text(finding.message)}" for finding in findings)
    for _, row, proposal in changes:
        confidence = row.subject.confidence or "low"
        yield f"- {code(proposal.container)}: {confidence} confidence ({_SAMPLES[confidence]})"
        yield from (f"  - {_measured(row, r)}" for r in RESOURCES if row.subject.advice.target[r])
        yield from (f"  - {_title(note.resource)}: {text(note.message)}." for note in proposal.notes)
        yield from (f"  - {code(finding.code)}: {text(finding.message)}" for finding in row.findings)


def _measured(row: Row, resource: Resource) -> str:
    advice = row.subject.advice
    target, lower, upper = (_amount(resource, part[resource]) for part in (advice.target, advice.lower, advice.upper))
    bounds = f"between {lower} and {upper}" if advice.upper[resource] else "with too little history for an upper bound"
    in_force, verdict = _amount(resource, row.subject.in_force[resource]), row.verdicts[resource]
    return f"{_title(resource)}: target {target}, {bounds}. The request in force, {in_force}, is **{verdict}**."


def _title(resource: Resource) -> str:
    name = RESOURCE_NAMES[resource]
    return name[0].upper() + name[1:]
