"""The measures of a server that is left running."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle

from benchmarks.cluster import Cluster, Shape
from benchmarks.figures import Figure, compared, none, within
from benchmarks.installation import CLUSTER, PATIENCE, USER, Installation
from benchmarks.meters import CountingRelay, await_idle, cpu_seconds
from benchmarks.run import Run
from benchmarks.step import peak_megabytes
from sizing.values import Json
from tests.support.http import api
from tests.support.spawning import Justright
from tests.support.waiting import wait_for

INTERVAL = 60
PODS_EACH_MINUTE = 20
REPLACEMENTS = 5
# Half of what a full sync in each interval was measured to take.
BUSY_CPU_SECONDS = 45
BUSY_MEGABYTES = 394
_WATCHED = ("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "verticalpodautoscalers")


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float  # received from the API server


@dataclass
class MeteredServer:
    installation: Installation
    process: Justright
    relay: CountingRelay

    def usage_of(self, work: Callable[[], object]) -> Usage:
        started = time.monotonic()
        cpu_before = cpu_seconds(self.process)
        bytes_before = self.relay.received
        work()
        return Usage(
            seconds=time.monotonic() - started,
            cpu_seconds=cpu_seconds(self.process) - cpu_before,
            megabytes=(self.relay.received - bytes_before) / 1e6,
        )

    def row(self, namespace: str, workload: str) -> Json:
        answer = api(self.process, f"clusters/{CLUSTER}/namespaces/{namespace}/workloads/deployment/{workload}/")
        return next(row for row in answer["containers"] if row["container"] == "app")


def intervals(run: Run) -> Iterator[Figure]:
    cluster = run.large.cluster
    checkpoints = run.large.step("checkpoints").cpu_seconds
    with _metered(run.large, interval=INTERVAL) as server:
        with cluster.requests() as seen:
            quiet = server.usage_of(lambda: _ten_intervals(server, lambda: None))
        lists = [request for request in seen.of("list") if request.user == USER and not request.namespace]
        listed = sum(request.resource in _WATCHED for request in lists)
        yield none("Ten quiet intervals: cluster-wide lists of pods, workloads or VPAs", listed)
        share = (quiet.cpu_seconds - checkpoints) / quiet.seconds
        shown = f"{share:.1%}; with them {quiet.cpu_seconds / quiet.seconds:.1%}"
        yield Figure("Their share of a core, checkpoints apart", shown, "2%", share < 0.02)
        yield Figure("Their bytes", f"{quiet.megabytes:.0f} MB")

        yield from _busy(cluster, server)
        yield from _latencies(cluster, server)
        yield Figure("Peak memory of serve through all these", f"{peak_megabytes(server.process.process.pid):.0f} MB")


def churn(run: Run) -> Iterator[Figure]:
    large, small = (_replacing_a_pod(run, Shape(1, size)) for size in (2000, 20))
    yield compared("One pod replaced among 2,000 workloads, CPU time", large, small, 2, "that among 20")


@contextmanager
def _metered(installation: Installation, interval: int = 3600) -> Iterator[MeteredServer]:
    with (
        CountingRelay(installation.cluster.server.port) as relay,
        installation.serving(port=relay.port, JUSTRIGHT_SYNC_INTERVAL=str(interval)) as process,
    ):
        yield MeteredServer(installation, process, relay)


def _ten_intervals(server: MeteredServer, each_minute: Callable[[], None]) -> None:
    """Lasts at least ten, and until the server has done the work that comes once in ten."""
    read = "SELECT last_deep_sync FROM collectors_cluster"
    started = time.monotonic()
    reviewed = server.installation.query(read)
    minutes = 0
    while minutes < 10 or server.installation.query(read) == reviewed:
        each_minute()
        minutes += 1
        time.sleep(max(started + minutes * INTERVAL - time.monotonic(), 0))
    await_idle(server.process, PATIENCE)


def _busy(cluster: Cluster, server: MeteredServer) -> Iterator[Figure]:
    workloads = cycle(list(cluster.shape.workloads())[:: cluster.shape.each + 1])

    def minute() -> None:
        cluster.move_bounds()
        for _ in range(PODS_EACH_MINUTE):
            cluster.create(cluster.remove_pod(*next(workloads)))

    read = "SELECT workload_id || container, memory_upper FROM collectors_recommendation WHERE state = 'ready'"
    before = set(server.installation.query(read))
    busy = server.usage_of(lambda: _ten_intervals(server, minute))
    if (moved := len(set(server.installation.query(read)) - before)) != 2 * cluster.shape.size:
        raise RuntimeError(f"Only {moved} moved bounds were stored.")
    yield within("Ten busy intervals: CPU time", busy.cpu_seconds, BUSY_CPU_SECONDS)
    yield Figure("Their bytes", f"{busy.megabytes:.0f} MB", f"{BUSY_MEGABYTES} MB", busy.megabytes <= BUSY_MEGABYTES)


def _latencies(cluster: Cluster, server: MeteredServer) -> Iterator[Figure]:
    namespace, workload = list(cluster.shape.workloads())[-1]

    def until_shown(figure: str, value: int) -> float:
        started = time.monotonic()
        wait_for(lambda: server.row(namespace, workload)["cpu_millicores"][figure] == value, PATIENCE, f"the {figure}")
        return time.monotonic() - started

    targets = []
    templates = []
    for cpu in (1100, 1200, 1300):
        cluster.recommend(namespace, f"goldilocks-{workload}", dict.fromkeys(("app", "proxy"), (f"{cpu}m", "300Mi")))
        targets.append(until_shown("target", cpu))
        path = "/spec/template/spec/containers/0/resources/requests/cpu"
        cluster.patch("Deployment", namespace, workload, [{"op": "replace", "path": path, "value": f"{cpu}m"}])
        templates.append(until_shown("request", cpu))
    yield within("A new target reaches the API", max(targets), 2 * INTERVAL)
    yield within("A changed template reaches the API", max(templates), 5)


def _replacing_a_pod(run: Run, shape: Shape) -> float:
    """The pod's going and its coming are each stored. What an idle server uses meanwhile is taken off."""
    installation = run.install(shape)

    def await_replicas(workload: str, count: int) -> None:
        sql = f"SELECT min(replicas) FROM collectors_recommendation WHERE workload_name = '{workload}'"
        wait_for(lambda: installation.query(sql) == [(count,)], PATIENCE, "the pod")
        time.sleep(1)

    def replace_pods() -> None:
        for namespace, workload in list(shape.workloads())[:REPLACEMENTS]:
            pod = installation.cluster.remove_pod(namespace, workload)
            await_replicas(workload, 2)
            installation.cluster.create(pod)
            await_replicas(workload, 3)

    with _metered(installation) as server:
        idle = server.usage_of(lambda: time.sleep(20))
        used = server.usage_of(replace_pods)
    return (used.cpu_seconds - idle.cpu_seconds * used.seconds / idle.seconds) / REPLACEMENTS
