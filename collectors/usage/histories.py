"""Keeping the stored histories current. A row is replaced whole, so a read may be repeated or cut short."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from collectors import options
from collectors.advice.stored_state import history_to_continue, origin_of
from collectors.kube.connect import gateway_to
from collectors.kube.reading.problems import Problem
from collectors.ledger.slowness import WatchingReader
from collectors.models import Cluster, OomKill, PrometheusStatus, UsageHistory, Workload, bulk
from collectors.models.encoded import encode
from collectors.options import Prometheus
from collectors.prometheus import discovery
from collectors.prometheus.client import PrometheusUnavailable, TooLarge
from collectors.prometheus.owners import list_pods
from collectors.prometheus.reader import no_samples
from collectors.prometheus.wanted import BATCH_SERIES, WantedHistory, batches
from collectors.store import identity
from collectors.usage.metrics import scopes_for
from sizing import workloads as values
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.builtin.workload import KEPT_DAYS
from sizing.workloads import Kill

log = logging.getLogger(__name__)


class UsageReader(Protocol):
    address: str

    def read(self, tracked: Sequence[WantedHistory], workloads: Mapping[str, Sequence[values.Workload]]) -> None: ...


# In-memory readers by cluster. The demo puts its own here.
IN_MEMORY: dict[str, Callable[[datetime], UsageReader]] = {}


def server_of(cluster: Cluster) -> Prometheus | None:
    return options.current().prometheus.get(str(cluster.name))


def problems(cluster: Cluster) -> list[Problem]:
    status = PrometheusStatus.objects.filter(cluster=cluster).first() if server_of(cluster) else None
    return status.problems if status else []


def is_due(cluster: Cluster) -> bool:
    return server_of(cluster) is not None and _wanted(cluster, everything=_is_all_due(cluster)).exists()


def forget_old(cluster: Cluster, now: datetime) -> None:
    UsageHistory.objects.filter(cluster=cluster, read_on__lt=now.date() - timedelta(days=KEPT_DAYS)).delete()


def refresh(cluster: Cluster, on_change: Callable[[Collection[str]], object], *, everything: bool = False) -> bool:
    """Reads what is due, and reports the namespaces whose advice it changes. Returns whether the problems changed.

    A failure of Prometheus is kept for `problems`. One of the cluster raises ClusterError.
    """
    if (server := server_of(cluster)) is None:
        return False
    now, everything = timezone.now(), everything or _is_all_due(cluster)
    status = PrometheusStatus.objects.filter(cluster=cluster).first() or PrometheusStatus(cluster=cluster)
    wanted: dict[str, set[str]] = defaultdict(set)
    for namespace, key in _wanted(cluster, everything=everything).values_list("namespace__name", "key"):
        wanted[namespace].add(key)
    if not wanted:
        return False
    before, found = status.problems, []
    try:
        reader = _reader(cluster, server, wanted, now)
        status.address = reader.address
        found = _read_all(cluster, reader, wanted, on_change, now)
        status.read_at = now if everything else status.read_at
        if everything and not found and _has_nothing(cluster):
            raise no_samples(reader.address, server)
    except PrometheusUnavailable as error:
        found, status.read_at = [error.problem], None
    if found or everything:
        status.problems_json = encode(found)
    status.save()
    if changed := status.problems != before:
        log.warning("%s: %s", cluster.name, f"{found[0].message} {found[0].fix}" if found else "Prometheus answers.")
        on_change(set(_wanted(cluster, everything=True).values_list("namespace__name", flat=True).distinct()))
    return changed


def _is_all_due(cluster: Cluster) -> bool:
    since = timezone.now() - timedelta(seconds=options.current().slow_interval)
    return not PrometheusStatus.objects.filter(cluster=cluster, read_at__gt=since).exists()


def _wanted(cluster: Cluster, *, everything: bool) -> QuerySet[Workload]:
    """Between two reads of everything, only workloads that have just opted in are read."""
    wanted = Workload.objects.filter(namespace__cluster=cluster, uses_prometheus=True)
    return wanted if everything else wanted.exclude(key__in=UsageHistory.objects.values("workload_key"))


def _has_nothing(cluster: Cluster) -> bool:
    """Whether there is no sample although pods run."""
    is_running = _wanted(cluster, everything=True).filter(rows__replicas__gt=0).exists()
    return is_running and not UsageHistory.objects.filter(cluster=cluster).exclude(last_sample=None).exists()


def _reader(cluster: Cluster, server: Prometheus, namespaces: Collection[str], now: datetime) -> UsageReader:
    if in_memory := IN_MEMORY.get(str(cluster.name)):
        return in_memory(now)
    gateway = gateway_to(str(cluster.name))
    identity.confirm(cluster, gateway)
    client = discovery.connect(server, gateway, now)
    return WatchingReader(cluster, client, server, list_pods(gateway, scopes_for(cluster, namespaces)), now)


def _read_all(
    cluster: Cluster,
    reader: UsageReader,
    wanted: Mapping[str, set[str]],
    on_change: Callable[[Collection[str]], object],
    now: datetime,
) -> list[Problem]:
    too_large = []
    # Pods are not counted without decoding each workload, so this assumes three containers for each.
    for names in batches({name: min(3 * len(keys), BATCH_SERIES) for name, keys in wanted.items()}):
        try:
            on_change(_read_batch(cluster, reader, {name: wanted[name] for name in names}, now))
        except TooLarge as error:
            too_large.append(error.problem)
    return too_large[:1]


def _read_batch(cluster: Cluster, reader: UsageReader, wanted: Mapping[str, set[str]], now: datetime) -> set[str]:
    server = options.current().prometheus[str(cluster.name)]
    origin = origin_of(server)
    stored = {row.pk: row for row in UsageHistory.objects.filter(cluster=cluster, namespace__in=list(wanted))}
    rows = Workload.objects.filter(namespace__cluster=cluster, namespace__name__in=list(wanted))
    workloads: dict[str, list[values.Workload]] = defaultdict(list)
    tracked: dict[str, WantedHistory] = {}
    for namespace, key, text in rows.values_list("namespace__name", "key", "snapshot_json"):
        snapshot = Workload(snapshot_json=text).snapshot
        workloads[namespace].append(snapshot.workload)
        if key in wanted[namespace]:
            tracked[key] = WantedHistory(namespace, snapshot, history_to_continue(stored.get(key), server))
    if not tracked:
        return set()
    reader.read(list(tracked.values()), workloads)

    known: dict[str, list[Kill]] = defaultdict(list)
    in_namespaces = OomKill.objects.filter(cluster=cluster, namespace__in=list(wanted))
    for key, *fields in in_namespaces.values_list("workload_key", *Kill.__struct_fields__):
        known[key].append(Kill(*fields))
    histories, new_kills, changed = [], [], set()
    for key, read in tracked.items():
        place = {"cluster_id": cluster.pk, "namespace": read.namespace, "workload_key": key}
        recorded, kills = read.outcome(known[key], options.current().oom_bump, now)
        new_kills += [OomKill(**place, **msgspec.structs.asdict(kill)) for kill in kills]
        row = UsageHistory(
            **place,
            origin=origin,
            read_on=now.date(),
            last_sample=recorded.last_sample,
            summary_json=encode(recorded.summary),
            state=msgspec.msgpack.encode(read.history),
        )
        histories.append(row)
        if kills or key not in stored or stored[key].summary_json != row.summary_json or _was_stale(read.snapshot):
            changed.add(read.namespace)
        if any(hold.code == "watching" for hold in read.snapshot.resize_holds):
            # The watch reads the history itself, and not its summary.
            changed.add(read.namespace)
    with transaction.atomic():
        OomKill.objects.bulk_create(new_kills, ignore_conflicts=True)
        bulk.insert(
            histories, key=["workload_key"], update=["origin", "read_on", "last_sample", "summary_json", "state"]
        )
    return changed


def _was_stale(snapshot: WorkloadSnapshot) -> bool:
    return bool(snapshot.prometheus and snapshot.prometheus.stale_since)
