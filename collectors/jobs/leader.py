"""Choosing one controller for each cluster. The one that started last leads, and another takes over if it dies."""

import uuid
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from collectors.models import Cluster

LEASE = timedelta(seconds=10)
_PROCESS = uuid.uuid4().hex
_led: set[str] = set()


def renew(cluster: str, *, take_over: bool = False) -> bool:
    """Whether this process leads now."""
    now, row = timezone.now(), Cluster.objects.filter(name=cluster)
    free = row if take_over else row.filter(Q(leader=_PROCESS) | Q(leader_until=None) | Q(leader_until__lt=now))
    (_led.add if free.update(leader=_PROCESS, leader_until=now + LEASE) else _led.discard)(cluster)
    return leads(cluster)


def leads(cluster: str) -> bool:
    return cluster in _led


def has_leader(cluster: str) -> bool:
    return Cluster.objects.filter(name=cluster, leader_until__gte=timezone.now()).exists()


def resign() -> None:
    _led.clear()
    Cluster.objects.filter(leader=_PROCESS).update(leader_until=None, watched_until=None)
