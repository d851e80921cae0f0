"""The workloads that were lately added, resized or removed. A cache that lags behind would repeat such a change."""

from datetime import datetime

from django.db import models

from collectors.models.clusters import Cluster, Namespace


class WorkloadChange(models.Model):
    class Kind(models.TextChoices):
        ADDED = "added"
        RESIZED = "resized"
        REMOVED = "removed"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    namespace = models.TextField()
    workload_key = models.TextField()
    at = models.DateTimeField()
    kind = models.TextField(choices=Kind)

    class Meta:
        indexes = [models.Index(fields=["cluster", "at"], name="changes_by_age")]

    @classmethod
    def of(cls, namespace: Namespace, key: str, kind: Kind, at: datetime) -> "WorkloadChange":
        return cls(cluster_id=namespace.cluster_id, namespace=namespace.name, workload_key=key, kind=kind, at=at)
