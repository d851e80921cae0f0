"""A real API server with Deployments of two pods, and a real Prometheus with their last eight days.

Each sample follows from its pod and its time alone. So the history up to midnight can be kept, and a later run on that
day adds the rest.
"""

import hashlib
import itertools
import math
import random
import re
import shutil
import time
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from benchmarks import manifests
from benchmarks.cluster import Shape
from benchmarks.meters import await_idle
from sizing.quantities import MI
from tests.support import series
from tests.support.apiserver import ApiServer
from tests.support.client import metadata
from tests.support.kube import Kube
from tests.support.prometheus import Prometheus
from tests.support.series import Series
from tests.support.waiting import wait_for
from tests.support.workloads import container, pod_template

DAYS = 8
_HOUR, _DAY, _SCRAPE, _PODS = 3600, 86_400, 30, 2
_SCRAPES_A_DAY = _DAY // _SCRAPE
# The size that blocks reach in a Prometheus that keeps ten days. Writing them at that size saves merging them.
_BLOCK = 18 * _HOUR
# Less than half a block, so that every sample counts as in order.
_BATCH = 6 * _HOUR
_PATIENCE = 900


class _Deployment:
    """It was rolled out once. Every second one has a CPU limit, and so has series of throttling."""

    def __init__(self, number: int, namespace: str, name: str, midnight: int) -> None:
        chance = random.Random(name)
        self.namespace, self.name, self.midnight = namespace, name, midnight
        self.cpu, self.memory = manifests.requests(name)
        self.limited = number % 2 == 0
        self.rollout = midnight - chance.randrange(_DAY, (DAYS - 1) * _DAY, _SCRAPE)
        self.old, self.new = (f"{name}-{''.join(chance.choices('456789bcdf', k=10))}" for _ in range(2))
        self.pods = {
            replica_set: [
                f"{replica_set}-{''.join(chance.choices('bcdfghjklmnpqrstvwxz2456789', k=5))}" for _ in range(_PODS)
            ]
            for replica_set in (self.old, self.new)
        }
        self.killed = self.pods[self.old][0] if number % 16 == 0 else None

    def create(self, kube: Kube) -> None:
        cpu_limit = f"{2 * self.cpu}m" if self.limited else None
        containers = [container("app", f"{self.cpu}m", f"{self.memory}Mi", cpu_limit, f"{2 * self.memory}Mi")]

        def create(kind: str, name: str, replicas: int, labels: dict[str, str], owner: object = None) -> object:
            template = pod_template(self.name, containers) | {"metadata": {"labels": labels}}
            return kube.create(
                {
                    "kind": kind,
                    "metadata": metadata(self.namespace, name, labels, owner=owner),
                    "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
                    "status": dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas),
                }
            )

        labels = {name: {"app": self.name, "pod-template-hash": name.rpartition("-")[2]} for name in self.pods}
        deployment = create("Deployment", self.name, _PODS, {"app": self.name})
        create("ReplicaSet", self.old, 0, labels[self.old], deployment)
        owner = create("ReplicaSet", self.new, _PODS, labels[self.new], deployment)
        started = datetime.fromtimestamp(self.rollout, UTC)
        for pod in self.pods[self.new]:
            kube.pod(self.namespace, pod, containers, labels=labels[self.new], owner=owner, started=started)

    def scraped(self, start: int, end: int) -> Iterator[Series]:
        """Between two moments of one day."""
        lives = {self.old: (self.midnight - DAYS * _DAY, self.rollout), self.new: (self.rollout, end)}
        for replica_set, (born, gone) in lives.items():
            since, until = max(start, born), min(end, gone)
            yield from series.replicaset_owner(self.namespace, replica_set, "Deployment", self.name, since, end)
            for pod, day in zip(self.pods[replica_set], self._days, strict=True) if since < until else ():
                yield from self._usage(pod, day, born, range(since, until, _SCRAPE))
                yield from self._state(pod, replica_set, since, until)

    def _usage(self, pod: str, day: dict[str, array], born: int, times: range) -> Iterator[Series]:
        labels = series.container_labels(self.namespace, pod, "app")
        days, first = divmod((times[0] - self.midnight) // _SCRAPE, _SCRAPES_A_DAY)
        birthday, birth = divmod((born - self.midnight) // _SCRAPE, _SCRAPES_A_DAY)
        for name, whole_day in day.items():
            values = whole_day[first : first + len(times)]
            if name.endswith("_total"):
                earlier = (days - birthday) * whole_day[-1] - whole_day[birth]
                values = [earlier + value for value in values]
            yield Series(name, labels | ({"cpu": "total"} if "usage" in name else {}), times, values)

    def _state(self, pod: str, replica_set: str, start: int, end: int) -> Iterator[Series]:
        app = (self.namespace, pod, "app", start, end)
        yield from series.pod_owner(self.namespace, pod, "ReplicaSet", replica_set, start, end)
        yield from series.container_resources(*app, memory_limit=2 * self.memory * MI)
        yield from series.container_restarts(*app, oom_at=[self.rollout - _HOUR] if pod == self.killed else [])
        # Only the present phase is ever asked for.
        yield from series.pod_phase(self.namespace, pod, max(start, self.midnight), end)

    @cached_property
    def _days(self) -> list[dict[str, array]]:
        return [self._day(random.Random(f"{self.name}/{number}")) for number in range(_PODS)]

    def _day(self, chance: random.Random) -> dict[str, array]:
        """A wave with noise on it, which one pod and its successor repeat every day."""
        cpu, memory = manifests.usage(self.name, "app")
        wave = [math.sin(math.tau * number / _SCRAPES_A_DAY) for number in range(_SCRAPES_A_DAY)]
        load = [(0.6 + 0.25 * height) * (0.7 + chance.expovariate(3)) for height in wave]
        day = {
            "container_cpu_usage_seconds_total": itertools.accumulate(cpu / 1000 * _SCRAPE * now for now in load),
            "container_memory_working_set_bytes": (
                memory * (0.85 + 0.05 * height + 0.05 * chance.random()) // 4096 * 4096 for height in wave
            ),
        }
        if self.limited:
            periods = 10 * _SCRAPE
            throttled = (int(periods * min(cpu * now / (2 * self.cpu), 1) ** 2) for now in load)
            day["container_cpu_cfs_periods_total"] = itertools.accumulate([periods] * _SCRAPES_A_DAY)
            day["container_cpu_cfs_throttled_periods_total"] = itertools.accumulate(throttled)
        return {name: array("d", values) for name, values in day.items()}


@contextmanager
def monitored(shape: Shape, keep: Path | None = None) -> Iterator[tuple[Kube, Prometheus]]:
    # Scrapes don't fall on the round times at which queries are evaluated.
    midnight = (int(time.time()) - 7) // _DAY * _DAY + 7
    deployments = [_Deployment(number, *names, midnight) for number, names in enumerate(shape.workloads())]
    sources = b"".join(Path(path).read_bytes() for path in (__file__, manifests.__file__, series.__file__))
    kept = keep and keep / f"prometheus-{shape}-{midnight // _DAY}-{hashlib.sha256(sources).hexdigest()[:8]}"
    blocks = [f"--storage.tsdb.{bound}-block-duration={_BLOCK}s" for bound in ("min", "max")]
    with Prometheus(*blocks) as prometheus, ApiServer() as server:
        prometheus.patience, data = _PATIENCE, prometheus.folder / "data"
        if kept and kept.exists():
            prometheus.stop()
            shutil.rmtree(data)
            shutil.copytree(kept, data)
        else:
            _write(prometheus, deployments, midnight - DAYS * _DAY, midnight)
            if kept:
                shutil.rmtree(part := kept.with_suffix(".part"), ignore_errors=True)
                shutil.copytree(data, part).rename(kept)
        kube = Kube(server)
        for namespace in dict(shape.workloads()):
            kube.namespace(namespace)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda deployment: deployment.create(kube), deployments))
        _write(prometheus.start(), deployments, midnight, int(time.time()))
        await_idle(prometheus.start(), _PATIENCE)
        yield kube, prometheus


