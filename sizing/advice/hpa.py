"""Where a HorizontalPodAutoscaler depends on a request, and how to change both together."""

from collections.abc import Sequence

from sizing.advice.containers import Subject
from sizing.quantities import tidy
from sizing.values import Resource, Value
from sizing.workloads import Hpa, Workload


class Offer(Value, frozen=True):
    """New requests, with the utilisation target at which the HPA scales at the same usage as today."""

    hpa: Hpa
    requests: dict[str, int]
    percent: int
    scales_at: int = 0  # the usage, of a pod or of the one container, at which it adds a pod


def conflict(workload: Workload, container: str, resource: Resource) -> Hpa | None:
    return next((hpa for hpa in workload.hpas if hpa.resource == resource and hpa.container in (None, container)), None)


def owner_name(hpa: Hpa) -> str:
    """What a person has to edit: KEDA overwrites the HPAs that it makes."""
    return f"the KEDA ScaledObject {hpa.scaled_object}" if hpa.scaled_object else f"the HPA {hpa.name}"


def offer(hpa: Hpa, everyone: Sequence[Subject], excluded: Sequence[str]) -> Offer | None:
    """An HPA divides the pod's usage by the sum of its requests, sidecars included."""
    counted = [s for s in everyone if s.role not in ("init", "stale") and hpa.container in (None, s.name)]
    before = {s.name: s.in_force[hpa.resource] or 0 for s in counted}
    requests = {
        s.name: tidy(hpa.resource, target)
        for s in counted
        if (target := s.advice.target[hpa.resource]) and s.written and s.name not in excluded
    }
    if not all(before.values()) or (before | requests) == before:
        return None
    point = hpa.percent * sum(before.values())
    return Offer(hpa, requests, max(round(point / sum((before | requests).values())), 1), point // 100)
