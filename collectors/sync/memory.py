"""Loading what the database knows of some namespaces, beyond what a read of the cluster shows."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from collectors.models import Cluster, OomKill, Usage, Workload
from collectors.sync.cases import Context, Memory, Sampled
from sizing.advice.case import OOM_WINDOW, confidence_of
from sizing.workloads import Kill, Ref

STALE_AFTER = timedelta(minutes=15)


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
    for namespace, vpa, built_in, container, days, last in usage.values_list(
        "namespace", "vpa", "built_in", "container", "days", "last_sample"
    ):
        sampled = memories[namespace].sampled.setdefault((vpa, built_in), Sampled())
        sampled.confidence[container] = confidence_of(days)
        if built_in:
            _note_age(sampled, last, context.now)
    if context.failed:
        for row in Workload.objects.filter(namespace__cluster=cluster, namespace__name__in=names).select_related(
            "namespace"
        ):
            memories[row.namespace.name].cases[row.ref] = row.case
    return memories


def _note_age(sampled: Sampled, last_sample: datetime | None, now: datetime) -> None:
    """Advice is old only if none of the VPA's containers has a recent sample."""
    old = last_sample.isoformat(timespec="minutes") if last_sample and now - last_sample > STALE_AFTER else None
    first = len(sampled.confidence) == 1
    sampled.stale_since = old if first or old is None else sampled.stale_since and max(sampled.stale_since, old)
