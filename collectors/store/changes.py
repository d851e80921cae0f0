"""Comparing a workload's new advice with what is stored, for the record of changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from collectors.models import Recommendation
from collectors.models.changes import Aspect, ContainerSummary
from sizing.values import Json, Resources
from sizing.workloads import POD_LEVEL, Workload

Summary = Mapping[str, ContainerSummary]
_COLUMNS = ("workload_id", "container", "cpu_suggested", "memory_suggested", "verdict", "finding_codes")


def stored_rows(keys: Collection[str]) -> Mapping[str, list[Json]]:
    return by_workload(Recommendation.objects.filter(workload__in=keys).values(*_COLUMNS))


def by_workload(rows: Iterable[Json]) -> Mapping[str, list[Json]]:
    found = defaultdict(list)
    for row in rows:
        found[row["workload_id"]].append(row)
    return found


def summary(workload: Workload, rows: Iterable[Json]) -> Summary:
    written = {container.name: container for container in workload.containers if workload.source != "pod"}
    written |= {POD_LEVEL: workload.pod_level} if workload.pod_level else {}
    found = {name: ContainerSummary(one.requests, one.limits) for name, one in written.items()}
    for row in rows:
        found[row["container"]] = replace(
            found.get(row["container"]) or ContainerSummary(),
            suggested=Resources(row["cpu_suggested"], row["memory_suggested"]),
            verdict=row["verdict"],
            findings=tuple(sorted(filter(None, row["finding_codes"].split(",")))),
        )
    return found


def aspects(before: Summary | None, after: Summary | None) -> Iterator[Aspect]:
    """A suggestion that merely moves is no change. It would fill the record."""
    if before is None or after is None:
        yield "added" if before is None else "removed"
        return
    blank = ContainerSummary()
    pairs = [(before.get(name, blank), after.get(name, blank)) for name in before.keys() | after.keys()]
    if any((old.requests, old.limits) != (new.requests, new.limits) for old, new in pairs):
        yield "resized"
    if any(old.verdict != new.verdict for old, new in pairs):
        yield "verdict"
    if any(old.findings != new.findings for old, new in pairs):
        yield "findings"