def _write(prometheus: Prometheus, deployments: list[_Deployment], start: int, end: int) -> None:
    """Stops the server once it has compacted, so that no measurement meets the heap that writing left."""

    def is_compacted() -> bool:
        times = re.findall(r"^prometheus_tsdb_head_m.._time_seconds (\S+)$", prometheus.metrics, re.MULTILINE)
        return abs(float(times[0]) - float(times[1])) <= 1.5 * _BLOCK

    with ThreadPoolExecutor(2) as pool:
        for since in range(start, end, _BATCH):
            until = min(since + _BATCH, end)
            parts = [[deployment.scraped(since, until) for deployment in deployments[half::2]] for half in (0, 1)]
            list(pool.map(lambda part: prometheus.write(*part), parts))
            prometheus.write(_for_krr(since, until))
    wait_for(is_compacted, _PATIENCE, "Prometheus to compact")
    await_idle(prometheus, _PATIENCE)
    prometheus.stop()


def _for_krr(start: int, end: int) -> list[Series]:
    """It reads the length of the history, and the size of the cluster, from these."""
    return [
        *series.gauge("prometheus_tsdb_head_series", start, end, 10_000, job="prometheus"),
        *series.gauge("machine_cpu_cores", start, end, 64, instance="node-1"),
        *series.gauge("machine_memory_bytes", start, end, 256 << 30, instance="node-1"),
        *series.container_resources("kube-system", "dns", "dns", start, end, 100, 70 * MI),
    ]
