"""The measures of work in the background."""

from collections.abc import Iterator, Sequence

from benchmarks.cluster import Shape
from benchmarks.figures import Figure, compared, duration, memory, none, within
from benchmarks.floor import download
from benchmarks.installation import Installation
from benchmarks.run import Run
from benchmarks.step import Cost

_FULL = ("first sync", "nothing changed", "every recommendation changed")


def sync(run: Run) -> Iterator[Figure]:
    large = run.large
    floor = large.floor.seconds
    yield Figure("The floor", f"{duration(floor)} for {large.floor.size / 1e6:.0f} MB")
    yield compared("First full sync", large.first.seconds, floor, 2, "the floor")
    unchanged, writes = large.unchanged
    yield compared("Full sync, nothing changed", unchanged.seconds, floor, 1.3, "the floor")
    yield none("Its writes to the cluster, and to workloads' rows", writes + unchanged.rewrites)
    yield compared("Full sync, every recommendation changed", large.changed.seconds, floor, 2, "the floor")
    yield memory("Peak memory of a full sync", max(large.first.peak, unchanged.peak, large.changed.peak), 300)


def checkpoints(run: Run) -> Iterator[Figure]:
    large = run.large
    first, floor = large.first.checkpoint_seconds, download(large.cluster, ("vpacheckpoint",)).seconds
    if (stored := large.query("SELECT count(*) FROM collectors_usage")[0][0]) != 2 * large.cluster.shape.size:
        raise RuntimeError(f"Only {stored} checkpoints were stored.")
    basis = "their download"
    yield compared("Checkpoints, first time", first, floor, 2, basis)
    yield compared("Checkpoints, nothing changed", large.step("checkpoints").checkpoint_seconds, floor, 1.3, basis)
    read = "SELECT checkpoint_json FROM collectors_usage"
    before = set(large.query(read))
    large.cluster.change_checkpoints()
    seconds = large.step("checkpoints").checkpoint_seconds
    if (changed := len(set(large.query(read)) - before)) != stored:
        raise RuntimeError(f"Only {changed} changed checkpoints were stored.")
    # The API server lists objects that have just been written much faster.
    yield compared("Checkpoints, all changed", seconds, download(large.cluster, ("vpacheckpoint",)).seconds, 2, basis)


def growth(run: Run) -> Iterator[Figure]:
    large, shape = _full_syncs(run.large), run.tenth.cluster.shape
    yield compared("Ten times the size: the floor", run.large.floor.seconds, run.tenth.floor.seconds)
    tenth, crowded = _medians(run, shape, Shape(1, 2 * shape.size))
    yield from _grown("Ten times the size", large, tenth, 10)
    yield from _grown(f"{2 * shape.size:,} in one namespace", crowded, tenth, 2)


def recommender(run: Run) -> Iterator[Figure]:
    large, size = run.large, run.large.cluster.shape.size
    costs, writes = _rounds(large, ordinary=1)
    if (learned := large.query("SELECT count(*) FROM collectors_usage WHERE built_in")[0][0]) != 2 * size:
        raise RuntimeError(f"The recommender learned of only {learned} containers.")
    yield within(f"Built-in recommender, an ordinary round over {2 * size:,} containers", costs[-1].seconds, 60)
    yield within("The slowest round that gives first answers", max(cost.seconds for cost in costs[:-1]), 60)
    yield Figure("Peak memory of a round", f"{max(cost.peak for cost in costs):.0f} MB")
    rounds = len(writes) - 1
    yield Figure("Rounds until all VPAs have a first answer", str(rounds), "3", rounds <= 3)


def _rounds(installation: Installation, *, ordinary: int) -> tuple[list[Cost], list[int]]:
    """Until every VPA has its first answer, and so many more. Gives the cost and the writes of each."""
    cluster = installation.cluster
    installation.fill()
    cluster.name_recommender("justright-balanced")
    installation.step("full")
    costs: list[Cost] = []
    writes: list[int] = []
    while sum(writes[: len(writes) - ordinary]) < cluster.shape.size:
        if len(costs) == 20:
            raise RuntimeError(f"Twenty rounds wrote only {sum(writes)} statuses.")
        cluster.publish_metrics()
        with cluster.requests() as seen:
            costs.append(installation.step("recommend"))
        writes.append(len(seen.writes))
    cluster.withdraw_metrics()
    cluster.name_recommender(None)
    return costs, writes


def _grown(how: str, costs: Sequence[Cost], tenth: Sequence[Cost], times: int) -> Iterator[Figure]:
    for name, cost, basis in zip(_FULL, costs, tenth, strict=True):
        yield compared(f"{how}: {name}", cost.seconds, basis.seconds, times, "a tenth's")
    own, basis_own = (sum(cost.cpu_seconds for cost in each) for each in (costs, tenth))
    yield compared(f"{how}: Justright's CPU time in the three", own, basis_own, times, "a tenth's")


def _full_syncs(installation: Installation) -> list[Cost]:
    return [installation.first, installation.unchanged[0], installation.changed]


def _medians(run: Run, *shapes: Shape) -> Iterator[list[Cost]]:
    """For each shape. Short times vary more, so each is taken three times, and the shapes take turns."""
    turns = [[_full_syncs(run.install(shape)) for shape in shapes] for _ in range(3)]
    for costs in zip(*turns, strict=True):
        yield [sorted(same, key=lambda cost: cost.seconds)[1] for same in zip(*costs, strict=True)]
