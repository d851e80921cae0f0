"""The record of what changed about each workload, for the jobs that react to changes."""

from typing import Literal

from django.db import models

from collectors.models.clusters import Cluster
from collectors.models.encoded import Decoded
from sizing.values import NOTHING, Resources, Value

Aspect = Literal["added", "removed", "resized", "verdict", "findings"]


class ContainerSummary(Value, frozen=True):
    requests: Resources = NOTHING  # requests and limits are those of the template
    limits: Resources = NOTHING
    suggested: Resources = NOTHING
    verdict: str | None = None
    findings: tuple[str, ...] = ()


class WorkloadChange(models.Model):
    """A change is stored in the same transaction as the workload's new advice, and kept for a week."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    namespace = models.TextField()
    workload_key = models.TextField()
    at = models.DateTimeField()
    aspects_json = models.TextField()
    before_json = models.TextField()
    after_json = models.TextField()

    aspects = Decoded("aspects_json", list[Aspect])
    # Keyed by container name. Pod-level resources have the empty name.
    before = Decoded("before_json", dict[str, ContainerSummary])
    after = Decoded("after_json", dict[str, ContainerSummary])

    class Meta:
        indexes = [models.Index(fields=["cluster", "at"], name="changes_by_age")]
