"""The measures of how soon Justright answers a change, and how little it does about one that does not matter."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import manifests
from benchmarks.cluster import SPARE, SPARE_WORKLOADS, Cluster
from benchmarks.figures import Figure, memory, none, within
from benchmarks.installation import CLUSTER, PATIENCE, Installation, answer, last_sync
from benchmarks.run import Run
from benchmarks.step import peak_megabytes
from tests.support.spawning import Justright
from tests.support.waiting import wait_for

ANNOTATIONS = 1000


def toggle(run: Run) -> Iterator[Figure]:
    large, cluster = run.large, run.large.cluster
    with large.serving() as server:
        by_api = partial(switch_by_api, server)

        def by_kubectl(enabled: bool) -> None:
            label = f"goldilocks.fairwinds.com/enabled={str(enabled).lower()}"
            cluster.kubectl("label", "--overwrite", "namespace", SPARE, label)

        for name, switch in (("a toggle", by_api), ("kubectl label", by_kubectl)):
            yield within(f"From {name} to 20 VPAs", max(on_and_off(cluster, switch) for _ in range(3)), 2)
        before = last_sync(server)
        answer(server, "POST", f"/api/v1/clusters/{CLUSTER}/sync/")
        times = [on_and_off(cluster, by_api)]
        while len(times) < 3 and last_sync(server) == before:
            times.append(on_and_off(cluster, by_api))
        yield within("From a toggle to 20 VPAs, during a full sync", max(times), 2)


def watch(run: Run) -> Iterator[Figure]:
    large = run.large
    with large.serving(command="controller") as controller:
        yield none(f"Syncs caused by {ANNOTATIONS:,} annotations on pods", _synced_for_annotations(large))
        yield memory("Peak memory of the controller", peak_megabytes(controller.process.pid), 200)


def switch_by_api(server: Justright, enabled: bool) -> None:
    answer(server, "PATCH", f"/api/v1/clusters/{CLUSTER}/namespaces/{SPARE}/", {"enabled": enabled})


def on_and_off(cluster: Cluster, switch: Callable[[bool], None]) -> float:
    started = time.perf_counter()
    switch(True)
    wait_for(lambda: len(cluster.vpas(SPARE)) == SPARE_WORKLOADS, PATIENCE, "the VPAs")
    seconds = time.perf_counter() - started
    switch(False)
    wait_for(lambda: not cluster.vpas(SPARE), PATIENCE, "the VPAs to go")
    time.sleep(0.5)
    return seconds


def _synced_for_annotations(installation: Installation) -> int:
    """Counts the namespaces that were worked out again, from a list or from the cache."""

    def synced() -> set[str]:
        return {name for name, *_ in set(installation.query(read)) - before}

    cluster, read = installation.cluster, "SELECT name, read_sequence, cache_sequence FROM collectors_namespace"
    before = set(installation.query(read))
    for namespace, workload in itertools.islice(itertools.cycle(cluster.shape.workloads()), ANNOTATIONS):
        cluster.annotate("Pod", namespace, manifests.pod_name(workload, 0), {"touched": str(time.time_ns())})
    # Events come in order. Once this one has been stored, the controller has seen all before it.
    pod = cluster.pod(SPARE, "last-event", owner=cluster.list("ReplicaSet", SPARE)[0])
    wait_for(lambda: SPARE in synced(), PATIENCE, "the new pod's sync")
    count = len(synced()) - 1
    cluster.delete(pod)
    return count
