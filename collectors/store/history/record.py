"""Adding to the history, from the rows that a sync has stored.

Each namespace has a HistoryCursor, so one query finds those with anything to add. The additions are computed before
the transaction opens, and dropped if another process has moved the cursor meanwhile. The next run adds what is missing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from django.db import transaction
from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When

from collectors.models import Cluster, DailyTotal, HistoryPoint, Namespace, Recommendation, bulk
from collectors.models.clusters import Totals
from collectors.models.history import HistoryCursor
from collectors.priority import yielding
from sizing.values import RESOURCES

MIN_GAP = timedelta(hours=1)
MIN_PERCENT = 5
BATCH = 1000  # containers in one transaction, unless one namespace has more
FIGURES = tuple(f"{r}_{part}" for r in RESOURCES for part in ("request", "limit", "target", "lower", "upper"))
TOTALS = tuple(field.name for field in Totals._meta.fields)
_TARGETS = [FIGURES.index(f"{resource}_target") for resource in RESOURCES]
# The request is the template's. An injected container has only its pod's.
_COLUMNS = [
    Case(When(role="injected", then=name.replace("request", "running_request")), default=name)
    if name.endswith("request")
    else F(name)
    for name in FIGURES
]
Figures = Sequence[int | None]


@dataclass
class _Addition:
    """What to add to one namespace's history."""

    cursor: HistoryCursor
    old_position: tuple[int, date, datetime | None] | None  # of the cursor, as it was read
    points: list[HistoryPoint] = field(default_factory=list)
    total: DailyTotal | None = None


def record(cluster: Cluster, now: datetime, namespaces: Sequence[str] | None = None) -> None:
    behind = cluster.namespaces.filter(
        Q(history_cursor=None)
        | Q(history_cursor__revision__lt=F("revision"))
        | Q(history_cursor__day__lt=day_of(now))
        | Q(history_cursor__due__lte=now),
        revision__gt=0,
    )
    behind = behind if namespaces is None else behind.filter(name__in=namespaces)
    for batch in _batches(list(behind.select_related("history_cursor").order_by("pk"))):
        additions = {row.pk: _addition(row, now) for row in batch}
        _add_points(cluster, additions, now)
        _add_totals(cluster, batch, additions)
        _commit(additions)


def moved(before: Figures, after: Figures) -> bool:
    return any(
        old != new and (old is None or new is None or abs(new - old) * 100 >= old * MIN_PERCENT)
        for old, new in zip(before, after, strict=True)
    )


def day_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def _batches(namespaces: Sequence[Namespace]) -> Iterator[list[Namespace]]:
    batch: list[Namespace] = []
    size = 0
    for namespace in namespaces:
        batch.append(namespace)
        size += namespace.containers + 1
        if size >= BATCH or namespace is namespaces[-1]:
            yield batch
            batch = []
            size = 0


def _addition(namespace: Namespace, now: datetime) -> _Addition:
    old: HistoryCursor | None = getattr(namespace, "history_cursor", None)
    # A sync that began before midnight can end after one that began later.
    day = max(day_of(now), old.day) if old else day_of(now)
    new = HistoryCursor(namespace_id=namespace.pk, revision=namespace.revision, day=day)
    if old and not (old.due and old.due <= now):
        new.due = old.due
        new.last_row = old.last_row
    return _Addition(new, (old.revision, old.day, old.due) if old else None)


def _add_points(cluster: Cluster, additions: dict[int, _Addition], now: datetime) -> None:
    last_row = min(addition.cursor.last_row for addition in additions.values())
    rows = Recommendation.objects.filter(namespace__in=list(additions), pk__gt=last_row)
    current = list(rows.values_list("pk", "namespace", "workload", "container", *_COLUMNS))
    last_points = _last_points(rows)
    for pk, namespace, key, container, *figures in yielding(current):
        addition = additions[namespace]
        addition.cursor.last_row = max(addition.cursor.last_row, pk)
        if last_point := last_points.get((key, container)):
            last_at, last_figures = last_point
            if not moved(last_figures, figures):
                continue
            if (due := last_at + MIN_GAP) > now:
                addition.cursor.due = min(due, addition.cursor.due or due)
                continue
        elif all(figures[index] is None for index in _TARGETS):
            continue
        values = dict(zip(FIGURES, figures, strict=True))
        addition.points.append(
            HistoryPoint(cluster_id=cluster.pk, workload_key=key, container=container, at=now, **values)
        )


def _last_points(rows: QuerySet[Recommendation]) -> dict[tuple[str, str], tuple[datetime, Figures]]:
    """Takes one probe of the index for each container, however long its history is."""
    series = HistoryPoint.objects.filter(workload_key=OuterRef("workload"), container=OuterRef("container"))
    newest = rows.annotate(point=Subquery(series.order_by("-at").values("pk")[:1])).values("point")
    points = HistoryPoint.objects.filter(pk__in=newest).values_list("workload_key", "container", "at", *FIGURES)
    return {(key, container): (at, figures) for key, container, at, *figures in points}


def _add_totals(cluster: Cluster, namespaces: Sequence[Namespace], additions: dict[int, _Addition]) -> None:
    days = {addition.cursor.day for addition in additions.values()}
    existing = DailyTotal.objects.filter(cluster=cluster, namespace__in=[row.name for row in namespaces], day__in=days)
    stored = set(existing.values_list("namespace", "day", *TOTALS))
    for row in namespaces:
        addition = additions[row.pk]
        totals = {name: getattr(row, name) for name in TOTALS}
        if (row.name, addition.cursor.day, *totals.values()) not in stored:
            addition.total = DailyTotal(cluster_id=cluster.pk, namespace=row.name, day=addition.cursor.day, **totals)


def _commit(additions: dict[int, _Addition]) -> None:
    with transaction.atomic():
        locked = Namespace.objects.select_for_update().filter(pk__in=list(additions)).order_by("pk")
        present = list(locked.values_list("pk", flat=True))
        # A separate query: in PostgreSQL, a join would return the cursors as they were before the lock was granted.
        positions = {
            cursor.pk: (cursor.revision, cursor.day, cursor.due)
            for cursor in HistoryCursor.objects.filter(pk__in=present)
        }
        valid = [additions[pk] for pk in present if positions.get(pk) == additions[pk].old_position]
        bulk.insert([point for addition in valid for point in addition.points])
        DailyTotal.objects.bulk_create(
            [addition.total for addition in valid if addition.total],
            update_conflicts=True,
            unique_fields=["cluster", "namespace", "day"],
            update_fields=TOTALS,
        )
        HistoryCursor.objects.bulk_create(
            [addition.cursor for addition in valid],
            update_conflicts=True,
            unique_fields=["namespace"],
            update_fields=["revision", "day", "due", "last_row"],
        )
