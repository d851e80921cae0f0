"""Working out the node pools from a read of the whole cluster and the stored advice, and storing them."""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import Q

from collectors.kube import kinds
from collectors.kube.reading.placed_pods import placed_pods
from collectors.kube.reading.readers import owns_pods
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.models import Cluster, ClusterCapacity, Recommendation
from collectors.models.encoded import encode
from sizing.ledger.pools import PoolNode, Pools, pools_of
from sizing.values import listed
from sizing.workloads import Ref


def store_pools(cluster: Cluster, snapshot: ClusterSnapshot, nodes: Mapping[str, PoolNode], sequence: int) -> None:
    """Changes no row if they are the same as before, or if a later read of the cluster has been stored."""
    pools_json = encode(_pools(cluster, snapshot, nodes))
    row = ClusterCapacity.objects.filter(cluster=cluster, cluster__info_sequence__lte=sequence)
    row.exclude(pools_json=pools_json).update(pools_json=pools_json)


def _pools(cluster: Cluster, snapshot: ClusterSnapshot, nodes: Mapping[str, PoolNode]) -> Pools:
    if unread := [kind.plural for kind in (kinds.NODES, kinds.PODS) if kind in snapshot.failed]:
        return Pools(
            reason=f"Justright could not list the {listed(unread)} of the whole cluster, so it can't tell how full "
            "the pools are. Grant it that permission."
        )
    if not nodes:
        return Pools(reason="The cluster has no nodes, or only virtual ones.")
    pools = pools_of(nodes, placed_pods(snapshot, _savings(cluster)))
    if unread := sorted(kind.plural for kind in snapshot.failed if owns_pods(kind) and kind not in kinds.OPTIONAL):
        return Pools(pools, f"Justright could not list {listed(unread)}, so patches for their pods are not counted.")
    return Pools(pools, None)


def _savings(cluster: Cluster) -> dict[str, dict[Ref, dict[str, tuple[float, float]]]]:
    changes = Q(cpu_safe_saving__gt=0) | Q(cpu_safe_saving__lt=0)
    changes |= Q(memory_safe_saving__gt=0) | Q(memory_safe_saving__lt=0)
    rows = Recommendation.objects.filter(changes, cluster=cluster, replicas__gt=0).values_list(
        *("namespace_name", "group", "kind", "workload_name", "container"),
        *("replicas", "cpu_safe_saving", "memory_safe_saving"),
    )
    savings: dict[str, dict[Ref, dict[str, tuple[float, float]]]] = defaultdict(lambda: defaultdict(dict))
    for namespace, group, kind, name, container, replicas, cpu, memory in rows:
        savings[namespace][Ref(group, kind, name)][container] = (cpu or 0) / replicas, (memory or 0) / replicas
    return savings
