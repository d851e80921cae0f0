"""Storing what a read found: in bulk, only what has changed, and never over the result of a later read.

Advice is worked out before the transaction opens, so that SQLite's one writer is soon free again. If a namespace's
revision shows that someone else stored it meanwhile, its batch is worked out again.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from collectors.advice.snapshots import PlannedNamespace, SyncContext
from collectors.jobs import queue
from collectors.ledger import accounts, recording
from collectors.models import Cluster, Eviction, Namespace, OomKill, Recommendation, Workload, bulk
from collectors.store import activity, changes, presence, totals
from collectors.store.updates import OWN_FIELDS, Read, Update, prepare

BATCH = 400  # workloads in one transaction, unless one namespace has more
_SNAPSHOT_FIELDS = (
    *("managed_vpas", "adoptable_vpas", "snapshot_json", "snapshot_digest"),
    *("recommenders", "uses_built_in", "uses_prometheus", "read_sequence", "position_json"),
)


def store(cluster: Cluster, found: Iterable[PlannedNamespace], context: SyncContext, sequence: int) -> None:
    """Stores a read of the cluster itself."""
    read = Read(sequence)
    for batch in _batches(found):
        names = [planned.state.name for planned in batch]
        while not commit(
            cluster, prepare(cluster, batch, presence.rows_for(cluster, names, sequence), context, read), read
        ):
            pass


def store_from_cache(
    cluster: Cluster, found: Iterable[PlannedNamespace], context: SyncContext, sequence: int, *, listed_at: datetime
) -> set[str]:
    """Returns the namespaces that it left out, which need a fresh read.

    The cache may lag behind what such a read has stored, and would then record a change that nobody made. So it is not
    trusted with a change of settings, nor with a workload's second resize, addition or removal since `listed_at`.
    """
    read, left_out = Read(sequence, from_cache=True), set[str]()
    for batch in _batches(found):
        rows = cluster.namespaces.filter(name__in=[planned.state.name for planned in batch])
        while True:
            updates = prepare(cluster, batch, {row.name: row for row in rows.all()}, context, read)
            doubted = {update.namespace.name for update in updates if update.setting_changes}
            doubted |= changes.repeating([change for update in updates for change in update.changes], listed_at)
            if commit(cluster, [update for update in updates if update.namespace.name not in doubted], read):
                break
        left_out |= doubted
    return left_out


def commit(cluster: Cluster, updates: Sequence[Update], read: Read) -> bool:
    """False, with nothing written, if one of the namespaces changed after its update was worked out."""
    with transaction.atomic():
        locked = Namespace.objects.select_for_update().filter(pk__in=[u.namespace.pk for u in updates]).order_by("pk")
        present = {
            row.pk: row for row in locked.values_list("pk", "revision", "read_sequence", "cache_sequence", named=True)
        }
        updates = [
            u for u in updates if u.namespace.pk in present and present[u.namespace.pk].read_sequence <= read.sequence
        ]
        if any(present[update.namespace.pk].revision != update.namespace.revision for update in updates):
            return False
        _write(cluster, updates, read.sequence)
        stored = Namespace.objects.filter(pk__in=[update.namespace.pk for update in updates])
        stored.update(**{"cache_sequence" if read.from_cache else "read_sequence": read.sequence})
        for namespace in (update.namespace for update in updates):
            if present[namespace.pk].cache_sequence > read.sequence:
                # This read and a later one from the cache each have a part of the truth.
                queue.request(str(cluster.name), "refresh", namespace.name)
    return True


def _write(cluster: Cluster, updates: Sequence[Update], sequence: int) -> None:
    workloads = [vars(row) | {"read_sequence": sequence} for update in updates for row in update.workloads]
    gone = [key for update in updates for key in update.gone]
    Recommendation.objects.filter(workload__in=[*gone, *(workload["key"] for workload in workloads)]).delete()
    Workload.objects.filter(key__in=gone).delete()
    bulk.insert_values(Workload, workloads, key=["key"], update=_SNAPSHOT_FIELDS)
    bulk.insert_values(Recommendation, [row for update in updates for row in update.recommendations])
    bulk.insert([change for update in updates for change in update.changes])
    OomKill.objects.bulk_create([kill for update in updates for kill in update.kills], ignore_conflicts=True)
    Eviction.objects.bulk_create([one for update in updates for one in update.evictions], ignore_conflicts=True)
    activity.seen(
        cluster, [setting_change for update in updates for setting_change in update.setting_changes], sequence
    )
    for update in updates:
        activity.note_refusals(update.namespace, update.snapshots.values())
    recording.write_resizes(cluster, [update.ledger for update in updates])
    updates = [update for update in updates if update.changed or update.workloads or update.gone or update.ledger]
    if changed := [update.namespace for update in updates]:
        deltas = {update.namespace.name: update.ledger.deltas for update in updates}
        accounts.book(cluster, deltas, totals.recount(changed), timezone.now().date())
        for namespace in changed:
            namespace.revision += 1
        fields = [*OWN_FIELDS, *totals.FIELDS, "held_back_json", "revision"]
        Namespace.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=fields)


def _batches(namespaces: Iterable[PlannedNamespace]) -> Iterator[list[PlannedNamespace]]:
    batch: list[PlannedNamespace] = []
    filled = 0
    for planned in namespaces:
        batch.append(planned)
        filled += len(planned.state.workloads) + 1
        if filled >= BATCH:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch
