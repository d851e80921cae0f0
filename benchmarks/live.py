"""The measures of how soon Justright answers a change, and how little it does about one that does not matter."""

import itertools
import time
from collections.abc import Callable, Iterator

from benchmarks import manifests
from benchmarks.cluster import SPARE, SPARE_WORKLOADS, Cluster
from benchmarks.figures import Figure, memory, none, within
from benchmarks.installation import CLUSTER, PATIENCE, Installation, answer, last_sync
from benchmarks.run import Run
from benchmarks.step import peak_megabytes
from tests.support.servers import Redis
from tests.support.waiting import wait_for

ANNOTATIONS = 1000


def toggle(run: Run) -> Iterator[Figure]:
    large, cluster = run.large, run.large.cluster
    with large.serving() as server:

        def by_api(enabled: bool) -> None:
            answer(server, "PATCH", f"/api/v1/clusters/{CLUSTER}/namespaces/{SPARE}/", {"enabled": enabled})

        def by_kubectl(enabled: bool) -> None:
            label = f"goldilocks.fairwinds.com/enabled={str(enabled).lower()}"
            cluster.kubectl("label", "--overwrite", "namespace", SPARE, label)

        for name, switch in (("a toggle", by_api), ("kubectl label", by_kubectl)):
            yield within(f"From {name} to 20 VPAs", max(_on_and_off(cluster, switch) for _ in range(3)), 2)
        before = last_sync(server)
        answer(server, "POST", f"/api/v1/clusters/{CLUSTER}/sync/")
        times = [_on_and_off(cluster, by_api)]
        while len(times) < 3 and last_sync(server) == before:
            times.append(_on_and_off(cluster, by_api))
        yield within("From a toggle to 20 VPAs, during a full sync", max(times), 2)


def watch(run: Run) -> Iterator[Figure]:
    """The controller has a broker and no worker, so it only watches, and what it queues stays to be counted."""
    large = run.large
    large.fill()
    large.query("UPDATE collectors_cluster SET watched_until = NULL")
    with Redis() as redis, large.running("controller", REDIS_URL=redis.url) as controller:
        wait_for(lambda: large.watched and large.jobs(), PATIENCE, "the watches")
        large.query("DELETE FROM collectors_job")
        yield none(f"Syncs queued by {ANNOTATIONS:,} annotations on pods", _queued_by_annotations(large))
        yield memory("Peak memory of the watcher", peak_megabytes(controller.process.pid), 200)


def _on_and_off(cluster: Cluster, switch: Callable[[bool], None]) -> float:
    started = time.perf_counter()
    switch(True)
    wait_for(lambda: len(cluster.vpas(SPARE)) == SPARE_WORKLOADS, PATIENCE, "the VPAs")
    seconds = time.perf_counter() - started
    switch(False)
    wait_for(lambda: not cluster.vpas(SPARE), PATIENCE, "the VPAs to go")
    time.sleep(0.5)
    return seconds


def _queued_by_annotations(installation: Installation) -> int:
    cluster = installation.cluster
    for namespace, workload in itertools.islice(itertools.cycle(cluster.shape.workloads()), ANNOTATIONS):
        cluster.annotate("Pod", namespace, manifests.pod_name(workload, 0), {"touched": str(time.time_ns())})
    # Events come in order. Once this one has queued its sync, the watcher has seen all before it.
    pod = cluster.pod(SPARE, "last-event", owner=cluster.list("ReplicaSet", SPARE)[0])
    wait_for(lambda: ("namespace", SPARE) in installation.jobs(), PATIENCE, "the new pod's sync")
    queued = len(installation.jobs()) - 1
    cluster.delete(pod)
    return queued
