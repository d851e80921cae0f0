"""What a namespace's LimitRanges give to a pod, and what they refuse."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from sizing import quantities
from sizing.pods import Pod
from sizing.values import NOTHING, RESOURCES, Json, Resource, Resources, Value
from sizing.workloads import Container


class Bounds(Value, frozen=True):
    min: Resources = NOTHING
    max: Resources = NOTHING
    ratio: Resources = NOTHING  # maxLimitRequestRatio, in thousandths

    def admit(self, resource: Resource, request: int | None, limit: int | None) -> bool:
        least, most, ratio = self.min[resource], self.max[resource], self.ratio[resource]
        if least and min(request or 0, least if limit is None else limit) < least:
            return False
        if most and (limit is None or max(limit, request or 0) > most):
            return False
        return not ratio or bool(request and limit and limit * 1000 <= request * ratio)


class LimitRange(Value, frozen=True):
    """All of a namespace's LimitRanges as one."""

    container: Bounds = Bounds()
    pod: Bounds = Bounds()
    default_limit: Resources = NOTHING
    default_request: Resources = NOTHING

    def defaulted(self, container: Container) -> Container:
        """Returns the container as a new pod gets it. A missing request defaults to the limit, before
        any LimitRange.
        """
        requests = _first(container.requests, container.limits, self.default_request)
        return replace(container, requests=requests, limits=_first(container.limits, self.default_limit))

    def admits(self, pod: Pod, resource: Resource) -> bool:
        each = (self.container.admit(resource, c.requests[resource], c.limits[resource]) for c in pod.containers)
        totals = (pod.amount("requests", resource) or None, pod.amount("limits", resource) or None)
        return all(each) and self.pod.admit(resource, *totals)


NO_LIMIT_RANGE = LimitRange()


def combine(items: Sequence[Json]) -> LimitRange:
    """Merges the `spec.limits` items of every LimitRange in a namespace."""
    containers = [item for item in items if item.get("type") == "Container"]
    return LimitRange(
        container=_bounds(containers),
        pod=_bounds([item for item in items if item.get("type") == "Pod"]),
        default_limit=_first(*(quantities.resources(item.get("default")) for item in containers)),
        default_request=_first(*(quantities.resources(item.get("defaultRequest")) for item in containers)),
    )


def _bounds(items: Sequence[Json]) -> Bounds:
    def strictest(key: str, pick: Callable[[Iterable[int]], int], unit: Resource | None = None) -> Resources:
        amounts = {
            r: [n for item in items if (n := quantities.amount(unit or r, item.get(key, {}).get(r)))] for r in RESOURCES
        }
        return Resources.each(lambda resource: pick(amounts[resource]) if amounts[resource] else None)

    return Bounds(strictest("min", max), strictest("max", min), strictest("maxLimitRequestRatio", min, unit="cpu"))


def _first(*choices: Resources) -> Resources:
    cpu = memory = None
    for choice in choices:
        cpu, memory = choice.cpu if cpu is None else cpu, choice.memory if memory is None else memory
    return Resources(cpu, memory)
