"""What really runs: the template, the running pods and the next pod, and what the updater would do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sizing.advice import mesh
from sizing.advice.admission import NextPod, next_pod
from sizing.advice.containers import ContainerState
from sizing.advice.forecast import Forecast, forecast, updating_vpa
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import shown, shown_advice
from sizing.values import RESOURCE_NAMES, RESOURCES, Resources
from sizing.workloads import Container

MAX_VARIANTS = 4
_NEXT = "Next pod"
_ROLES = {"injected": "injected", "native_sidecar": "native sidecar", "init": "init"}
_OUTCOMES = {"none": ("plain", "No action"), "evict": ("warning", "Evict"), "resize": ("info", "Resize")}


@dataclass(frozen=True)
class Cell:
    text: str
    differs: bool = False  # from the container's first line
    defaulted: bool = False


@dataclass(frozen=True)
class PodsLine:
    name: str
    cells: Sequence[Cell]  # the request and limit of CPU, then of memory


@dataclass(frozen=True)
class PodsBlock:
    name: str
    role: str | None
    lines: Sequence[PodsLine]
    notes: Sequence[str]


@dataclass(frozen=True)
class PodsSection:
    forecast: Forecast
    tone: str
    word: str
    blocks: Sequence[PodsBlock]
    warnings: Sequence[str]

    @property
    def any_defaulted(self) -> bool:
        return any(cell.defaulted for block in self.blocks for line in block.lines for cell in line.cells)


def of(snapshot: WorkloadSnapshot, containers: Sequence[ContainerState]) -> PodsSection:
    next_pods = {_NEXT: next_pod(snapshot)}
    if snapshot.vpa and snapshot.vpa.mode == "Off" and (under_auto := next_pod(snapshot, under_auto=True)).resized:
        next_pods["Next pod under Auto"] = under_auto
    warnings = [
        f"{name}: the namespace's LimitRange refuses its {' and '.join(RESOURCE_NAMES[r] for r in pod.refused)}, "
        f"so it would not start. Change the {'resource policy' if pod.resized else 'template'} or the LimitRange."
        for name, pod in next_pods.items()
        if pod.refused
    ]
    outcome = forecast(snapshot)
    mode = "Under Auto, new" if snapshot.vpa and snapshot.vpa.mode == "Off" else "New"
    warnings += [
        f"{mode} pods would not start. {hazard.message}"
        for hazard in outcome.hazards
        if hazard.blocks_pods and hazard.code != "limit_range"
    ]
    blocks = [_block(snapshot, state, next_pods) for state in containers if state.role != "stale"]
    tone, word = _OUTCOMES[outcome.action]
    if outcome.restarted_containers:
        tone, word = "warning", "Resize and restart"
    if outcome.action != "none" and updating_vpa(snapshot.vpas) is None:
        tone, word = "plain", f"Would {word.lower()}"
    elif outcome.held_by_budget:
        word = "Held by a budget"
    elif snapshot.workload.pods is None:
        word = "Unknown"
    return PodsSection(outcome, tone, word, blocks, warnings)


def _block(snapshot: WorkloadSnapshot, state: ContainerState, next_pods: dict[str, NextPod]) -> PodsBlock:
    variants: Counter[tuple[Resources, Resources]] = Counter()
    for pods in snapshot.workload.running:
        if in_pod := pods.container(state.name):
            variants[in_pod.requests, in_pod.limits] += pods.count
    named = [("Template", state.template)] if state.written else []
    named += [
        (f"Running ×{count:,}", Container(state.name, *values))
        for values, count in list(variants.items())[:MAX_VARIANTS]
    ]
    named += [
        (name, in_pod)
        for name, pod in next_pods.items()
        if named and (name == _NEXT or state.name in pod.resized) and (in_pod := pod.container(state.name))
    ]
    advised = [
        in_pod for pod in next_pods.values() if state.name in pod.resized and (in_pod := pod.container(state.name))
    ]
    advised.append(Container(state.name, state.advice.target, state.advice.target))
    lines = [
        PodsLine(name, _cells(container, named[0][1], state.written if name == "Template" else None, advised))
        for name, container in named
    ]
    notes = [_observation(snapshot, state)] if state.role == "injected" else []
    if others := sum(list(variants.values())[MAX_VARIANTS:]):
        notes.append(f"Older pods with yet other values: {others:,}.")
    if boost := next_pods[_NEXT].boosts.get(state.name):
        notes.append(f"A startup boost raises the next pod's CPU request to {shown('cpu', boost)} until it is ready.")
    return PodsBlock(state.name, _ROLES.get(state.role), lines, notes)


def _cells(
    container: Container, first: Container, written: Container | None, advised: Sequence[Container]
) -> list[Cell]:
    """Values that come from the VPA are rounded in the same way as advice elsewhere on the pages."""
    cells = []
    for resource in RESOURCES:
        for side in ("requests", "limits"):
            value = getattr(container, side)[resource]
            defaulted = written is not None and getattr(written, side)[resource] != value
            is_advice = any(getattr(advice, side)[resource] == value for advice in advised)
            text = "none" if value is None else (shown_advice if is_advice else shown)(resource, value)
            cells.append(Cell(text, value != getattr(first, side)[resource], defaulted))
    return cells


def _observation(snapshot: WorkloadSnapshot, state: ContainerState) -> str:
    start = "A webhook adds it to the pods, so no patch includes it."
    if state.name in mesh.injected(snapshot.workload):
        start = "Its mesh adds it to the pods, so a patch can set it only through their annotations."
    observed = next((pods.observed for pods in snapshot.workload.pods or () if pods.container(state.name)), None)
    if snapshot.vpa and snapshot.vpa.policy(state.name).off:
        return f"{start} The resource policy switches it off, so the updater ignores it."
    if observed is None:
        return (
            f"{start} These pods have no vpaObservedContainers annotation, so the updater counts it like any other. "
            "An active VPA sets it only if it is injected before the VPA's webhook runs."
        )
    if state.name in observed:
        return f"{start} It is in vpaObservedContainers, so the VPA sets it and the updater observes it."
    return (
        f"{start} It is not in vpaObservedContainers, so the VPA's webhook misses it and it never causes an eviction."
    )
