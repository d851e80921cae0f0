"""Surviving a clock that runs ahead for a while.

A leap forward looks just like a pause of Justright, so work goes on. Only what can't be undone waits: it asks `trusted`
or `is_steady`. When the clock comes back, `check` brings back the times that were stored meanwhile.
"""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.apps import apps
from django.db import models, transaction
from django.utils import timezone

from collectors.models import (
    ClockReading,
    Cluster,
    DailyTotal,
    Eviction,
    HistoryPoint,
    Job,
    Notification,
    OomKill,
    PrometheusStatus,
    Recipient,
    Usage,
    UsageHistory,
)
from collectors.models.history import HistoryCursor, Pruned

log = logging.getLogger(__name__)
SKEW = timedelta(minutes=2)  # by how much two machines' clocks may differ
LEAP = timedelta(hours=1)
STEADY_AFTER = timedelta(minutes=15)
TRUSTED_AFTER = timedelta(days=1)
_PRECISION = timedelta(seconds=30)
_LONGEST_CLAIM = timedelta(seconds=15)
# Their times come from a cluster or from Prometheus.
_OTHER_CLOCKS = (OomKill, Eviction, Usage, UsageHistory)
# Features that keep times outside DateTimeFields add a function here. It takes the first wrong time, and the right one.
REWINDS: list[Callable[[datetime, datetime], None]] = []


def trusted(now: datetime) -> datetime:
    """The time by which to delete or expire things for good. For a day after a leap, it is the time before the leap."""
    reading = note(now)
    if reading.leapt_from and reading.leapt_to and now - reading.leapt_to < TRUSTED_AFTER:
        return min(reading.leapt_from, now)
    return now


def is_steady(now: datetime) -> bool:
    """Whether a schedule may act on this time, as by sending a digest. It may not just after a leap."""
    reading = note(now)
    return reading.leapt_to is None or now - reading.leapt_to >= STEADY_AFTER


def steady(now: datetime) -> datetime:
    """The time by which to tell that something has lasted. Just after a leap, it is the time before the leap."""
    return now if is_steady(now) else trusted(now)


def note(now: datetime) -> ClockReading:
    """Records that a process has worked by this time."""
    reading, _ = ClockReading.objects.get_or_create(pk=1, defaults={"latest": now})
    if now - reading.latest < _PRECISION:
        return reading
    changes = {"latest": now}
    if now - reading.latest > LEAP:
        changes |= {"leapt_from": reading.latest, "leapt_to": now}
    ClockReading.objects.filter(pk=reading.pk, latest=reading.latest).update(**changes)
    reading.refresh_from_db()
    return reading


def check() -> bool:
    """Returns whether the clock has gone back, in which case the stored times have now followed it."""
    now = timezone.now()
    reading = note(now)
    if reading.latest <= now + SKEW:
        return False
    log.warning(
        "The clock has gone back from %s, or another of Justright's machines is ahead. Waiting work is done now.",
        f"{reading.latest:%Y-%m-%d %H:%M} UTC",
    )
    with transaction.atomic():
        _rewind_timers(now)
        if start := _start_of_wrong_times(reading, now):
            _rewind_records(start, now)
            reading.leapt_from = reading.leapt_to = None
        reading.latest = now
        reading.save()
    return True


def _start_of_wrong_times(reading: ClockReading, now: datetime) -> datetime | None:
    """None unless the clock has undone a recent leap. Otherwise it may be wrong now, and the records right."""
    if not (reading.leapt_from and reading.leapt_to):
        return None
    if not reading.leapt_from - SKEW <= now < reading.leapt_to or reading.latest - reading.leapt_to > TRUSTED_AFTER:
        return None
    # Something may have been stored just before the leap was noted.
    return max(reading.leapt_to - LEAP, now + SKEW)


def _rewind_timers(now: datetime) -> None:
    """Whichever clock is right, this does no more than start some work early."""
    Job.objects.filter(due__gt=now).update(due=now)
    Job.objects.filter(sent__gt=now).update(sent=now)
    # Whoever holds a claim gets the time to renew it, or to finish.
    claim_end = now + _LONGEST_CLAIM
    Job.objects.filter(leased_until__gt=claim_end).update(leased_until=claim_end)
    Cluster.objects.filter(leader_until__gt=claim_end).update(leader_until=claim_end)
    Recipient.objects.filter(busy_until__gt=claim_end).update(busy_until=claim_end)
    Recipient.objects.filter(since__gt=now).update(since=now)
    # Advice that was worked out by the wrong time lacks its recent OOM kills, so everything is due again.
    Cluster.objects.filter(last_sync__gt=now).update(last_sync=now)
    Cluster.objects.update(last_deep_sync=None, watched_until=None, standby_checked_at=None, observed_at=None)
    PrometheusStatus.objects.update(read_at=None)
    Pruned.objects.filter(day__gt=now.date()).delete()


def _rewind_records(start: datetime, now: datetime) -> None:
    """Dates what has been stored since `start` to now."""
    for rewind in REWINDS:
        rewind(start, now)
    # Without its cursor, a namespace's history is recorded afresh from the present rows.
    HistoryCursor.objects.all().delete()
    HistoryPoint.objects.filter(at__gte=start).delete()
    DailyTotal.objects.filter(day__gte=start.date(), day__gt=now.date()).delete()
    # The digest for a day that has not come yet would keep the real one from being sent.
    Notification.objects.filter(key__startswith="digest/", key__gt=f"digest/{now.date()}").delete()
    for model in apps.get_models():
        if model not in (ClockReading, *_OTHER_CLOCKS):
            for name in _own_times(model):
                model._default_manager.filter(**{f"{name}__gte": start}).update(**{name: now})


def _own_times(model: type[models.Model]) -> list[str]:
    """All but the expiry dates of tokens and sessions, which lie ahead on purpose."""
    times = (field.name for field in model._meta.fields if isinstance(field, models.DateTimeField))
    return [name for name in times if not name.startswith("expire")]
