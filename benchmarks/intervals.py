"""The measures of a server that is left running. This version and the release watch the same cluster at once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle

from benchmarks.cluster import Cluster, Shape
from benchmarks.figures import Figure, compared, duration, none, within
from benchmarks.installation import CLUSTER, PATIENCE, Installation
from benchmarks.meters import CountingRelay, await_idle, cpu_seconds
from benchmarks.run import Run
from benchmarks.step import peak_megabytes
from sizing.values import Json
from tests.support.http import api
from tests.support.spawning import Justright
from tests.support.waiting import wait_for

INTERVAL = 60
PODS_EACH_MINUTE = 20
# The release slows down after ten syncs of one namespace in a row, and each replacement is two.
REPLACEMENTS = 5
_WATCHED = ("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "verticalpodautoscalers")


@dataclass
class Side:
    installation: Installation
    server: Justright
    relay: CountingRelay

    def reading(self) -> tuple[float, int]:
        return cpu_seconds(self.server), self.relay.received

    def row(self, namespace: str, workload: str) -> Json:
        found = api(self.server, f"clusters/{CLUSTER}/namespaces/{namespace}/workloads/deployment/{workload}/")
        return next(row for row in found["containers"] if row["container"] == "app")


def intervals(run: Run) -> Iterator[Figure]:
    cluster, checkpoints = run.large.cluster, run.large.step("checkpoints").cpu_seconds
    with _side_by_side(run.large, run.release, interval=INTERVAL) as sides:
        with cluster.requests() as seen:
            seconds, (cpu, old_cpu), (size, old_size) = _ten_intervals(sides, lambda: None)
        lists = [one for one in seen.of("list") if one.user == run.large.user and not one.namespace]
        listed = sum(one.resource in _WATCHED for one in lists)
        yield none("Ten quiet intervals: cluster-wide lists of pods, workloads or VPAs", listed)
        share = (cpu - checkpoints) / seconds
        shown = f"{share:.1%}; with them {cpu / seconds:.1%}, and the release {old_cpu / seconds:.1%}"
        yield Figure("Their share of a core, checkpoints apart", shown, "2%", share < 0.02)
        yield Figure("Their bytes", f"{size / 1e6:.0f} MB; the release {old_size / 1e6:.0f} MB")

        yield from _busy(cluster, sides)
        yield from _latencies(cluster, sides)
        peak, old_peak = (peak_megabytes(side.server.process.pid) for side in sides)
        yield Figure("Peak memory of serve through all these", f"{peak:.0f} MB; the release {old_peak:.0f} MB")


def churn(run: Run) -> Iterator[Figure]:
    (large, old_large), (small, old_small) = (_replacing_a_pod(run, Shape(1, size)) for size in (2000, 20))
    yield compared("One pod replaced among 2,000 workloads, CPU time", large, small, 2, "that among 20")
    yield compared("The same in the release", old_large, old_small)


@contextmanager
def _side_by_side(*installations: Installation, interval: int = 3600) -> Iterator[list[Side]]:
    with ExitStack() as stack:
        sides = []
        # The release starts first, so that this version's first interval begins with the measurement.
        for installation in reversed(installations):
            relay = stack.enter_context(CountingRelay(installation.cluster.server.port))
            server = stack.enter_context(installation.serving(port=relay.port, JUSTRIGHT_SYNC_INTERVAL=str(interval)))
            sides.insert(0, Side(installation, server, relay))
        yield sides


def _ten_intervals(sides: Sequence[Side], each_minute: Callable[[], None]) -> tuple[float, list[float], list[int]]:
    """At least ten, and until this version has done the work that comes once in ten. Gives seconds, CPU and bytes."""
    own, read = sides[0], "SELECT last_deep_sync FROM collectors_cluster"
    started, before, reviewed = time.monotonic(), [side.reading() for side in sides], own.installation.query(read)
    minutes = 0
    while minutes < 10 or own.installation.query(read) == reviewed:
        each_minute()
        minutes += 1
        time.sleep(max(started + minutes * INTERVAL - time.monotonic(), 0))
    await_idle(own.server, PATIENCE)
    costs = [
        [new - old for old, new in zip(was, side.reading(), strict=True)]
        for was, side in zip(before, sides, strict=True)
    ]
    return time.monotonic() - started, [cpu for cpu, _ in costs], [int(size) for _, size in costs]


def _busy(cluster: Cluster, sides: Sequence[Side]) -> Iterator[Figure]:
    workloads = cycle(list(cluster.shape.workloads())[:: cluster.shape.each + 1])

    def minute() -> None:
        cluster.move_bounds()
        for _ in range(PODS_EACH_MINUTE):
            cluster.create(cluster.remove_pod(*next(workloads)))

    read = "SELECT workload_id || container, memory_upper FROM collectors_recommendation WHERE state = 'ready'"
    before = set(sides[0].installation.query(read))
    _, (cpu, old_cpu), (size, old_size) = _ten_intervals(sides, minute)
    if (moved := len(set(sides[0].installation.query(read)) - before)) != 2 * cluster.shape.size:
        raise RuntimeError(f"Only {moved} moved bounds were stored.")
    yield compared("Ten busy intervals: CPU time", cpu, old_cpu, 0.5, "the release's")
    shown = f"{size / 1e6:.0f} MB, {size / old_size:.2f} × {old_size / 1e6:.0f} MB"
    yield Figure("Their bytes", shown, "0.5 × the release's", size <= old_size / 2)


def _latencies(cluster: Cluster, sides: Sequence[Side]) -> Iterator[Figure]:
    namespace, workload = list(cluster.shape.workloads())[-1]

    def until_shown(figure: str, value: int) -> list[float]:
        started, times = time.monotonic(), dict[int, float]()
        while len(times) < len(sides) and (elapsed := time.monotonic() - started) < PATIENCE:
            shown = (
                n for n, side in enumerate(sides) if side.row(namespace, workload)["cpu_millicores"][figure] == value
            )
            times = dict.fromkeys(shown, elapsed) | times
            time.sleep(0.1)
        return [times[number] for number in range(len(sides))]

    targets, templates = [], []
    for cpu in (1100, 1200, 1300):
        cluster.recommend(namespace, f"goldilocks-{workload}", dict.fromkeys(("app", "proxy"), (f"{cpu}m", "300Mi")))
        targets.append(until_shown("target", cpu))
        path = "/spec/template/spec/containers/0/resources/requests/cpu"
        cluster.patch("Deployment", namespace, workload, [{"op": "replace", "path": path, "value": f"{cpu}m"}])
        templates.append(until_shown("request", cpu))
    for name, times, most in (("A new target", targets, 2 * INTERVAL), ("A changed template", templates, 5)):
        own, old = map(max, zip(*times, strict=True))
        figure = within(f"{name} reaches the API", own, most)
        yield Figure(figure.measure, f"{figure.shown}; the release {duration(old)}", figure.target, figure.met)


def _replacing_a_pod(run: Run, shape: Shape) -> list[float]:
    """The pod's going and its coming are each stored. What an idle server uses meanwhile is taken off."""
    with _side_by_side(run.install(shape), run.install(shape, release=True)) as sides:
        cluster = sides[0].installation.cluster

        def cost(work: Callable[[], None]) -> tuple[float, list[float]]:
            started, before = time.monotonic(), [cpu_seconds(side.server) for side in sides]
            work()
            used = [cpu_seconds(side.server) - was for side, was in zip(sides, before, strict=True)]
            return time.monotonic() - started, used

        def await_replicas(workload: str, count: int) -> None:
            sql = f"SELECT min(replicas) FROM collectors_recommendation WHERE workload_name = '{workload}'"
            wait_for(lambda: all(side.installation.query(sql) == [(count,)] for side in sides), PATIENCE, "the pod")
            time.sleep(1)

        def replace(count: int) -> None:
            for namespace, workload in list(shape.workloads())[:count]:
                pod = cluster.remove_pod(namespace, workload)
                await_replicas(workload, 2)
                cluster.create(pod)
                await_replicas(workload, 3)

        idle_seconds, idle = cost(lambda: time.sleep(20))
        seconds, used = cost(lambda: replace(REPLACEMENTS))
    return [(cpu - resting * seconds / idle_seconds) / REPLACEMENTS for cpu, resting in zip(used, idle, strict=True)]
