"""The job that works on one proposal, and the one that finds what is due in a cluster."""

from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from collectors import options
from collectors.gitops.proposing import intents, requests, rollouts, upkeep
from collectors.jobs import queue
from collectors.jobs.registry import Group, JobKind, Run, register
from collectors.ledger.maintenance import LEDGER_KEPT
from collectors.models import Cluster, Namespace, Proposal
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST
from sizing.patches.selection import ALL

CHECKS_AN_INTERVAL = 10  # a token may make 5,000 requests to GitHub an hour
PERIODS = {"daily": timedelta(days=1), "weekly": timedelta(weeks=1)}
UNPUSHED_KEPT = timedelta(weeks=2)


def schedule() -> None:
    configured = options.current()
    for source in configured.sources if configured.repositories.git else ():
        queue.ensure(source.name, "proposals", delay=configured.sync_interval)


def _sweep(run: Run) -> None:
    cluster, now = Cluster.objects.filter(name=run.cluster).first(), timezone.now()
    if cluster is None:
        return
    rows = Proposal.objects.filter(cluster=cluster)
    waiting = rows.filter(state=Proposal.State.QUEUED, updated_at__lt=now - timedelta(minutes=1))
    for pk in waiting.values_list("pk", flat=True):
        # Its job is missing only if the process that took the request died at once.
        queue.ensure(run.cluster, "proposal", str(pk), delay=0)
    pulls = rows.filter(HAS_OPEN_PULL_REQUEST, state=Proposal.State.OPEN).order_by("checked_at")
    for pk in pulls.values_list("pk", flat=True)[: None if run.priority else CHECKS_AN_INTERVAL]:
        queue.request(run.cluster, "proposal", str(pk), priority=run.priority)
    for proposal in rows.filter(is_followed=True).select_related("cluster").defer("diff"):
        rollouts.follow(proposal, now)
    unpushed = Q(number=None, updated_at__lt=now - UNPUSHED_KEPT) & ~Q(state=Proposal.State.QUEUED)
    rows.filter(unpushed | Q(ended_at__lt=now - LEDGER_KEPT)).delete()
    if cluster.has_info and not cluster.stale:
        for namespace in cluster.namespaces.filter(effective_json__contains='"propose"', terminating=False):
            _propose_if_due(namespace, now)


def _propose_if_due(namespace: Namespace, now: datetime) -> None:
    if (period := PERIODS.get(namespace.effective.propose)) is None:
        return
    recent = Proposal.objects.filter(cluster=namespace.cluster, namespace=namespace.name, scheduled_at__gt=now - period)
    # A failure is tried again the next day, and a namespace without advice loses no turn.
    last = recent.order_by("-scheduled_at").values_list("scheduled_at", flat=True).first()
    if last and not (now - last > PERIODS["daily"] and recent.filter(state=Proposal.State.FAILED).exists()):
        return
    changing = Q(pk__in=[])
    for resource in ("cpu", "memory"):
        differs = Q(**{f"{resource}_request": None}) | ~Q(**{f"{resource}_suggested": F(f"{resource}_request")})
        changing |= Q(**{f"{resource}_suggested__isnull": False}) & differs
    if namespace.rows.filter(changing).exists():
        requests.request(namespace, requests.Asked(None, push=True), intents.of_selection(namespace, ALL))


register(
    JobKind("proposal", upkeep.work, Group("proposals", 1), priority_group=Group("people's proposals", 2)),
    JobKind("proposals", _sweep, Group("due proposals", 1)),
)
