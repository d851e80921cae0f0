"""Bringing the stored advice up to date from the VPAs alone, whose amounts drift while all else stays as it is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.utils import timezone

from collectors import options
from collectors.cluster import kinds
from collectors.cluster.connect import gateway_to
from collectors.history.record import record
from collectors.jobs import queue
from collectors.models import Cluster, Namespace, Workload
from collectors.reading.autoscalers import read_vpas
from collectors.reading.lists import Lister
from collectors.sync import identity, store
from collectors.sync.cases import Context, with_vpas
from collectors.sync.memory import recall
from sizing.advice.case import Case
from sizing.advice.quota_shares import with_quota_shares
from sizing.vpas.model import Vpa
from sizing.workloads import Ref


def refresh(cluster: Cluster, namespace: str | None = None) -> bool:
    """False if the VPAs can't be listed, which takes a full sync to explain."""
    gateway = gateway_to(str(cluster.name))
    identity.confirm(cluster, gateway)
    ticket, lister = cluster.take_ticket(), Lister(gateway, namespace)
    context = Context(options.current(), cluster.survey, timezone.now())
    vpas = read_vpas(lister)
    if kinds.VPAS in lister.failed or kinds.VPAS in lister.absent:
        return False
    rows = cluster.namespaces.filter(workloads__gt=0, **({"name": namespace} if namespace else {}))
    sizes = [(name, size) for name, size in rows.order_by("pk").values_list("name", "workloads") if vpas.get(name)]
    for batch in store.batches(sizes, size=lambda pair: pair[1]):
        names = [name for name, _ in batch]
        # It has read nothing but VPAs, so it must not keep an earlier, fuller read from being stored.
        while not store.commit(cluster, _prepare(cluster, names, vpas, context), ticket, claim=False):
            pass
    record(cluster, context.now, namespace)
    return True


def _prepare(
    cluster: Cluster, names: Sequence[str], vpas: Mapping[str, list[Vpa]], context: Context
) -> list[store.Update]:
    updates = {row.pk: store.Update(row) for row in Namespace.objects.filter(cluster=cluster, name__in=names)}
    memories = recall(cluster, names, {}, context)
    by_target: dict[tuple[str, Ref], list[Vpa]] = defaultdict(list)
    for name in names:
        for vpa in vpas[name]:
            by_target[name, vpa.target].append(vpa)
    outdated = set()
    stored: dict[int, list[tuple[Workload, Case]]] = defaultdict(list)
    for row in Workload.objects.filter(namespace__in=list(updates)):
        name, case = updates[row.namespace_id].namespace.name, row.case
        found = tuple(by_target[name, row.ref])
        if list(map(_shape, found)) == list(map(_shape, case.vpas)):
            case = with_vpas(case, found, context, memories[name], case)
        else:
            outdated.add(name)
        stored[row.namespace_id].append((row, case))
    for pk, pairs in stored.items():
        shared = with_quota_shares([case for _, case in pairs], updates[pk].namespace.quotas)
        for (row, _), case in zip(pairs, shared, strict=True):
            updates[pk].put(row.key, case, row.case_digest, context)
    for name in outdated:
        queue.request(str(cluster.name), "namespace", name)
    return list(updates.values())


def _shape(vpa: Vpa) -> object:
    return vpa.uid, vpa.spec, vpa.labels
