"""The answers of several recommenders for one workload, side by side."""

from dataclasses import dataclass

from msgspec.structs import replace

from dashboard.ui.wording import advised, amount
from sizing.advice.containers import container_states
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource
from sizing.vpas.model import Vpa


@dataclass(frozen=True)
class Column:
    recommender: str
    why_no_answer: str | None


@dataclass(frozen=True)
class Answers:
    """For one resource of one container: each recommender's target, and how far that is from the main one."""

    container: str
    resource: str
    request: str
    targets: list[tuple[str, str]]


@dataclass(frozen=True)
class Comparison:
    columns: list[Column]  # the main recommender comes first
    rows: list[Answers]


def comparison_of(snapshot: WorkloadSnapshot) -> Comparison | None:
    if snapshot.vpa is None or not snapshot.comparisons:
        return None
    # Until a new recommender answers, the VPA holds its predecessor's figures.
    vpas = [
        replace(snapshot.vpa, recommendations={}) if snapshot.leftover_from else snapshot.vpa,
        *snapshot.comparisons,
    ]
    shown = [
        state
        for state in container_states(snapshot)
        if state.role != "stale" and state.name not in snapshot.settings.exclude_containers
    ]
    return Comparison(
        [Column(vpa.recommender, _why_no_answer(snapshot, vpa)) for vpa in vpas],
        [
            Answers(
                state.name,
                RESOURCE_NAMES[r],
                amount(r, state.in_force[r], state.advice.target[r]),
                _targets(vpas, state.name, r),
            )
            for state in shown
            if any(state.name in vpa.recommendations for vpa in vpas)
            for r in RESOURCES
        ],
    )


def _why_no_answer(snapshot: WorkloadSnapshot, vpa: Vpa) -> str | None:
    recommender = snapshot.recommenders.get(vpa.recommender)
    if recommender and recommender.running is False:
        return "Not running"
    return None if vpa.recommendations else "Waiting"


def _targets(vpas: list[Vpa], container: str, resource: Resource) -> list[tuple[str, str]]:
    answers = (vpa.recommendations.get(container) for vpa in vpas)
    targets = [answer.target[resource] if answer else None for answer in answers]
    main = targets[0]
    return [
        (advised(resource, target), f"{target / main - 1:+.0%}".replace("-", "−") if main and target and index else "")
        for index, target in enumerate(targets)
    ]
