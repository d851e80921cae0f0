"""Storing where each workload's manifest is, for its page. A proposal reads the cluster afresh instead."""

import logging

from collectors import options
from collectors.gitops.deployers.following import SourceFinder
from collectors.gitops.repositories import shown
from collectors.gitops.values import GitLocation
from collectors.kube.connect import gateway_to
from collectors.kube.gateway import ClusterError
from collectors.kube.reading.readers import owns_pods
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.models import Cluster, Workload, workload_key
from collectors.models.encoded import encode
from collectors.models.workloads import GitSource
from collectors.priority import yielding

log = logging.getLogger(__name__)
LONGEST_TEXT = 1000
_NONE = encode(None)


def store_sources(cluster: Cluster, snapshot: ClusterSnapshot) -> None:
    """Writes only the rows that differ. If the cluster fails to answer, what is stored stays."""
    rows = Workload.objects.filter(namespace__cluster=cluster)
    tracked = {
        workload_key(cluster, owner.namespace, owner.ref): owner
        for owner in snapshot.pod_owners
        if owner.claims or owner.sync_object
    }
    # A workload that is missing from a partial read may still be tracked.
    is_whole = not any(map(owns_pods, snapshot.failed))
    finder, changed = SourceFinder(gateway_to(str(cluster.name)), options.current().deployer_namespaces), []
    try:
        for key, stored in yielding(list(rows.values_list("key", "source_json"))):
            owner = tracked.get(key)
            found = encode(_stored(finder.find(owner.namespace, owner))) if owner else _NONE if is_whole else stored
            if found != stored:
                changed.append(Workload(key=key, source_json=found))
    except ClusterError as error:
        log.warning("%s: The workloads' sources can't be read. %s", cluster.name, error)
    Workload.objects.bulk_update(changed, ["source_json"], batch_size=500)


def _stored(found: GitLocation | str | None) -> GitSource | None:
    if isinstance(found, GitLocation):
        texts = (shown(found.url), found.path, found.revision, f"{found.kind} {found.namespace}/{found.name}")
        url, path, revision, deployer = (text[:LONGEST_TEXT] for text in texts)
        return GitSource(url, path, revision or None, deployer)
    return GitSource(reason=found[:LONGEST_TEXT]) if found else None
