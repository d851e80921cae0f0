"""Storing what a read found: in bulk, only what has changed, and never over the result of a later read.

Advice is worked out before the transaction opens, so that SQLite's one writer is soon free again. If a namespace's
revision shows that someone else stored it meanwhile, its batch is worked out again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from django.db import transaction
from msgspec.structs import asdict

from collectors.actions import record
from collectors.models import Cluster, Eviction, Namespace, OomKill, Recommendation, Workload, bulk, workload_key
from collectors.models.encoded import encode
from collectors.priority import give_way
from collectors.sync import presence, rows, totals
from collectors.sync.cases import Context, Planned, cases
from collectors.sync.handover import recommenders_of
from collectors.sync.memory import recall
from sizing.advice.case import OOM_WINDOW, Case
from sizing.values import Json, digest
from sizing.workloads import Ref

Item = TypeVar("Item")
BATCH = 400  # workloads in one transaction, unless one namespace has more
# When the rules change, all advice is worked out again. How it is written to files has no bearing on it.
_RULE_FILES = sorted(path for path in Path(str(files("sizing"))).rglob("*.py") if path.parent.name != "patches")
_RULES = digest([path.read_bytes() for path in (Path(rows.__file__), *_RULE_FILES)])
_OWN_FIELDS = ("enabled", "terminating", "marks_json", "effective_json", "refusals_json", "quotas_json")
_CASE_FIELDS = ("managed_vpas", "adoptable_vpas", "case_json", "case_digest", "recommenders")


@dataclass
class Update:
    """What is to be written for one namespace."""

    namespace: Namespace
    workloads: list[Workload] = field(default_factory=list)
    recommendations: list[Json] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    kills: list[OomKill] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    sightings: list[record.Sighting] = field(default_factory=list)
    changed: bool = False

    def put(self, key: str, case: Case, stored_digest: str | None, context: Context) -> bool:
        """Adds the workload, unless it is stored just so."""
        give_way()
        case_digest = digest((_RULES, case))
        if case_digest != stored_digest:
            self.workloads.append(rows.workload_row(key, self.namespace, case, case_digest, context.options.flags))
            self.recommendations += rows.recommendation_values(key, self.namespace, case)
        return case_digest != stored_digest


def store(cluster: Cluster, found: Iterable[Planned], context: Context, ticket: int) -> None:
    for batch in batches(found, size=lambda planned: len(planned.state.workloads)):
        while not commit(cluster, _prepare(cluster, batch, context, ticket), ticket):
            pass


def commit(cluster: Cluster, updates: Sequence[Update], ticket: int, *, claim: bool = True) -> bool:
    """False, with nothing written, if one of the namespaces changed after its update was worked out.

    With `claim`, no earlier read may be stored for these namespaces afterwards.
    """
    with transaction.atomic():
        locked = Namespace.objects.select_for_update().filter(pk__in=[u.namespace.pk for u in updates]).order_by("pk")
        present = {pk: (revision, at) for pk, revision, at in locked.values_list("pk", "revision", "ticket")}
        updates = [u for u in updates if u.namespace.pk in present and present[u.namespace.pk][1] <= ticket]
        if any(present[update.namespace.pk][0] != update.namespace.revision for update in updates):
            return False
        workloads = [workload for update in updates for workload in update.workloads]
        gone = [key for update in updates for key in update.gone]
        Recommendation.objects.filter(workload__in=[*gone, *(workload.key for workload in workloads)]).delete()
        Workload.objects.filter(key__in=gone).delete()
        bulk.insert(workloads, key=["key"], update=_CASE_FIELDS)
        bulk.insert_values(Recommendation, [row for update in updates for row in update.recommendations])
        OomKill.objects.bulk_create([kill for update in updates for kill in update.kills], ignore_conflicts=True)
        Eviction.objects.bulk_create([one for update in updates for one in update.evictions], ignore_conflicts=True)
        record.seen(cluster, [sighting for update in updates for sighting in update.sightings], ticket)
        if changed := [u.namespace for u in updates if u.changed or u.workloads or u.gone]:
            totals.recount(changed)
            for namespace in changed:
                namespace.revision += 1
            fields = [*_OWN_FIELDS, *totals.FIELDS, "held_back_json", "revision"]
            Namespace.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=fields)
        if claim:
            Namespace.objects.filter(pk__in=[update.namespace.pk for update in updates]).update(ticket=ticket)
    return True


def batches(namespaces: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    filled = 0
    for namespace in namespaces:
        batch.append(namespace)
        filled += size(namespace) + 1
        if filled >= BATCH:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def _prepare(cluster: Cluster, batch: Sequence[Planned], context: Context, ticket: int) -> list[Update]:
    names = [planned.state.name for planned in batch]
    namespaces = presence.rows_for(cluster, names, ticket)
    stored: dict[int, dict[str, tuple[str, Ref]]] = defaultdict(dict)
    recommenders: dict[str, str] = {}
    known = Workload.objects.filter(namespace__in=namespaces.values())
    for pk, key, case_digest, asked, *names_of in known.values_list(
        "namespace", "key", "case_digest", "recommenders", "group", "kind", "name"
    ):
        stored[pk][key], recommenders[key] = (case_digest, Ref(*names_of)), asked
    keys = {(p.state.name, w.ref): workload_key(cluster, p.state.name, w.ref) for p in batch for w in p.state.workloads}
    memories = recall(cluster, names, {key: ref for (_, ref), key in keys.items()}, context)
    handed_over = {
        key: planned.state.name
        for planned in batch
        for intent in planned.plan.intents
        if recommenders.get(key := keys[planned.state.name, intent.workload.ref])
        not in (None, recommenders_of(intent.vpas))
    }
    for row in Workload.objects.filter(key__in=list(handed_over)):
        memories[handed_over[row.key]].cases[row.ref] = row.case

    updates = []
    rewritten: dict[str, tuple[Update, Case]] = {}
    for planned in batch:
        state, namespace = planned.state, namespaces.get(planned.state.name)
        if namespace is None or namespace.ticket > ticket:
            continue
        update, left, memory = (
            _namespace_update(namespace, planned, context),
            stored[namespace.pk],
            memories[state.name],
        )
        for case in cases(planned, context, memory):
            ref = case.workload.ref
            key = keys[state.name, ref]
            old = left.pop(key, None)
            if update.put(key, case, old and old[0], context):
                rewritten |= {key: (update, case)} if old else {}
            place = {"cluster": cluster, "namespace": state.name, "workload_key": key}
            update.kills += [
                OomKill(**place, **asdict(kill))
                for kill in state.kills.get(ref, ())
                if kill not in memory.kills.get(ref, ()) and (context.now - kill.at < OOM_WINDOW or old is None)
            ]
            update.evictions += [
                Eviction(**place, **asdict(eviction))
                for eviction in state.evictions.get(ref, ())
                if eviction not in memory.evictions.get(ref, ()) and context.now - eviction.at < OOM_WINDOW
            ]
        update.gone = [key for key, (_, ref) in left.items() if ref not in state.unknown]
        updates.append(update)
    for row in Workload.objects.filter(key__in=list(rewritten)):
        give_way()
        (update, case), before = rewritten[row.key], row.case.workload.marks
        if before != case.workload.marks:
            update.sightings.append(record.Sighting(update.namespace.name, row.ref, before, case.workload.marks))
    return updates


def _namespace_update(namespace: Namespace, planned: Planned, context: Context) -> Update:
    state, update = planned.state, Update(namespace)
    if namespace.revision and namespace.marks != state.marks:
        update.sightings.append(record.Sighting(state.name, None, namespace.marks, state.marks))
    effective = state.settings(context.options.flags)
    refusals = planned.refusals.within(planned.plan)
    values = (
        effective.enabled,
        state.terminating,
        encode(state.marks),
        encode(effective),
        encode(refusals),
        encode(state.quotas),
    )
    update.changed = not namespace.revision
    for name, value in zip(_OWN_FIELDS, values, strict=True):
        update.changed |= getattr(namespace, name) != value
        setattr(namespace, name, value)
    return update
