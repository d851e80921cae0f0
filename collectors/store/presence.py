"""Adding and removing the rows of namespaces. Of two reads that disagree on one, the later decides."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from collectors.ledger import accounts, recording, tracker
from collectors.models import Cluster, Namespace, WorkloadChange, bulk
from collectors.models.clusters import Tombstone


def rows_for(cluster: Cluster, names: Sequence[str], read_sequence: int) -> dict[str, Namespace]:
    """Returns the rows by name, and adds the missing ones unless a later read found their namespace gone."""
    rows = {namespace.name: namespace for namespace in cluster.namespaces.filter(name__in=names)}
    missing = [name for name in names if name not in rows]
    if not missing:
        return rows
    with _locked(cluster):
        tombstones = cluster.tombstones.filter(name__in=missing, read_sequence__gt=read_sequence)
        gone = set(tombstones.values_list("name", flat=True))
        new = [
            Namespace(cluster=cluster, name=name, read_sequence=read_sequence) for name in missing if name not in gone
        ]
        Namespace.objects.bulk_create(new, ignore_conflicts=True)
    return {namespace.name: namespace for namespace in cluster.namespaces.filter(name__in=names)}


def forget(cluster: Cluster, names: Iterable[str], read_sequence: int) -> None:
    """Removes namespaces that a complete read did not find. Their history stays."""
    for name in names:
        with _locked(cluster):
            Tombstone.objects.bulk_create(
                [Tombstone(cluster=cluster, name=name, read_sequence=read_sequence)], ignore_conflicts=True
            )
            for namespace in cluster.namespaces.select_for_update().filter(name=name, read_sequence__lte=read_sequence):
                _record_removal(cluster, namespace)
                namespace.delete()


def _record_removal(cluster: Cluster, namespace: Namespace) -> None:
    now = timezone.now()
    positions = dict(namespace.workload_set.values_list("key", "position_json"))
    bulk.insert([WorkloadChange.of(namespace, key, WorkloadChange.Kind.REMOVED, now) for key in positions])
    update = recording.LedgerUpdate()
    tracker.record_removals(update, positions, now)
    recording.write_resizes(cluster, [update])
    accounts.book(cluster, {namespace.name: update.deltas}, {}, now.date())


@contextmanager
def _locked(cluster: Cluster) -> Iterator[None]:
    with transaction.atomic():
        # A stronger lock would deadlock with a transaction that holds a namespace, and adds a row of this cluster.
        Cluster.objects.select_for_update(no_key=True).only("pk").get(pk=cluster.pk)
        yield
