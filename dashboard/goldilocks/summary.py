"""The JSON of Goldilocks' `summary` and /api/{namespace}, for the scripts that read it."""

import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sizing.advice.containers import ContainerState, container_states
from sizing.advice.cost import Prices
from sizing.advice.presets import patchable
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import GI, MI, exact_text, tidy
from sizing.values import RESOURCES, Json, Resource, Resources
from sizing.vpas.model import CEILING, GOLDILOCKS_LABELS

_COSTS = ("ContainerCost", "GuaranteedCost", "BurstableCost")
# Goldilocks has this key at each level, and never fills it.
_BASE_PATH = {"BasePath": ""}


def summary(
    namespaces: Mapping[str, Iterable[WorkloadSnapshot]], *, show_all: bool, prices: Prices | None = None
) -> Json:
    """A namespace without a VPA is left out, unless it is the one that was asked for."""
    by_namespace = {name: _workloads(snapshots, show_all, prices) for name, snapshots in sorted(namespaces.items())}
    listed = {name: workloads for name, workloads in by_namespace.items() if workloads or len(namespaces) == 1}
    return {
        "Namespaces": {
            name: {"namespace": name, "workloads": workloads, **_BASE_PATH, "IsOnlyNamespace": len(listed) == 1}
            for name, workloads in listed.items()
        }
    }


def _workloads(snapshots: Iterable[WorkloadSnapshot], show_all: bool, prices: Prices | None) -> Json:
    workloads: Json = {}
    for snapshot in sorted(
        snapshots,
        key=lambda snapshot: (
            snapshot.workload.ref.name,
            snapshot.workload.ref.kind != "Deployment",
            snapshot.workload.ref,
        ),
    ):
        labelled = tuple(vpa for vpa in snapshot.vpas if show_all or GOLDILOCKS_LABELS.items() <= vpa.labels.items())
        # This format has no place to say that figures are not the VPA's.
        snapshot, ref = replace(snapshot, vpas=labelled, prometheus=None), snapshot.workload.ref
        if snapshot.vpa:
            containers = {s.name: _container(s, prices) for s in patchable(snapshot, container_states(snapshot))}
            workloads[str(ref) if ref.name in workloads else ref.name] = {
                "controllerName": ref.name,
                "controllerType": ref.kind,
                "containers": containers,
                **_BASE_PATH,
            }
    return workloads


def _container(state: ContainerState, prices: Prices | None) -> Json:
    advice = state.advice
    amounts = {
        "lowerBound": advice.lower,
        # Scripts expect a number here, so an unbounded value becomes the ceiling that the VPA's status has.
        "upperBound": Resources.each(lambda r: advice.upper[r] or (CEILING if advice.target[r] else None)),
        "target": advice.target,
        "uncappedTarget": advice.uncapped,
        "limits": state.template.limits,
        "requests": state.template.requests,
    }
    amounts = {
        key: Resources(resources.cpu, resources.memory and tidy("memory", resources.memory))
        for key, resources in amounts.items()
    }
    costs = dict(zip(_COSTS, _costs(amounts, prices) if prices else (0, 0, 0), strict=True))
    return {
        "containerName": state.name,
        **{
            key: {r: _spelled(r, n) for r in RESOURCES if (n := resources[r]) is not None}
            for key, resources in amounts.items()
        },
        **_BASE_PATH,
        **{name: abs(cost) for name, cost in costs.items()},
        **{f"{name}Int": (cost > 0) - (cost < 0) for name, cost in costs.items()},
    }


def _spelled(resource: Resource, value: int) -> str:
    if resource == "cpu":
        return "100G" if value == CEILING else exact_text(resource, value)
    return f"{value // MI}Mi" if value % GI else exact_text(resource, value)


def _costs(amounts: Mapping[str, Resources], prices: Prices) -> tuple[float, float, float]:
    """A resource that the VPA does not control costs what it does now."""

    def mean(resource: Resource, *keys: str) -> float:
        values = [value for key in keys if (value := amounts[key][resource])]
        return sum(values) / len(values) if values else 0

    def hourly(*keys: str) -> float:
        cpu, memory = (mean(r, *keys) or mean(r, "requests", "limits") for r in RESOURCES)
        return prices.cpu * cpu / 1000 + prices.memory * memory / GI

    now = _four_decimals(hourly("requests", "limits"))
    return now, _four_decimals(hourly("target") - now), _four_decimals(hourly("lowerBound", "upperBound") - now)


def _four_decimals(cost: float) -> float:
    """Halves go away from zero, as in Goldilocks."""
    return math.trunc(cost * 10_000 + math.copysign(0.5, cost)) / 10_000
