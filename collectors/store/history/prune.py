"""Thinning the history with age, once a day.

Only the days and weeks that have aged into a new tier since the last run are read. Each delete is a short transaction,
and what is kept does not depend on what was deleted, so a run can safely be interrupted or overlap with another.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Exists, Min, Model, OuterRef, QuerySet

from collectors.ledger import maintenance
from collectors.models import (
    Activity,
    Cluster,
    DailyTotal,
    Eviction,
    HistoryPoint,
    OomKill,
    Recommendation,
    WorkloadChange,
)
from collectors.models.history import Pruned
from collectors.store.history.record import day_of
from sizing.advice.snapshot import OOM_WINDOW

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
# From each age on, a container keeps one point for each such span.
TIERS = ((timedelta(days=7), DAY), (timedelta(days=90), WEEK))
KEPT = timedelta(days=366)
MAX_ACTIVITY = 100_000
BATCH = 2000
_SIZES = ("cpu_request", "cpu_limit", "memory_request", "memory_limit")


def prune(cluster: Cluster, now: datetime) -> None:
    today = day_of(now)
    last = Pruned.objects.filter(cluster=cluster).values_list("day", flat=True).first()
    if last and last >= today:
        return
    horizon = _start(today - KEPT, DAY)
    _thin_points(HistoryPoint.objects.filter(cluster=cluster), last, today, horizon)
    kills = OomKill.objects.filter(cluster=cluster, at__lt=_start(today - OOM_WINDOW, DAY))
    _delete(OomKill, _surplus_kills(kills, horizon))
    evictions = Eviction.objects.filter(cluster=cluster, at__lt=now - OOM_WINDOW)
    _delete(Eviction, evictions.values_list("pk", flat=True))
    changes = WorkloadChange.objects.filter(cluster=cluster, at__lt=now - WEEK)
    _delete(WorkloadChange, changes.values_list("pk", flat=True))
    totals = DailyTotal.objects.filter(cluster=cluster, day__lt=horizon.date())
    _delete(DailyTotal, totals.values_list("pk", flat=True))
    activity = Activity.objects.filter(cluster=cluster).values_list("pk", flat=True)
    _delete(Activity, activity.filter(at__lt=horizon))
    _delete(Activity, activity[MAX_ACTIVITY:])
    maintenance.prune(cluster, now)
    cluster.tombstones.filter(at__lt=now - DAY).delete()
    done = Pruned(cluster=cluster, day=today)
    Pruned.objects.bulk_create([done], update_conflicts=True, unique_fields=["cluster"], update_fields=["day"])


def _thin_points(points: QuerySet[HistoryPoint], last: date | None, today: date, horizon: datetime) -> None:
    """`last` is the day of the last run."""
    _delete(HistoryPoint, _expired(points, horizon).values_list("pk", flat=True))
    oldest = points.aggregate(at=Min("at"))["at"]
    if oldest is None:
        return
    for age, span in reversed(TIERS):
        first_day = last - age if last else day_of(oldest)
        start = _start(max(first_day, horizon.date()), span)
        while start < _start(today - age, span):
            _delete(HistoryPoint, _surplus_points(points.filter(at__gte=start, at__lt=start + span)))
            start += span


def _start(day: date, span: timedelta) -> datetime:
    """Returns the start of the day, or of its week if `span` is a week."""
    return datetime.combine(day - timedelta(days=day.weekday() % span.days), time.min, UTC)


def _expired(points: QuerySet[HistoryPoint], horizon: datetime) -> QuerySet[HistoryPoint]:
    """A container that still exists keeps the point that was in force at the horizon."""
    key = OuterRef("workload_key")
    container = OuterRef("container")
    later = HistoryPoint.objects.filter(workload_key=key, container=container, at__gt=OuterRef("at"), at__lte=horizon)
    exists = Recommendation.objects.filter(workload=key, container=container)
    return points.filter(Exists(later) | ~Exists(exists), at__lt=horizon)


def _surplus_points(points: QuerySet[HistoryPoint]) -> Iterator[int]:
    """Yields the points to delete.

    Each container keeps its last point, and the last one with other requests or limits, for the API's `previous`.
    """
    kept: dict[tuple[str, str], list[Any]] = {}
    newest_first = points.order_by("-at").values_list("pk", "workload_key", "container", *_SIZES)
    for pk, key, container, *sizes in newest_first.iterator():
        kept_sizes = kept.setdefault((key, container), [])
        if len(kept_sizes) == 2 or sizes in kept_sizes:
            yield pk
        else:
            kept_sizes.append(sizes)


def _surplus_kills(kills: QuerySet[OomKill], horizon: datetime) -> Iterator[int]:
    """Yields the kills to delete. Each container keeps its last kill of each day."""
    newest_first = kills.order_by("workload_key", "container", "-at", "-pk")
    kept = None
    for pk, key, container, at in newest_first.values_list("pk", "workload_key", "container", "at").iterator():
        if at < horizon or (key, container, day_of(at)) == kept:
            yield pk
        kept = key, container, day_of(at)


def _delete(model: type[Model], keys: Iterable[int]) -> None:
    ordered = sorted(keys)
    for start in range(0, len(ordered), BATCH):
        model._default_manager.filter(pk__in=ordered[start : start + BATCH]).delete()
