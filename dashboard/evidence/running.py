"""What really runs: the template, the pods and the next pod apart, and what the updater would do about it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sizing.advice.admission import NextPod, next_pod
from sizing.advice.containers import ContainerState
from sizing.advice.forecast import Forecast, forecast, updating_vpa
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import shown, shown_advice
from sizing.values import RESOURCE_NAMES, RESOURCES, Resources
from sizing.workloads import Container

MOST_VARIANTS = 4
_NEXT = "Next pod"
_ROLES = {"injected": "injected", "native_sidecar": "native sidecar", "init": "init"}
_OUTCOMES = {"none": ("plain", "No action"), "evict": ("warning", "Evict"), "resize": ("info", "Resize")}


@dataclass(frozen=True)
class Cell:
    text: str
    differs: bool = False  # from the container's first line
    defaulted: bool = False


@dataclass(frozen=True)
class Line:
    name: str
    cells: Sequence[Cell]  # the request and limit of CPU, then of memory


@dataclass(frozen=True)
class Block:
    name: str
    role: str | None
    lines: Sequence[Line]
    notes: Sequence[str]


@dataclass(frozen=True)
class Section:
    forecast: Forecast
    tone: str
    word: str
    blocks: Sequence[Block]
    warnings: Sequence[str]

    @property
    def any_defaulted(self) -> bool:
        return any(cell.defaulted for block in self.blocks for line in block.lines for cell in line.cells)


def of(snapshot: WorkloadSnapshot, containers: Sequence[ContainerState]) -> Section:
    coming = {_NEXT: next_pod(snapshot)}
    if snapshot.vpa and snapshot.vpa.mode == "Off" and (under_auto := next_pod(snapshot, under_auto=True)).resized:
        coming["Next pod under Auto"] = under_auto
    warnings = [
        f"{name}: the namespace's LimitRange refuses its {' and '.join(RESOURCE_NAMES[r] for r in pod.refused)}, "
        f"so it would not start. Change the {'resource policy' if pod.resized else 'template'} or the LimitRange."
        for name, pod in coming.items()
        if pod.refused
    ]
    outcome = forecast(snapshot)
    mode = "Under Auto, new" if snapshot.vpa and snapshot.vpa.mode == "Off" else "New"
    warnings += [
        f"{mode} pods would not start. {hazard.message}"
        for hazard in outcome.hazards
        if hazard.blocks_pods and hazard.code != "limit_range"
    ]
    blocks = [_block(snapshot, subject, coming) for subject in containers if subject.role != "stale"]
    tone, word = _OUTCOMES[outcome.action]
    if outcome.restarted_containers:
        tone, word = "warning", "Resize and restart"
    if outcome.action != "none" and updating_vpa(snapshot.vpas) is None:
        tone, word = "plain", f"Would {word.lower()}"
    elif outcome.held_by_budget:
        word = "Held by a budget"
    elif snapshot.workload.pods is None:
        word = "Unknown"
    return Section(outcome, tone, word, blocks, warnings)


def _block(snapshot: WorkloadSnapshot, subject: ContainerState, coming: dict[str, NextPod]) -> Block:
    variants: Counter[tuple[Resources, Resources]] = Counter()
    for pods in snapshot.workload.running:
        if found := pods.container(subject.name):
            variants[found.requests, found.limits] += pods.count
    named = [("Template", subject.template)] if subject.written else []
    named += [
        (f"Running ×{count:,}", Container(subject.name, *values))
        for values, count in list(variants.items())[:MOST_VARIANTS]
    ]
    named += [
        (name, found)
        for name, pod in coming.items()
        if named and (name == _NEXT or subject.name in pod.resized) and (found := pod.container(subject.name))
    ]
    advised = [
        found for pod in coming.values() if subject.name in pod.resized and (found := pod.container(subject.name))
    ]
    advised.append(Container(subject.name, subject.advice.target, subject.advice.target))
    lines = [
        Line(name, _cells(container, named[0][1], subject.written if name == "Template" else None, advised))
        for name, container in named
    ]
    notes = [_observation(snapshot, subject)] if subject.role == "injected" else []
    if others := sum(list(variants.values())[MOST_VARIANTS:]):
        notes.append(f"Older pods with yet other values: {others:,}.")
    if boost := coming[_NEXT].boosts.get(subject.name):
        notes.append(f"A startup boost raises the next pod's CPU request to {shown('cpu', boost)} until it is ready.")
    return Block(subject.name, _ROLES.get(subject.role), lines, notes)


def _cells(
    container: Container, first: Container, written: Container | None, advised: Sequence[Container]
) -> list[Cell]:
    """What comes from the VPA is rounded as its advice is everywhere."""
    cells = []
    for resource in RESOURCES:
        for side in ("requests", "limits"):
            value = getattr(container, side)[resource]
            defaulted = written is not None and getattr(written, side)[resource] != value
            is_advice = any(getattr(one, side)[resource] == value for one in advised)
            text = "none" if value is None else (shown_advice if is_advice else shown)(resource, value)
            cells.append(Cell(text, value != getattr(first, side)[resource], defaulted))
    return cells


def _observation(snapshot: WorkloadSnapshot, subject: ContainerState) -> str:
    start = "A webhook adds it to the pods, so no patch includes it."
    observed = next((pods.observed for pods in snapshot.workload.pods or () if pods.container(subject.name)), None)
    if snapshot.vpa and snapshot.vpa.policy(subject.name).off:
        return f"{start} The resource policy switches it off, so the updater ignores it."
    if observed is None:
        return (
            f"{start} These pods have no vpaObservedContainers annotation, so the updater counts it like any other. "
            "An active VPA sets it only if it is injected before the VPA's webhook runs."
        )
    if subject.name in observed:
        return f"{start} It is in vpaObservedContainers, so the VPA sets it and the updater observes it."
    return (
        f"{start} It is not in vpaObservedContainers, so the VPA's webhook misses it and it never causes an eviction."
    )
