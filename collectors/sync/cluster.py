"""Syncing a whole cluster: one read of everything, then a sync of each namespace whose VPAs need a write."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import InterfaceError, OperationalError
from django.db.models import F
from django.db.models.functions import Greatest
from django.utils import timezone

from collectors import options
from collectors.cluster import kinds
from collectors.cluster.connect import gateway_to
from collectors.history.prune import prune
from collectors.history.record import record
from collectors.models import Cluster, ClusterCapacity
from collectors.models.clusters import FULL_EVERY, UNFINISHED
from collectors.models.encoded import encode
from collectors.reading import problems
from collectors.reading.capacity import read_capacity
from collectors.reading.lists import Progress
from collectors.reading.problems import Problem
from collectors.reading.read import Reading
from collectors.reading.survey import survey
from collectors.recommend import round as rounds
from collectors.sync import identity, presence, store
from collectors.sync.cases import Planned
from collectors.sync.namespace import context_of, log_skipped, sync_namespace
from collectors.usage import checkpoints
from sizing.nodes import Capacity
from sizing.values import digest
from sizing.vpas.refusals import Refusals

log = logging.getLogger(__name__)
_OUTCOME = ("status", "problems_json", "last_sync", "last_deep_sync", "sync_seconds")


def sync_cluster(name: str, *, deep: bool = False, write: bool = True, progress: Progress | None = None) -> Cluster:
    """A deep sync also refreshes what moves slowly; one comes due anyway. A failure is stored, then raised."""
    with noting_failure(name):
        return _sync(name, deep, write, progress or (lambda step: None))


@contextmanager
def noting_failure(name: str, unless: type[Exception] = OperationalError) -> Iterator[None]:
    """Shows any error as the cluster's problem. Only an outage of the database can't be stored in it."""
    try:
        yield
    except (unless, InterfaceError, OperationalError):
        raise
    except Exception as error:
        cluster, _ = Cluster.objects.get_or_create(name=name)
        problem = problems.of_error(error)
        if cluster.problems != [problem]:
            log.warning("%s %s", problem.message, problem.fix)
        Cluster.objects.filter(pk=cluster.pk).update(
            status=Cluster.Status.UNREACHABLE if problem.code == "unreachable" else Cluster.Status.DEGRADED,
            problems_json=encode([problem]),
            syncs_since_full=FULL_EVERY,
            sync_errors=F("sync_errors") + 1,
        )
        raise


def _sync(name: str, deep: bool, write: bool, progress: Progress) -> Cluster:
    started, now, configured = time.monotonic(), timezone.now(), options.current()
    gateway = gateway_to(name)
    cluster = identity.identify(name, gateway)
    last = cluster.last_deep_sync
    deep = deep or last is None or now - last >= timedelta(seconds=configured.slow_interval)

    Cluster.objects.filter(pk=cluster.pk).update(syncs_since_full=UNFINISHED)
    ticket = cluster.take_ticket()
    reading = Reading(
        gateway, now, known_kinds=cluster.survey.custom_kinds, progress=progress, team_label=configured.team_label
    )
    _store_capacity(cluster, read_capacity(gateway, reading))
    # Another process may have read the cluster since, and found that Goldilocks now runs there.
    unless_overtaken = Cluster.objects.filter(pk=cluster.pk, survey_ticket__lte=ticket)
    cluster.survey_json = encode(survey(gateway, reading, configured, cluster.survey))
    if not unless_overtaken.update(survey_json=cluster.survey_json, survey_ticket=ticket):
        cluster.refresh_from_db(fields=["survey_json"])
    found = cluster.survey
    noticed = problems.of_cluster(gateway, reading, found)
    if deep and kinds.VPAS not in reading.absent:
        noticed += checkpoints.refresh(cluster, gateway)
    else:
        noticed += [problem for problem in cluster.problems if kinds.CHECKPOINTS.resource in problem.message]
    context = context_of(reading, found)

    refused = {
        row.name: row.refusals for row in cluster.namespaces.exclude(refusals_json="{}").only("name", "refusals_json")
    }
    to_write: list[str] = []

    def planned_namespaces() -> Iterator[Planned]:
        for state in reading.states():
            refusals = Refusals() if configured.dry_run else refused.get(state.name, Refusals())
            planned = context.plan(state, refusals)
            log_skipped(context, state.name, planned.plan.changes, progress)
            if write and not context.why_no_writes and (refusals.lasting().open(planned.plan) or (deep and refusals)):
                to_write.append(state.name)
            yield planned

    store.store(cluster, planned_namespaces(), context, ticket)
    listed = {meta.name for meta in reading.namespaces}
    presence.forget(cluster, set(cluster.namespaces.values_list("name", flat=True)) - listed, ticket)
    for count, namespace in enumerate(to_write, 1):
        progress(f"writing the VPAs of {namespace} ({count} of {len(to_write)})")
        cluster.refresh_from_db(fields=["survey_json"])
        sync_namespace(cluster, namespace, retry=deep)

    record(cluster, now)
    if deep:
        prune(cluster, now)
        rounds.forget_old(cluster, now)

    no_metrics = {problem.code for problem in noticed} & {"metrics_unavailable"}
    noticed += [problem for problem in rounds.problems(cluster) if problem.code not in no_metrics]
    if any(problem.code == "unreachable" for problem in noticed):
        Cluster.objects.filter(pk=cluster.pk).update(syncs_since_full=FULL_EVERY)
    _finish(cluster, [*noticed, *_denied_writes(cluster)])
    cluster.last_sync, cluster.sync_seconds = now, time.monotonic() - started
    cluster.last_deep_sync = now if deep else cluster.last_deep_sync
    outcome = {field: getattr(cluster, field) for field in _OUTCOME}
    unless_overtaken.update(**outcome, syncs_since_full=Greatest("syncs_since_full", 0))
    return cluster


def _store_capacity(cluster: Cluster, capacity: Capacity) -> None:
    values = {"digest": digest(capacity), "capacity_json": encode(capacity)}
    if not ClusterCapacity.objects.filter(cluster=cluster, digest=values["digest"]).exists():
        ClusterCapacity.objects.update_or_create(values, cluster=cluster)


def _finish(cluster: Cluster, found: list[Problem]) -> None:
    known = cluster.problems
    for problem in found:
        if problem not in known:
            log.warning("%s: %s %s", cluster.name, problem.message, problem.fix)
    cluster.problems_json = encode(found)
    cluster.status = Cluster.Status.DEGRADED if any(problem.hinders_sync for problem in found) else Cluster.Status.OK


def _denied_writes(cluster: Cluster) -> list[Problem]:
    rows = cluster.namespaces.exclude(refusals_json="{}").only("refusals_json")
    reasons = {found.reason for row in rows for found in row.refusals.rejected.values() if found.cause == "permission"}
    return [
        Problem("forbidden", f"{reason}.", "Grant that permission, or run with --read-only.")
        for reason in sorted(reasons)
    ]
