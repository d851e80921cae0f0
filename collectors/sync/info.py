"""Storing what holds for a cluster as a whole, and making sure before a write that nothing else manages it."""

from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from collectors import options
from collectors.kube.connect import gateway_to
from collectors.kube.reading.capacity import read_capacity_and_nodes
from collectors.kube.reading.cluster_info import read_cluster_info, with_standby_afresh
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.models import Cluster, ClusterCapacity
from collectors.models.encoded import encode
from collectors.sync import one_off
from sizing.ledger.pools import PoolNode
from sizing.values import digest

PROCESS_START = timezone.now()


class StoredInfo(NamedTuple):
    changed: bool
    nodes: dict[str, PoolNode]


def store_cluster_info(cluster: Cluster, snapshot: ClusterSnapshot, sequence: int, read_at: datetime) -> StoredInfo:
    """Afterwards `cluster` has the latest, which may be that of a later read."""
    gateway, before = gateway_to(str(cluster.name)), cluster.info_json
    capacity, nodes = read_capacity_and_nodes(gateway, snapshot)
    values = {"digest": digest(capacity), "capacity_json": encode(capacity)}
    is_new = not ClusterCapacity.objects.filter(cluster=cluster, digest=values["digest"]).exists()
    if is_new:
        ClusterCapacity.objects.update_or_create(values, cluster=cluster)
    cluster.info_json = encode(read_cluster_info(gateway, snapshot, options.current(), cluster.info))
    # Another process may have read the cluster since, and found that Goldilocks now runs there.
    unless_overtaken = Cluster.objects.filter(pk=cluster.pk, info_sequence__lte=sequence)
    columns = {"info_json": cluster.info_json, "info_sequence": sequence, "standby_checked_at": read_at}
    if not options.current().flags.one_off:
        columns["server_options_json"] = encode(one_off.to_record(options.current()))
    if not unless_overtaken.update(**columns):
        cluster.refresh_from_db(fields=["info_json"])
    return StoredInfo(is_new or cluster.info_json != before, nodes)


def check_standby(cluster: Cluster) -> None:
    """Goldilocks may have been started while Justright was down. This reads just enough to find that out."""
    checked = cluster.standby_checked_at
    if checked and checked >= PROCESS_START and not cluster.overdue:
        return
    now, unchanged = timezone.now(), Cluster.objects.filter(pk=cluster.pk, info_json=cluster.info_json)
    cluster.info_json = encode(with_standby_afresh(gateway_to(str(cluster.name)), cluster.info, options.current()))
    unchanged.update(info_json=cluster.info_json, standby_checked_at=now)
