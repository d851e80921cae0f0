"""Working out what a read changes in the database. Nothing here holds a lock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from django.db.models import Q
from msgspec.structs import asdict

from collectors.advice.snapshots import PlannedNamespace, StoredState, SyncContext, bare_snapshots, completed
from collectors.advice.stored_state import add_last_snapshots, load_stored_state
from collectors.ledger.recording import LedgerUpdate
from collectors.ledger.tracker import ResizeTracker, record_removals
from collectors.models import Cluster, Eviction, Namespace, OomKill, Workload, WorkloadChange, workload_key
from collectors.models.encoded import encode
from collectors.priority import yielding
from collectors.store import activity, changes, rows
from sizing.advice.snapshot import OOM_WINDOW, WorkloadSnapshot
from sizing.ledger.tracking import Tracked
from sizing.values import Json, digest
from sizing.vpas.namespaces import NamespaceState
from sizing.workloads import Ref

# When the rules change, all advice is worked out again. How it is written to files has no bearing on it.
_RULE_FILES = sorted(path for path in Path(str(files("sizing"))).rglob("*.py") if path.parent.name != "patches")
_RULES = digest([path.read_bytes() for path in (Path(rows.__file__), *_RULE_FILES)])
OWN_FIELDS = ("enabled", "terminating", "settings_metadata_json", "effective_json", "quotas_json", "refusals_json")


class Read(NamedTuple):
    sequence: int
    from_cache: bool = False


@dataclass
class Update:
    """What is to be written for one namespace."""

    namespace: Namespace
    workloads: list[Workload] = field(default_factory=list)
    recommendations: list[Json] = field(default_factory=list)
    snapshots: dict[str, WorkloadSnapshot] = field(default_factory=dict)  # those of `workloads`, by key
    gone: list[str] = field(default_factory=list)
    kills: list[OomKill] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    setting_changes: list[activity.SettingChange] = field(default_factory=list)
    changes: list[WorkloadChange] = field(default_factory=list)
    ledger: LedgerUpdate = field(default_factory=LedgerUpdate)
    changed: bool = False  # one of the namespace's own fields

    def put(
        self,
        key: str,
        snapshot: WorkloadSnapshot,
        stored_digest: str | None,
        context: SyncContext,
        position_json: str = "",
    ) -> None:
        """Adds the workload, unless the stored one is the same."""
        if (snapshot_digest := digest((_RULES, snapshot, position_json))) != stored_digest:
            self.workloads.append(
                rows.workload_row(key, self.namespace, snapshot, snapshot_digest, context.options.flags, position_json)
            )
            self.recommendations += rows.recommendation_values(key, self.namespace, snapshot)
            self.snapshots[key] = snapshot


class _Stored(NamedTuple):
    ref: Ref
    digest: str
    recommenders: str
    read_sequence: int
    position_json: str


def prepare(
    cluster: Cluster,
    batch: Sequence[PlannedNamespace],
    namespaces: Mapping[str, Namespace],
    context: SyncContext,
    read: Read,
) -> list[Update]:
    batch = [one for one in batch if (known := namespaces.get(one.state.name)) and known.read_sequence <= read.sequence]
    keys = {
        (state.name, ref): workload_key(cluster, state.name, ref)
        for state in (planned.state for planned in batch)
        for ref in state.part or (workload.ref for workload in state.workloads)
    }
    stored = _stored_workloads(batch, namespaces, keys)
    stored_states = load_stored_state(
        cluster, [planned.state for planned in batch], {key: ref for (_, ref), key in keys.items()}, context
    )
    recommenders = {key: old.recommenders for by_key in stored.values() for key, old in by_key.items()}
    add_last_snapshots(batch, keys, stored_states, recommenders, context)

    positions = {key: old.position_json for by_key in stored.values() for key, old in by_key.items()}
    tracker = ResizeTracker(cluster, [planned.state.name for planned in batch], positions, context.now)
    updates = [_namespace_update(namespaces[planned.state.name], planned, context, read) for planned in batch]
    for update, planned in zip(updates, batch, strict=True):
        name = planned.state.name
        _add_workloads(update, planned, keys, stored[name], stored_states[name], tracker, context, read)
    # What a cluster's first sync finds is no change.
    _compare_with_stored([update for update in updates if update.namespace.revision or cluster.last_sync], context)
    return updates


def _add_workloads(
    update: Update,
    planned: PlannedNamespace,
    keys: Mapping[tuple[str, Ref], str],
    stored: Mapping[str, _Stored],
    stored_state: StoredState,
    tracker: ResizeTracker,
    context: SyncContext,
    read: Read,
) -> None:
    state = planned.state
    bare = list(bare_snapshots(planned, context, stored_state))
    tracked: dict[Ref, Tracked] = {}
    for snapshot in yielding(bare):
        ref = snapshot.workload.ref
        old = stored.get(key := keys[state.name, ref])
        # A later read from the cache may have removed a missing row. If not, the refresh that follows adds it.
        if (old.read_sequence if old else update.namespace.cache_sequence) <= read.sequence:
            kills = stored_state.kills.get(ref, ())
            evictions = stored_state.evictions.get(ref, ())
            tracked[ref] = tracker.track(update.ledger, update.namespace, key, snapshot, state, kills, evictions)

    left = dict(stored)
    resizes = {ref: result.resizes for ref, result in tracked.items()}
    for snapshot in yielding(completed(bare, resizes, state, context.now)):
        ref = snapshot.workload.ref
        old = left.pop(key := keys[state.name, ref], None)
        if ref in tracked:
            update.put(key, snapshot, old.digest if old else None, context, encode(tracked[ref].requests))
        _add_kills(update, key, ref, state, stored_state, context, is_new=old is None)
    for key, old in left.items():
        if old.ref not in state.unknown and old.read_sequence <= read.sequence:
            update.gone.append(key)
    record_removals(update.ledger, {key: stored[key].position_json for key in update.gone}, context.now)


def _stored_workloads(
    batch: Sequence[PlannedNamespace], namespaces: Mapping[str, Namespace], keys: Mapping[tuple[str, Ref], str]
) -> Mapping[str, dict[str, _Stored]]:
    """Returns them by namespace and key."""
    names = {namespace.pk: name for name, namespace in namespaces.items()}
    whole = [namespaces[planned.state.name].pk for planned in batch if planned.state.part is None]
    parts = [keys[planned.state.name, ref] for planned in batch for ref in planned.state.part or ()]
    found: dict[str, dict[str, _Stored]] = defaultdict(dict)
    selected = Workload.objects.filter(Q(namespace__in=whole) | Q(key__in=parts))
    for pk, key, group, kind, name, known_digest, recommenders, sequence, position in selected.values_list(
        "namespace", "key", "group", "kind", "name", "snapshot_digest", "recommenders", "read_sequence", "position_json"
    ):
        found[names[pk]][key] = _Stored(Ref(group, kind, name), known_digest, recommenders, sequence, position)
    return found


def _namespace_update(namespace: Namespace, planned: PlannedNamespace, context: SyncContext, read: Read) -> Update:
    state, update = planned.state, Update(namespace, changed=not namespace.revision)
    if namespace.revision and namespace.settings_metadata != state.settings_metadata:
        update.setting_changes.append(
            activity.SettingChange(state.name, None, namespace.settings_metadata, state.settings_metadata)
        )
    effective = state.settings(context.options.flags)
    # Only a sync that may write can tell that a refusal is over.
    refusals = namespace.refusals_json if read.from_cache else encode(planned.refusals.within(planned.plan))
    values = (
        effective.enabled,
        state.terminating,
        *map(encode, (state.settings_metadata, effective, state.quotas)),
        refusals,
    )
    for name, value in zip(OWN_FIELDS, values, strict=True):
        update.changed |= getattr(namespace, name) != value
        setattr(namespace, name, value)
    return update


def _add_kills(
    update: Update,
    key: str,
    ref: Ref,
    state: NamespaceState,
    stored_state: StoredState,
    context: SyncContext,
    *,
    is_new: bool,
) -> None:
    place = {"cluster_id": update.namespace.cluster_id, "namespace": state.name, "workload_key": key}
    update.kills += [
        OomKill(**place, **asdict(kill))
        for kill in state.kills.get(ref, ())
        if kill not in stored_state.kills.get(ref, ()) and (context.now - kill.at < OOM_WINDOW or is_new)
    ]
    update.evictions += [
        Eviction(**place, **asdict(eviction))
        for eviction in state.evictions.get(ref, ())
        if eviction not in stored_state.evictions.get(ref, ()) and context.now - eviction.at < OOM_WINDOW
    ]


def _compare_with_stored(updates: Sequence[Update], context: SyncContext) -> None:
    """Finds the settings that have changed, and fills the record of changes."""
    owners = {key: update for update in updates for key in (*update.snapshots, *update.gone)}
    stored = {row.key: row for row in Workload.objects.filter(key__in=list(owners)).only("snapshot_json")}
    old_rows = changes.stored_rows(list(stored))
    new_rows = changes.by_workload(row for update in updates for row in update.recommendations)
    for update in updates:
        update.ledger.add_advice(old_rows, context.now)
    for key, update in yielding(owners.items()):
        old = stored[key].snapshot.workload if key in stored else None
        new, namespace = update.snapshots[key].workload if key in update.snapshots else None, update.namespace
        if old and new and old.settings_metadata != new.settings_metadata:
            update.setting_changes.append(
                activity.SettingChange(namespace.name, new.ref, old.settings_metadata, new.settings_metadata)
            )
        before = changes.summary(old, old_rows[key]) if old else None
        after = changes.summary(new, new_rows[key]) if new else None
        update.changes += changes.between(before, after, namespace, key, context.now)
