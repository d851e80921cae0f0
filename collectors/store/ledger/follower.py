"""Giving the ledger's rules what the database knows of a batch of workloads."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from collectors.advice.snapshots import StoredState, SyncContext
from collectors.advice.stored_state import active_resizes
from collectors.models import Cluster, Namespace, Resize, Workload
from collectors.store.ledger.entries import Entries, position_in
from collectors.store.ledger.rows import fill, new_row
from sizing.advice.snapshot import OOM_WINDOW, WorkloadSnapshot
from sizing.outcomes import following
from sizing.outcomes.observation import Clock, Observation
from sizing.outcomes.positions import Position, sizes_of
from sizing.vpas.namespaces import NamespaceState
from sizing.workloads import Kill, Ref


class Follower:
    def __init__(
        self, cluster: Cluster, names: Sequence[str], positions: Mapping[str, str], context: SyncContext
    ) -> None:
        """`positions` has the stored position of each stored workload, by key."""
        self._positions, self._active = positions, active_resizes(cluster, names)
        self._clock = Clock(
            context.now, cluster.last_sync, cluster.observed(context.now), context.options.watch_seconds
        )
        older = Workload.objects.filter(key__in=[key for key, position in positions.items() if not position])
        self._from_before_ledger = {row.key: row.snapshot for row in older.only("snapshot_json")}

    def follow(
        self,
        entries: Entries,
        namespace: Namespace,
        key: str,
        snapshot: WorkloadSnapshot,
        state: NamespaceState,
        stored: StoredState,
    ) -> following.Followed:
        """Adds to `entries` what has happened to the workload."""
        workload, now = snapshot.workload, self._clock.now
        kills = self._recent(workload.ref, state.kills, stored.kills) if snapshot.kills else ()
        evictions = self._recent(workload.ref, state.evictions, stored.evictions) if snapshot.evictions else ()
        seen = Observation(snapshot, state, self._clock, kills, evictions)
        old = self._old_position(entries, key, seen)
        active = self._concerned(key, seen, old)
        # What a cluster's first sync finds was there all along.
        is_new = bool(namespace.revision or self._clock.last_seen)
        followed = following.follow(seen, old, [row.details for row in active], is_new=is_new)
        after, added = followed.resizes[: len(active)], followed.resizes[len(active) :]
        entries.changed += [row for row, details in zip(active, after, strict=True) if fill(row, details, now)]
        entries.added += [new_row(namespace, key, workload.ref, workload.team, details, now) for details in added]
        entries.flows += followed.flows
        entries.has_regression |= any(resize.regressed_at == now for resize in followed.resizes)
        return followed

    def remove(self, entries: Entries, key: str) -> None:
        entries.remove(self._positions[key], self._active.get(key, ()), self._clock.now)

    def _concerned(self, key: str, seen: Observation, old: Position | None) -> list[Resize]:
        """A new resize may revert the container's last one, however long ago that has held."""
        rows = {row.pk: row for row in self._active.get(key, ())}
        for name, size in sizes_of(seen.workload).items():
            if old and old.sizes.get(name, size) != size:
                last = Resize.objects.filter(workload_key=key, container=name).order_by("-pk")[:1]
                rows = {row.pk: row for row in last} | rows
        return [rows[pk] for pk in sorted(rows)]

    def _old_position(self, entries: Entries, key: str, seen: Observation) -> Position | None:
        """After an upgrade, the ledger opens with what the earlier version stored last."""
        if (stored := self._from_before_ledger.get(key)) is None:
            return position_in(self._positions.get(key, ""))
        stored = replace(stored, workload=replace(stored.workload, team=seen.workload.team))
        last_seen = Observation(stored, NamespaceState(seen.namespace.name), self._clock)
        opened = following.follow(last_seen, None, (), is_new=False)
        entries.flows += opened.flows
        return opened.position

    def _recent(self, ref: Ref, *sources: Mapping[Ref, Sequence[Kill]] | Mapping[Ref, set[Kill]]) -> list[Kill]:
        kills = {kill for source in sources for kill in source.get(ref, ()) if self._clock.now - kill.at < OOM_WINDOW}
        return sorted(kills, key=lambda kill: (kill.at, kill.pod, kill.container))
