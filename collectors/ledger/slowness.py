"""What the watch asks of Prometheus beyond usage. A scan watches nothing, so only the server reads it."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from collectors import options
from collectors.models import Cluster, Resize
from collectors.options import Prometheus
from collectors.prometheus import alerts
from collectors.prometheus.client import Client, PrometheusUnavailable
from collectors.prometheus.neighbours import node_wide_steps
from collectors.prometheus.owners import Owners, Pods
from collectors.prometheus.reader import HistoryReader
from collectors.prometheus.wanted import WantedHistory
from sizing.builtin.alerts import Alerts
from sizing.builtin.pressure import Wait
from sizing.builtin.steps import STEP
from sizing.ledger import resizes, starvation
from sizing.workloads import Ref, Workload

log = logging.getLogger(__name__)


class WatchingReader(HistoryReader):
    """Also reads the workloads' alerts, and the neighbours of a resized container that has begun to wait for CPU."""

    watches_resizes = True

    def __init__(self, cluster: Cluster, client: Client, server: Prometheus, pods: Pods, now: datetime) -> None:
        super().__init__(client, server, pods, now)
        self._client = client
        self._server = server
        self._decreases: dict[tuple[str, Ref], list[resizes.Resize]] = defaultdict(list)
        for row in Resize.objects.filter(cluster=cluster, is_active=True).order_by():
            if (resize := row.details).lowered and not resize.reverted_at:
                self._decreases[row.namespace, row.ref].append(resize)
        less_cpu = (key for key, decreases in self._decreases.items() if any("cpu" in d.lowered for d in decreases))
        self._with_less_cpu = _owners_among(less_cpu, pods)

    def finish(
        self, tracked: Sequence[WantedHistory], workloads: Mapping[str, Sequence[Workload]], owners: Owners
    ) -> None:
        for wanted in tracked:
            for resize in self._decreases.get((wanted.namespace, wanted.workload.ref), ()):
                self._look_at_neighbours(wanted, resize)
        self._read_alerts(tracked, workloads, owners)

    def _look_at_neighbours(self, wanted: WantedHistory, resize: resizes.Resize) -> None:
        if not (resize.watch and "cpu" in resize.lowered):
            return
        for name, container in starvation.containers_of(resize, wanted.history).items():
            waits = container.pressure.waits
            rise = starvation.rise_of(waits, container, resize, resize.watch.baseline)
            if rise is None:
                continue
            by_pod: dict[str, dict[int, Wait]] = defaultdict(dict)
            for at, wait in waits.items():
                if wait.pod and wait.is_node_wide is None and at > resize.at.timestamp():
                    by_pod[wait.pod][at] = wait
            for pod, of_pod in by_pod.items():
                self._mark((wanted.namespace, pod, name), of_pod, calm_until=min(rise.waits) - 2 * STEP)

    def _mark(self, key: tuple[str, str, str], waits: Mapping[int, Wait], calm_until: int) -> None:
        def has_less_cpu(namespace: str, pod: str) -> bool:
            return self._with_less_cpu.workload(namespace, pod) is not None

        percents = {at: wait.unthrottled for at, wait in waits.items()}
        node_wide = node_wide_steps(self._client, self._server, key, percents, calm_until, has_less_cpu)
        for at, wait in waits.items():
            wait.is_node_wide = at in node_wide

    def _read_alerts(
        self, tracked: Sequence[WantedHistory], workloads: Mapping[str, Sequence[Workload]], owners: Owners
    ) -> None:
        selector = options.current().watch_alerts
        if not selector:
            for wanted in tracked:
                wanted.history.alerts = Alerts()
            return
        start = alerts.first_needed(tracked, selector, self._now)
        try:
            active = alerts.read_alerts(self._client, (*self._server.selector, *selector), workloads, start, self._now)
        except PrometheusUnavailable as error:
            # The advice does not rest on alerts, so it goes on.
            log.warning("Alerts can't be read. Check --watch-alerts. %s", error.problem.message)
            for wanted in tracked:
                wanted.history.alerts.is_unreadable = True
            return
        ours = [alert for alert in active if not self._queries.cluster_labels.is_foreign(alert.labels)]
        named = alerts.by_workload(ours, workloads, owners)
        for wanted in tracked:
            alerts.record(wanted, named, self._decreases, self._now)


def _owners_among(workloads: Iterable[tuple[str, Ref]], pods: Pods) -> Owners:
    by_namespace: dict[str, list[Workload]] = defaultdict(list)
    for namespace, ref in workloads:
        by_namespace[namespace].append(Workload(ref, api_version=""))
    return Owners(by_namespace, pods)
