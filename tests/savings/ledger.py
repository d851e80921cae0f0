"""A small ledger, written row by row."""

from datetime import timedelta

from django.utils import timezone

from collectors.models import Account, Balance, Cluster, Resize, workload_key
from collectors.models.encoded import encode
from dashboard.ui.dates import days_ago
from sizing.ledger import resizes
from sizing.ledger.deltas import CAUSES
from sizing.quantities import GI
from sizing.values import RESOURCES, Resources
from sizing.workloads import Ref

_COLUMNS = [f"{resource}_{cause}" for cause in CAUSES for resource in RESOURCES]


def amounts(cores, gib):
    return Resources(round(cores * 1000), round(gib * GI))


def account(namespace, team, opening, *changes, available=(0, 0), held_back=None, cluster="test"):
    """Amounts are cores and GiB. A change is days ago, a cause and two amounts; give the oldest first."""
    defaults = {"status": "ok", "last_sync": timezone.now()}
    row = Account.objects.create(
        cluster=Cluster.objects.get_or_create(name=cluster, uid=cluster, defaults=defaults)[0],
        namespace=namespace,
        team=team,
        opened=days_ago(200),
        cpu_available=amounts(*available).cpu,
        memory_available=amounts(*available).memory,
        held_back_json=encode({code: amounts(*held) for code, held in (held_back or {}).items()}),
    )
    row.add("opening", amounts(*opening))
    for back, cause, *change in changes:
        before, moved = {column: getattr(row, column) for column in _COLUMNS}, amounts(*change)
        balance, _ = Balance.objects.get_or_create(account=row, day=days_ago(back), defaults=before)
        if cause in ("resizes", "reverts"):
            balance.cpu_saved = (balance.cpu_saved or 0) - moved.cpu
            balance.memory_saved = (balance.memory_saved or 0) - moved.memory
            balance.save()
        row.add(cause, moved)
    row.save()
    return row


def regression(owner, workload, back, message="A pod was OOM killed.", *, is_reverted=False):
    at, ref = timezone.now() - timedelta(days=back), Ref("apps", "Deployment", workload)
    details = resizes.Resize(
        "app",
        at,
        resizes.Size(amounts(1, 2)),
        resizes.Size(amounts(1, 1)),
        2,
        "regressed",
        evidence=(resizes.Evidence("oom_killed", at, message),),
        regressed_at=at,
        reverted_at=at if is_reverted else None,
        is_addressed=is_reverted,
    )
    return Resize.objects.create(
        cluster=owner.cluster,
        namespace=owner.namespace,
        workload_key=workload_key(owner.cluster, owner.namespace, ref),
        group="apps",
        kind="Deployment",
        slug="deployment",
        workload=workload,
        container="app",
        team=owner.team or None,
        at=at,
        outcome="regressed",
        regressed_at=at,
        needs_attention=details.needs_attention(timezone.now()),
        is_active=details.is_active(timezone.now()),
        details_json=encode(details),
    )
