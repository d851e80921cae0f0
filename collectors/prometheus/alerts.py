"""Reading the alerts of some namespaces from the series ALERTS, which Prometheus writes for each active one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from collectors.options import Matchers
from collectors.prometheus.client import Client, Labels
from collectors.prometheus.owners import Owners
from collectors.prometheus.pressure import kept_since
from collectors.prometheus.queries import points_of, written
from collectors.prometheus.wanted import WantedHistory
from sizing import spans
from sizing.alert_labels import NAMESPACE_LABELS, AlertSubjects, container_of, namespace_of
from sizing.builtin.aggregate import DAY, HOUR
from sizing.builtin.alerts import Alerts
from sizing.builtin.pressure import KEPT
from sizing.builtin.steps import STEP
from sizing.rollouts import PATIENCE
from sizing.spans import Span
from sizing.values import digest
from sizing.workloads import Ref, Workload

ALERTS_METRIC = "ALERTS"
# Each step's value is the time of its first sample, which tells whether an alert began before a resize or after it.
_ACTIVE = f"min_over_time(timestamp({ALERTS_METRIC}{{…}})[5m:30s])"
_OVERLAP = HOUR  # for alerts that arrive late, and for those of neighbours that came first
_SLICE = 2 * DAY
_LONGEST_NAME = 200
WorkloadId = tuple[str, Ref]


class ActiveAlert(NamedTuple):
    labels: Labels
    times: list[Span]

    @property
    def is_firing(self) -> bool:
        return self.labels.get("alertstate") == "firing"


def first_needed(tracked: Sequence[WantedHistory], selector: Matchers, now: int) -> int:
    """Starts afresh where the record is of another selector, or of a clock that ran ahead."""
    for wanted in tracked:
        alerts = wanted.history.alerts
        if alerts.selector != digest(selector) or alerts.until > now + STEP:
            wanted.history.alerts = Alerts(selector=digest(selector))
    return max(min(wanted.history.alerts.until for wanted in tracked) - _OVERLAP, now - KEPT)


def read_alerts(
    client: Client, matchers: Matchers, namespaces: Collection[str], start: int, now: int
) -> list[ActiveAlert]:
    names = "|".join(sorted(namespaces))
    query = " or ".join(_ACTIVE.replace("…", written((*matchers, (label, "=~", names)))) for label in NAMESPACE_LABELS)
    end = -(-now // STEP) * STEP
    times: dict[tuple[tuple[str, str], ...], list[Span]] = defaultdict(list)
    for first in range(start // STEP * STEP, end + 1, _SLICE):
        for series in client.range(query, first, min(first + _SLICE - STEP, end), STEP):
            steps = ((int(began), min(int(at), now)) for at, began in points_of(series.values) if 0 < began <= now)
            times[tuple(sorted(series.metric.items()))] += spans.joined(steps, STEP)
    return [ActiveAlert(dict(labels), spans.joined(active, STEP)) for labels, active in times.items()]


def by_workload(
    alerts: Sequence[ActiveAlert], workloads: Mapping[str, Sequence[Workload]], owners: Owners
) -> dict[WorkloadId, list[ActiveAlert]]:
    named: dict[WorkloadId, list[ActiveAlert]] = defaultdict(list)
    subjects: dict[str, AlertSubjects] = {}
    for alert in alerts:
        namespace = namespace_of(alert.labels)
        if namespace not in subjects:
            subjects[namespace] = AlertSubjects(workloads.get(namespace, ()), partial(owners.workload, namespace))
        if ref := subjects[namespace].workload(alert.labels):
            named[namespace, ref].append(alert)
    return named


def record(
    wanted: WantedHistory, named: Mapping[WorkloadId, list[ActiveAlert]], resized: Collection[WorkloadId], now: int
) -> None:
    """A workload that was `resized` itself excuses no other: one patch may have harmed both."""
    alerts = wanted.history.alerts
    own_id = (wanted.namespace, wanted.workload.ref)
    for active in named.get(own_id, ()):
        name = active.labels.get("alertname", "")[:_LONGEST_NAME]
        alerts.alert(name, container_of(active.labels, wanted.workload)).add(active.times, is_firing=active.is_firing)
    if alerts.seen:
        neighbours = (other for other in named if other[0] == wanted.namespace and other != own_id)
        onsets = [at for other in neighbours if other not in resized for at in _onsets(named[other])]
        for alert in alerts.seen:
            followed = {
                fired for fired, _ in alert.firing if fired > alerts.until - _OVERLAP / 2 and _follows(fired, onsets)
            }
            alert.after_neighbour = sorted({*alert.after_neighbour, *followed})
    alerts.until = now
    alerts.is_unreadable = False
    alerts.forget_before(kept_since(wanted.snapshot, now))


def _onsets(alerts: Sequence[ActiveAlert]) -> Iterator[int]:
    return (start for alert in alerts if alert.is_firing for start, _ in alert.times)


def _follows(fired: int, onsets: Sequence[int]) -> bool:
    """Rules of different groups are evaluated up to a minute apart."""
    return any(-60 <= fired - onset <= PATIENCE.total_seconds() for onset in onsets)
