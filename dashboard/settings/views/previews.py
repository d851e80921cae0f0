"""A preview, worded for the person who has to decide."""

from collections.abc import Sequence
from dataclasses import dataclass

from collectors.actions.forecast import WorkloadForecast
from collectors.actions.settings import Preview
from dashboard.ui.wording import SETTING_NAMES, setting
from sizing.values import Json, listed
from sizing.vpas.model import Vpa
from sizing.vpas.plan import VpaChange

_TONES = {"create": "right", "change": "info", "delete": "under"}


@dataclass(frozen=True)
class Difference:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class VpaLine:
    action: str
    tone: str
    name: str
    detail: str


@dataclass(frozen=True)
class Summary:
    name: str
    differences: list[Difference]
    vpas: list[VpaLine]
    forecasts: list[WorkloadForecast]
    risks: list[str]  # the changes that can restart pods or lose history
    warnings: list[str]
    disruptive: bool
    updates_pods: bool  # not just the new ones, as under Initial
    deletes_history: bool
    switches_recommender: bool
    is_compared: bool  # the new recommender has answered a comparison
    standing_by: str | None
    commands: list[str]

    @property
    def outcomes(self) -> list[WorkloadForecast]:
        """The forecasts in which the updater would act, or try to."""
        return [entry for entry in self.forecasts if entry.forecast.action != "none" or entry.forecast.held_by_budget]


@dataclass(frozen=True)
class Outlook:
    """The forecasts of all the targets of one dialog."""

    restarts: int
    too_early: int
    blocked: int  # workloads whose new pods would not start
    blockers: list[tuple[str, str]]  # the workload, and why
    cautions: list[tuple[str, str]]
    unchecked: str


def outlook_of(summaries: Sequence[Summary]) -> Outlook:
    named = [
        (f"{entry.ref.kind} {entry.ref.name}{f' in {summary.name}' if len(summaries) > 1 else ''}", entry)
        for summary in summaries
        for entry in summary.forecasts
    ]
    hazards = [(name, hazard) for name, entry in named for hazard in entry.forecast.hazards]
    blockers = [(name, hazard.message) for name, hazard in hazards if hazard.blocks_pods]
    return Outlook(
        restarts=sum(entry.forecast.action != "none" for _, entry in named),
        too_early=sum(entry.too_early for _, entry in named),
        blocked=len(dict(blockers)),
        blockers=blockers,
        cautions=[(name, hazard.message) for name, hazard in hazards if not hazard.blocks_pods],
        unchecked=listed(sorted({kind for _, entry in named for kind in entry.unchecked})),
    )


def differences(before: Json, after: Json) -> list[Difference]:
    return [
        Difference(SETTING_NAMES.get(field, field), setting(before.get(field)), setting(value))
        for field, value in after.items()
    ]


def summary_of(name: str, preview: Preview) -> Summary:
    changes, standby = preview.changes, preview.context.info.standby
    switched_to = {change.vpa.recommender for change in changes if change.loses_history and change.action == "change"}
    return Summary(
        name=name,
        differences=differences(preview.before, preview.after),
        vpas=[VpaLine(change.action, _TONES[change.action], change.vpa.name, _detail(change)) for change in changes],
        forecasts=preview.forecasts,
        risks=preview.risks,
        warnings=preview.warnings,
        disruptive=preview.disruptive,
        updates_pods=any(change.disruptive and change.vpa.mode != "Initial" for change in changes),
        deletes_history=any(change.loses_history and change.action == "delete" for change in changes),
        switches_recommender=bool(switched_to),
        is_compared=switched_to <= preview.compared,
        standing_by=standby.reason if standby else None,
        commands=preview.commands,
    )


def _detail(change: VpaChange) -> str:
    new = _facts(change.vpa)
    if change.before is None:
        return f"mode {change.vpa.mode}, recommender {change.vpa.recommender}"
    old = _facts(change.before)
    moved = [f"{name} {old[name]} → {new[name]}" for name in new if old[name] != new[name]]
    if change.before.spec.get("resourcePolicy") != change.vpa.spec.get("resourcePolicy"):
        moved.append("resource policy")
    return ", ".join(moved) or "labels and annotations"


def _facts(vpa: Vpa) -> dict[str, str]:
    least = setting(vpa.update_policy.get("minReplicas"))
    return {"mode": vpa.mode, "recommender": vpa.recommender, "minimum replicas": least}
