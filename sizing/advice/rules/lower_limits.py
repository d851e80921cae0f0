"""How far a limit may fall with its request, under the setting `lower_limits`.

A container can use more than its request, but is throttled or killed at its limit. So this floor goes by peaks, and
adds its headroom to what the other rules have found.
"""

from collections.abc import Iterator, Sequence

from sizing.advice import hpa
from sizing.advice.containers import present_pod
from sizing.advice.rules.request import Floor, Reason, Request
from sizing.derived import CORE
from sizing.quantities import MI, shown, shown_advice
from sizing.rounding import round_up
from sizing.values import Resource

# A share of the need, and a least amount. A CPU sample is a mean over minutes, but a limit acts every 100 ms.
HEADROOM: dict[Resource, tuple[float, int]] = {"cpu": (1.0, 200), "memory": (0.25, 64 * MI)}
# These floors say what the container may really use. The others only bound the step.
_NEEDS = ("observed_usage", "heap")
# An HPA ignores up to 10% over its target, and pods at their limit can't go higher.
_HIGHEST_SCALING_POINT = 0.8


def floor(request: Request, others: Sequence[Floor]) -> Floor:
    """Takes the floors of the other rules."""
    candidates = [_headroom(request, others), *_reach_of_autoscaler(request)]
    candidates += _whole_cores(request, max(other.amount for other in (*others, *candidates)))
    return max(candidates, key=lambda candidate: candidate.amount)


def _headroom(request: Request, others: Sequence[Floor]) -> Floor:
    resource = request.resource
    if request.container.confidence != "high":
        return _floor(request, request.present, "a limit falls only on a week of samples", "It can fall after that.")
    if (peak := _weeks_peak(request)) is None:
        because = "a limit goes by a week's peak, which neither Prometheus nor a checkpoint of the VPA shows"
        return _floor(request, request.present, because, "Connect Prometheus with --prometheus-url.")
    needs = [other.amount for other in others if other.reason.code in _NEEDS]
    need = max(peak, request.container.advice.target[resource] or 0, *needs)
    share, least = HEADROOM[resource]
    because = f"its limit falls with it, and needs headroom above {shown_advice(resource, need)}"
    release = "A request goes further only alone, which takes Allow Burstable instead of Lower limits."
    return _floor(request, round_up(resource, need + max(int(need * share), least)), because, release)


def _weeks_peak(request: Request) -> int | None:
    """The highest usage that any source shows, if one of them covers the last week."""
    snapshot, container = request.snapshot, request.container
    peaks = []
    covers_week = False
    prometheus, observed = snapshot.prometheus, container.observed
    if prometheus and observed and (peak := observed.peak[request.resource]) is not None:
        peaks.append(peak)
        covers_week = observed.confidence == "high" and not (prometheus.has_lapsed or observed.gap)
    sampled = None if prometheus and prometheus.replaces_vpa else snapshot.sampled_peaks.get(container.name)
    if sampled and (peak := sampled[request.resource]) is not None:
        peaks.append(peak)
        covers_week |= container.source == "vpa" and snapshot.sampled.get(container.name) == "high"
    return max(peaks) if covers_week else None


def _reach_of_autoscaler(request: Request) -> Iterator[Floor]:
    """An autoscaler never adds a replica if the limit keeps the usage below its target."""
    snapshot, resource = request.snapshot, request.resource
    if usage := hpa.highest_trigger(snapshot.workload, present_pod(snapshot), request.container.name, resource):
        because = f"its autoscaler adds replicas at a usage of {shown(resource, usage)}, which the limit must allow"
        amount = round_up(resource, int(usage / _HIGHEST_SCALING_POINT))
        yield _floor(request, amount, because, "Lower the autoscaler's target first.")


def _whole_cores(request: Request, amount: int) -> Iterator[Floor]:
    if has_whole_cores(request) and amount > CORE and amount % CORE:
        because = "a Guaranteed pod can have cores to itself only if it asks for whole ones"
        yield _floor(request, amount + -amount % CORE, because, "Set a fraction by hand if its nodes pin no cores.")


def has_whole_cores(request: Request) -> bool:
    return request.guaranteed and request.resource == "cpu" and request.present % CORE == 0


def _floor(request: Request, amount: int, because: str, release: str) -> Floor:
    return Floor(min(amount, request.present), Reason("limit_headroom", because, release))
