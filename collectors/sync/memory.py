"""Loading what the database knows of some namespaces, beyond what a read of the cluster shows."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from collectors.models import Cluster, OomKill, Round, Usage, Workload
from collectors.sync.cases import Context, Memory, Sampled
from sizing.advice.case import OOM_WINDOW, confidence_of
from sizing.builtin.status import STALE_AFTER
from sizing.workloads import Kill, Ref


def recall(cluster: Cluster, names: Sequence[str], refs: Mapping[str, Ref], context: Context) -> dict[str, Memory]:
    """By namespace. `refs` holds the workloads of interest, by key."""
    memories = {name: Memory() for name in names}
    kills = OomKill.objects.filter(cluster=cluster, namespace__in=names, at__gt=context.now - OOM_WINDOW)
    for namespace, key, *kill in kills.values_list(
        "namespace", "workload_key", "container", "pod", "at", "request", "limit"
    ):
        if key in refs:
            memories[namespace].kills.setdefault(refs[key], set()).add(Kill(*kill))  # type: ignore[arg-type]
    usage = Usage.objects.filter(cluster=cluster, namespace__in=names)
    latest: dict[tuple[str, str], datetime] = {}
    for namespace, vpa, built_in, container, days, last in usage.values_list(
        "namespace", "vpa", "built_in", "container", "days", "last_sample"
    ):
        sampled = memories[namespace].sampled.setdefault((vpa, built_in), Sampled())
        sampled.confidence[container] = confidence_of(days)
        if built_in and last:
            latest[namespace, vpa] = max(last, latest.get((namespace, vpa), last))
    _mark_old(cluster, memories, latest, context.now)
    if context.failed:
        for row in Workload.objects.filter(namespace__cluster=cluster, namespace__name__in=names).select_related(
            "namespace"
        ):
            memories[row.namespace.name].cases[row.ref] = row.case
    return memories


def _mark_old(
    cluster: Cluster, memories: Mapping[str, Memory], latest: Mapping[tuple[str, str], datetime], now: datetime
) -> None:
    """A built-in recommender's advice is old while metrics can't be read, or if no container has a recent sample."""
    last_round = Round.objects.filter(cluster=cluster).first() if latest else None
    unmeasured = last_round.unmeasured if last_round else frozenset()
    for (namespace, vpa), last in latest.items():
        if namespace in unmeasured or now - last > STALE_AFTER:
            memories[namespace].sampled[vpa, True].stale_since = last.isoformat(timespec="minutes")
