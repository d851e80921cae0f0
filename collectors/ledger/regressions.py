"""The regressions that need attention, and dismissing one. That writes nothing to a cluster."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from msgspec.structs import replace

from collectors.actors import Actor
from collectors.errors import Conflicting, Gone, NotAllowed
from collectors.jobs import queue
from collectors.models import Activity, Namespace, Resize
from collectors.models.encoded import encode
from sizing.ledger.resizes import REGRESSION_WINDOW


def needing_attention(rows: QuerySet[Resize]) -> QuerySet[Resize]:
    return rows.filter(needs_attention=True, regressed_at__gt=timezone.now() - REGRESSION_WINDOW)


def dismiss(resize: Resize, actor: Actor) -> Resize:
    """Ends the hold `regressed`, and returns the row as it is then. A repeat changes nothing. Raises ActionError."""
    entry = _activity(resize, actor)
    try:
        actor.check_may_edit()
    except NotAllowed as refusal:
        entry.outcome = Activity.Outcome.REFUSED
        entry.reason = str(refusal)
        entry.save()
        raise
    namespace = Namespace.objects.filter(cluster=resize.cluster_id, name=resize.namespace)
    with transaction.atomic():
        # A sync writes the ledger under this lock, and starts again if it finds the revision changed.
        exists = bool(namespace.select_for_update().values_list("pk"))
        row = Resize.objects.select_for_update().filter(pk=resize.pk).first()
        now = timezone.now()
        if row is None:
            raise Gone("This resize is no longer in the ledger.")
        details = row.details
        if details.dismissed_at:
            return row
        if not details.regressed_at:
            raise Conflicting("This resize has not regressed, so there is nothing to dismiss.")
        if not details.is_recent_regression(now):
            raise Conflicting(f"This regression is over {REGRESSION_WINDOW.days} days old, and holds nothing back.")
        row.set_details(replace(details, dismissed_at=now, dismissed_by=actor.name), now)
        row.save()
        entry.save()
        if exists:
            namespace.update(revision=F("revision") + 1)
            queue.request(str(resize.cluster.name), "refresh", resize.namespace, priority=True)
    return row


def _activity(resize: Resize, actor: Actor) -> Activity:
    regression = {"resize": resize.pk, "container": resize.container}
    return Activity(
        user=actor.name,
        cluster=resize.cluster,
        namespace=resize.namespace,
        slug=resize.slug,
        workload=resize.workload,
        before_json=encode({"regression": regression | {"dismissed": False}}),
        after_json=encode({"regression": regression | {"dismissed": True}}),
        outcome=Activity.Outcome.APPLIED,
        seen=True,
    )
