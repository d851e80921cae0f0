"""A workload's history, as values for charts and the API."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from django.db.models import Q

from collectors.models import Activity, HistoryPoint, OomKill, Recommendation, Workload
from sizing.values import Json, Resources, Value
from sizing.workloads import Kill

MAX_EVENTS = 500  # of kills and of changes; the newest are given
_OF_NO_SETTING = Q(
    *(("after_json__startswith", f'{{"{key}":') for key in ("resources", "regression", "proposal")), _connector=Q.OR
)


class Point(Value, frozen=True):
    """A point holds until the next. Request and limit are the template's, or the pod's for an injected container."""

    at: datetime
    request: Resources
    limit: Resources
    target: Resources
    lower: Resources
    upper: Resources


class Previous(Value, frozen=True):
    """What the template gave a container before it last changed."""

    requests: Resources
    limits: Resources
    until: datetime | None  # None while the change itself has no point


class StoredPast(Value, frozen=True):
    name: str
    points: tuple[Point, ...]
    kills: tuple[Kill, ...]
    previous: Previous | None


class SettingsChange(Value, frozen=True):
    at: datetime
    user: str | None  # None if it was made in the cluster
    on: Literal["namespace", "workload"]
    before: Json
    after: Json


class WorkloadHistory(Value, frozen=True):
    """Points, kills and changes come oldest first. Containers that the workload no longer has come last."""

    containers: tuple[StoredPast, ...]
    changes: tuple[SettingsChange, ...]


def of(workload: Workload) -> WorkloadHistory:
    points: dict[str, list[Point]] = defaultdict(list)
    for stored in HistoryPoint.objects.filter(workload_key=workload.key).order_by("container", "at"):
        parts = (_amounts(stored, part) for part in ("request", "limit", "target", "lower", "upper"))
        points[stored.container].append(Point(stored.at, *parts))
    kills: dict[str, list[Kill]] = defaultdict(list)
    for kill in reversed(OomKill.objects.filter(workload_key=workload.key).order_by("-at", "-pk")[:MAX_EVENTS]):
        kills[kill.container].append(Kill(kill.container, kill.pod, kill.at, kill.request, kill.limit))
    rows = {row.container: row for row in workload.rows.order_by("pk")}
    former = {*points, *kills} - rows.keys() - set(workload.snapshot.settings.exclude_containers)
    containers = (
        StoredPast(name, tuple(points[name]), tuple(kills[name]), _previous(rows.get(name), points[name]))
        for name in (*rows, *sorted(former))
    )
    return WorkloadHistory(tuple(containers), _changes(workload))


def _amounts(row: HistoryPoint | Recommendation, part: str) -> Resources:
    return Resources.each(lambda resource: getattr(row, f"{resource}_{part}"))


def _previous(row: Recommendation | None, points: Sequence[Point]) -> Previous | None:
    if row is None or row.role in ("injected", "stale"):
        return None
    present = (_amounts(row, "request"), _amounts(row, "limit"))
    until = None
    for point in reversed(points):
        if (point.request, point.limit) != present:
            return Previous(point.request, point.limit, until)
        until = point.at
    return None


def _changes(workload: Workload) -> tuple[SettingsChange, ...]:
    namespace = workload.namespace
    entries = Activity.objects.filter(
        Q(workload=None) | Q(slug=workload.slug, workload=workload.name),
        cluster=namespace.cluster_id,
        namespace=namespace.name,
        outcome__in=(Activity.Outcome.APPLIED, Activity.Outcome.VPA_REFUSED),
    ).exclude(_OF_NO_SETTING)
    return tuple(
        SettingsChange(entry.at, entry.user, "workload" if entry.workload else "namespace", entry.before, entry.after)
        for entry in reversed(entries[:MAX_EVENTS])
    )
