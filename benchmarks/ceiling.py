"""The measures at five times the size, which by default is the most that Kubernetes supports."""

from collections.abc import Iterator
from functools import partial

from benchmarks import live, pages
from benchmarks.cluster import Shape
from benchmarks.figures import Figure, compared, duration, memory, within
from benchmarks.floor import download
from benchmarks.run import Run
from benchmarks.step import peak_megabytes


def ceiling(run: Run) -> Iterator[Figure]:
    """It needs the whole machine, so it stops the other clusters, and no measure can follow it."""
    shape = run.large.cluster.shape
    run.large.age()
    run.stop_clusters()
    huge, size = run.install(Shape(5 * shape.namespaces, shape.each)), f"{5 * shape.size:,} workloads"
    floor = download(huge.cluster)
    yield Figure(f"{size}: the floor", f"{duration(floor.seconds)} for {floor.size / 1e6:,.0f} MB")
    yield compared(f"{size}: first sync", huge.first.seconds, floor.seconds, 1.5, "the floor")
    huge.age()
    with huge.serving() as server:
        with run.large.running("dashboard") as smaller:
            times, basis = pages.idle_in_turns((huge, server), (run.large, smaller.ready()))
        for name in times:
            yield compared(f"{size}: {name}, p95", pages.p95(times[name]), pages.p95(basis[name]), 3, "a fifth's")
        switch = partial(live.switch_by_api, server)
        yield within(
            f"{size}: from a toggle to 20 VPAs", max(live.on_and_off(huge.cluster, switch) for _ in range(3)), 2
        )
        yield memory(f"{size}: peak memory of serve", peak_megabytes(server.process.pid), 600)
