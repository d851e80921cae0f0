"""Storing where each workload's manifest is, for its page. A proposal reads the cluster afresh instead."""

import logging
from contextlib import suppress

from collectors.gitops import surveying
from collectors.gitops.deployers.clusters import HubUnreadable
from collectors.gitops.deployers.following import SourceFinder
from collectors.gitops.repositories import shown
from collectors.gitops.values import GitLocation
from collectors.kube.gateway import ClusterError
from collectors.kube.reading.problems import Problem
from collectors.kube.reading.readers import owns_pods
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.models import Cluster, Workload, workload_key
from collectors.models.encoded import encode
from collectors.models.workloads import GitSource
from collectors.priority import yielding

log = logging.getLogger(__name__)
LONGEST_TEXT = 1000
_NONE = encode(None)


def store_sources(cluster: Cluster, snapshot: ClusterSnapshot) -> list[Problem]:
    """Writes only the rows that differ, and returns the hubs' problems. What can't be read again stays as it is."""
    rows = Workload.objects.filter(namespace__cluster=cluster)
    tracked = {
        workload_key(cluster, owner.namespace, owner.ref): owner
        for owner in snapshot.pod_owners
        if owner.claims or owner.sync_object
    }
    # A workload that is missing from a partial read may still be tracked.
    is_whole = not any(map(owns_pods, snapshot.failed))
    name = str(cluster.name)
    clusters = surveying.live_clusters()
    finder = SourceFinder(clusters)
    changed = []
    try:
        for key, stored in yielding(list(rows.values_list("key", "source_json"))):
            source = _NONE if is_whole else stored
            if owner := tracked.get(key):
                try:
                    source = encode(_stored(finder.find(name, owner.namespace, owner), name))
                except HubUnreadable:
                    continue
            if source != stored:
                changed.append(Workload(key=key, source_json=source))
    except ClusterError as error:
        log.warning("%s: The workloads' sources can't be read. %s", cluster.name, error)
    Workload.objects.bulk_update(changed, ["source_json"], batch_size=500)
    # Every proposal waits for a hub, even if no workload here names it.
    for hub in clusters.hubs:
        with suppress(HubUnreadable):
            clusters.lists_applications(hub)
    return [error.problem for error in clusters.unreadable_hubs.values()]


def _stored(source: GitLocation | str | None, cluster: str) -> GitSource | None:
    if isinstance(source, GitLocation):
        texts = (shown(source.url), source.path, source.revision, f"{source.kind} {source.namespace}/{source.name}")
        url, path, revision, deployer = (text[:LONGEST_TEXT] for text in texts)
        hub = None if source.cluster == cluster else source.cluster
        return GitSource(url=url, path=path, revision=revision or None, deployer=deployer, hub=hub)
    return GitSource(reason=source[:LONGEST_TEXT]) if source else None
