"""The sync that comes round by itself: while watches report all other changes, it reads only the VPAs."""

from django.db.models import F
from django.utils import timezone

from collectors.models import Cluster
from collectors.models.clusters import FULL_EVERY
from collectors.sync import drift
from collectors.sync.cluster import noting_failure, sync_cluster


def sync_periodically(name: str) -> None:
    now = timezone.now()
    light = Cluster.objects.filter(name=name, watched_until__gt=now, syncs_since_full__lt=FULL_EVERY - 1)
    if cluster := light.first():
        with noting_failure(name):
            if drift.refresh(cluster):
                Cluster.objects.filter(pk=cluster.pk).update(last_sync=now, syncs_since_full=F("syncs_since_full") + 1)
                return
    sync_cluster(name)
