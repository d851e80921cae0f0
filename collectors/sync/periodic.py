"""The sync that comes round by itself: while watches report all other changes, it reads only the VPAs."""

from django.db.models import F
from django.utils import timezone

from collectors.cluster.connect import gateway_to
from collectors.jobs import queue
from collectors.models import Cluster, Recommendation
from collectors.models.clusters import FULL_EVERY
from collectors.reading import problems
from collectors.sync import drift
from collectors.sync.cluster import noting_failure, sync_cluster
from sizing.builtin.profiles import PROFILES


def sync_periodically(name: str) -> None:
    now = timezone.now()
    light = Cluster.objects.filter(name=name, watched_until__gt=now, syncs_since_full__range=(0, FULL_EVERY - 2))
    if cluster := light.first():
        with noting_failure(name):
            if drift.refresh(cluster) and not _may_be_mended(cluster):
                Cluster.objects.filter(pk=cluster.pk).update(last_sync=now, syncs_since_full=F("syncs_since_full") + 1)
                _retry_failed_writes(cluster)
                return
    sync_cluster(name)


def _retry_failed_writes(cluster: Cluster) -> None:
    for namespace in cluster.namespaces.exclude(refusals_json="{}").only("name", "refusals_json"):
        if namespace.refusals.fault:
            queue.request(str(cluster.name), "namespace", namespace.name)


def _may_be_mended(cluster: Cluster) -> bool:
    """No watch sees these two faults end, and their notices should not outstay them by ten syncs."""
    codes = {problem.code for problem in cluster.problems}
    if "metrics_unavailable" in codes and not any(problems.of_metrics(gateway_to(str(cluster.name)))):
        return True
    unseen = "no_recommender" in codes and all(one.source != "deployment" for one in cluster.survey.recommenders)
    answered = Recommendation.objects.filter(cluster=cluster, state="ready").exclude(recommender__in=PROFILES)
    return unseen and answered.exists()
