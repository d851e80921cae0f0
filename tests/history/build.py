"""Stored rows as a sync leaves them, without a cluster."""

from datetime import UTC, datetime

from django.db.models import F

from collectors.models import Cluster, HistoryPoint, Namespace, Recommendation, Workload, workload_key
from collectors.models.encoded import encode
from sizing import workloads
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.effective import Effective

NOON = datetime(2030, 6, 12, 12, tzinfo=UTC)  # a Wednesday
FIGURES = {
    "cpu_request": 500,
    "cpu_limit": None,
    "cpu_target": 200,
    "cpu_lower": 100,
    "cpu_upper": 400,
    **{f"memory_{part}": 2**29 for part in ("request", "limit", "target", "lower", "upper")},
}


def cluster(name="test"):
    return Cluster.objects.get_or_create(name=name, uid=name)[0]


def fill(namespace="shop", names=("web",), containers=("app",), *, on="test", excluded=(), **figures):
    """Returns the first workload."""
    home = cluster(on)
    row = Namespace.objects.get_or_create(cluster=home, name=namespace)[0]
    made = []
    for name in names:
        ref = workloads.Ref("apps", "Deployment", name)
        snapshot = WorkloadSnapshot(workloads.Workload(ref, "apps/v1"), Effective(exclude_containers=excluded))
        own = {"group": ref.group, "kind": ref.kind, "slug": ref.slug, "name": name, "snapshot_json": encode(snapshot)}
        made.append(Workload(workload_key(home, namespace, ref), row.pk, managed_vpas=1, adoptable_vpas=0, **own))
    Workload.objects.bulk_create(made)
    common = {"namespace": row, "cluster": home, "namespace_name": namespace, "urgency": 0, "role": "main"}
    Recommendation.objects.bulk_create(
        Recommendation(workload=workload, container=container, **common | FIGURES | figures)
        for workload in made
        for container in containers
    )
    Namespace.objects.filter(pk=row.pk).update(revision=F("revision") + 1, containers=row.rows.count())
    return made[0]


def change(**figures):
    """In every row. A sync stores a row anew, rather than edit it."""
    Recommendation.objects.update(**figures)
    rows = list(Recommendation.objects.values())
    Recommendation.objects.all().delete()
    Recommendation.objects.bulk_create(Recommendation(**row | {"id": None}) for row in rows)
    Namespace.objects.update(revision=F("revision") + 1)


def point(workload, at, container="app", **figures):
    cluster_id = workload.namespace.cluster_id
    return HistoryPoint(
        cluster_id=cluster_id, workload_key=workload.key, container=container, at=at, **FIGURES | figures
    )


def points(*fields):
    return list(HistoryPoint.objects.order_by("at", "pk").values_list(*fields, flat=len(fields) == 1))
