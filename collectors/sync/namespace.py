"""Syncing one namespace. This is the only place that writes VPAs, and it always does so from a read of its own."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache

from django.utils import timezone
from msgspec.structs import replace

from collectors import options
from collectors.cluster import kinds
from collectors.cluster.connect import gateway_to
from collectors.cluster.gateway import Gateway
from collectors.history.record import record
from collectors.jobs import queue
from collectors.models import Cluster, Job
from collectors.reading.lists import Progress
from collectors.reading.read import Reading
from collectors.reading.survey import Survey, standby_for
from collectors.sync import identity, presence, reconcile, store
from collectors.sync.cases import Context
from sizing.namespaces import NamespaceState
from sizing.vpas.plan import Change
from sizing.vpas.refusals import Refusals

log = logging.getLogger(__name__)
# Enough for a conflict, a refusal for each feature gate, and the write that holds.
MOST_ROUNDS = 8


def context_of(reading: Reading, survey: Survey, now: datetime | None = None) -> Context:
    installed = kinds.VPAS not in reading.absent
    return Context(options.current(), survey, now or reading.now, frozenset(reading.failed), vpa_installed=installed)


def read_namespace(cluster: Cluster, gateway: Gateway, name: str) -> tuple[NamespaceState | None, Context]:
    survey, team_label = cluster.survey, options.current().team_label
    reading = Reading(gateway, timezone.now(), namespace=name, known_kinds=survey.custom_kinds, team_label=team_label)
    if {*reading.custom_kinds.values()} - {*survey.custom_kinds} or {*reading.sync_kinds} - {*survey.sync_kinds}:
        queue.request(str(cluster.name), "cluster")
    survey = replace(survey, standby=survey.standby or standby_for(reading, options.current()))
    return next(reading.states(), None), context_of(reading, survey)


def sync_namespace(cluster: Cluster, name: str, *, retry: bool = False) -> None:
    """Reads again after writing, until nothing is left to write: a setting may have changed in between.

    With `retry`, writes that the cluster refused before are tried once more.
    """
    gateway = gateway_to(str(cluster.name))
    identity.confirm(cluster, gateway)
    stored = cluster.namespaces.filter(name=name).first()
    refusals = stored.refusals.lasting() if stored and not retry else Refusals()
    made: set[str] = set()
    rounds_left = MOST_ROUNDS
    while True:
        ticket = cluster.take_ticket()
        is_outdated = _outdating(cluster, name, ticket)
        state, context = read_namespace(cluster, gateway, name)
        if state is None:
            presence.forget(cluster, [name], ticket)
            return
        planned = context.plan(state, refusals)
        changes = refusals.open(planned.plan)
        if context.why_no_writes or not changes or not rounds_left:
            log_skipped(context, name, changes)
            store.store(cluster, [planned], context, ticket)
            record(cluster, context.now, [name])
            return
        refusals = reconcile.apply(gateway, name, changes, refusals, made, is_outdated)
        if is_outdated():
            # Whoever read later may have undone these writes, and rightly.
            made.clear()
        else:
            rounds_left -= 1


def _outdating(cluster: Cluster, name: str, ticket: int) -> Callable[[], bool]:
    """Gives a check of whether a later read has been stored, or the namespace's settings have changed, from now on."""
    later = cluster.namespaces.filter(name=name, ticket__gt=ticket)
    asked = Job.objects.filter(cluster=cluster.name, kind="namespace", key=name, priority=True)
    if waiting := asked.first():
        asked = asked.exclude(due=waiting.due)
    return lambda: later.exists() or asked.exists()


def log_skipped(context: Context, namespace: str, changes: Sequence[Change], progress: Progress | None = None) -> None:
    for change in changes if context.options.dry_run else ():
        line = f"{namespace}: would {reconcile.describe(change)}"
        _log_once(line)
        if progress:
            progress(line)


@lru_cache(maxsize=50_000)
def _log_once(line: str) -> None:
    log.info("dry run: %s", line)
