"""The record of who changed which setting."""

from django.db import models
from django.utils import timezone

from collectors.models.clusters import Cluster
from collectors.models.encoded import Decoded
from sizing.values import Json


class Activity(models.Model):
    class Outcome(models.TextChoices):
        APPLIED = "applied"
        REFUSED = "refused"
        # The write was sent, but no response has come. The sync that sees the change confirms it.
        UNCONFIRMED = "unconfirmed"
        # The change was made directly in the cluster, with a value that can't be parsed.
        INVALID = "invalid"
        # The setting was written, but the cluster refused the VPA that it asks for.
        VPA_REFUSED = "vpa_refused", "Saved, not applied"

    at = models.DateTimeField(default=timezone.now, db_index=True)
    user = models.TextField(null=True)  # null for a change that was made in the cluster, and seen by a sync
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    namespace = models.TextField()
    slug = models.TextField(null=True)
    workload = models.TextField(null=True)
    before_json = models.TextField()
    after_json = models.TextField()
    outcome = models.TextField(choices=Outcome)
    reason = models.TextField(null=True)
    seen = models.BooleanField(default=False)  # by a sync; a repeat then counts as a new change
    # The last read that began before the action ended. Reads up to this one may still observe the change.
    read_sequence = models.BigIntegerField(default=0)

    before = Decoded("before_json", Json)
    after = Decoded("after_json", Json)

    class Meta:
        ordering = ["-at", "-pk"]
        indexes = [models.Index(fields=["cluster", "namespace"], name="activity_by_namespace")]
