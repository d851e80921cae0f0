"""Keeping the activity log: changes made through Justright, and those that a sync finds in the cluster."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from collectors.models import Activity, Cluster, Namespace
from collectors.models.encoded import encode
from sizing.advice.in_force import refusals_of, refused_fields
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.keys import SETTINGS, read_own
from sizing.values import Json
from sizing.workloads import Ref, SettingsMetadata

_LOOK_BACK = 100  # entries of one object
_LONGEST_ACTION = timedelta(minutes=2)
_UNTIL_WRITTEN = timedelta(minutes=15)  # a refusal that comes later has another cause than the change


class SettingChange(NamedTuple):
    namespace: str
    ref: Ref | None
    before: SettingsMetadata
    after: SettingsMetadata


def values(settings_metadata: SettingsMetadata, ref: Ref | None, fields: Iterable[str] = SETTINGS) -> Json:
    """Returns an object's settings by field. An invalid setting is given as its raw text."""
    parsed = read_own(settings_metadata, "workload" if ref else "namespace")
    texts = settings_metadata.labels | settings_metadata.annotations
    return {name: texts[SETTINGS[name].key][:200] if name in parsed.bad else getattr(parsed, name) for name in fields}


def difference(ref: Ref | None, before: SettingsMetadata, after: SettingsMetadata) -> tuple[Json, Json]:
    old = values(before, ref)
    new = values(after, ref)
    changed = [field for field in SETTINGS if old[field] != new[field]]
    return _only(old, changed), _only(new, changed)


def _only(settings: Json, fields: Iterable[str]) -> Json:
    return {field: settings[field] for field in fields}


def entry(cluster: Cluster, namespace: str, ref: Ref | None, before: Json, after: Json) -> Activity:
    return Activity(
        cluster=cluster,
        namespace=namespace,
        slug=ref.slug if ref else None,
        workload=ref.name if ref else None,
        before_json=encode(before),
        after_json=encode(after),
        outcome=Activity.Outcome.APPLIED,
    )


def close(action: Activity) -> None:
    """Call this once a read from after the action's patch is stored. No later read attributes a change to it."""
    begun = Cluster.objects.values_list("last_read_sequence", flat=True).get(pk=action.cluster_id)
    Activity.objects.filter(pk=action.pk).update(seen=True, read_sequence=begun)


def seen(cluster: Cluster, setting_changes: Sequence[SettingChange], read_sequence: int = 1 << 62) -> None:
    """Logs the changes that the read with this sequence number found, except those that an action has logged."""
    for namespace, ref, old, new in setting_changes:
        before, after = difference(ref, old, new)
        log = Activity.objects.filter(
            cluster=cluster, namespace=namespace, slug=ref and ref.slug, workload=ref and ref.name
        )
        unexplained = _confirm_actions(log.exclude(outcome=Activity.Outcome.REFUSED), after, read_sequence)
        bad = read_own(new, "workload" if ref else "namespace").bad
        valid = [field for field in unexplained if field not in bad]
        invalid = [field for field in unexplained if field in bad]
        for fields in filter(None, (valid, invalid)):
            row = entry(cluster, namespace, ref, _only(before, fields), _only(after, fields))
            if fields is invalid:
                row.outcome = Activity.Outcome.INVALID
                row.reason = " ".join(bad[field].message for field in fields)
            row.seen = True
            row.save()


def _confirm_actions(log: QuerySet[Activity], settings: Json, read_sequence: int) -> list[str]:
    """Marks the actions that asked for these values as applied. Returns the fields that none asked for."""
    recent = list(log[:_LOOK_BACK])
    causes = {field: _cause(recent, field, value, read_sequence) for field, value in settings.items()}
    for action in {action for action in causes.values() if action and not action.seen}:
        # Of two actions that ask for the same, the one whose patch is still on its way may be picked here.
        unseen = log.filter(pk=action.pk, seen=False)
        unseen.update(outcome=Activity.Outcome.APPLIED, reason=None, seen=not _may_be_running(action))
    return [field for field, action in causes.items() if action is None]


def note_refusals(namespace: Namespace, snapshots: Iterable[WorkloadSnapshot]) -> None:
    """Corrects the outcome of the recent changes that the cluster keeps from reaching these workloads' VPAs."""
    refused = [snapshot for snapshot in snapshots if refusals_of(snapshot)]
    if not refused:
        return
    log = Activity.objects.filter(cluster=namespace.cluster_id, namespace=namespace.name)
    recent = list(log.filter(at__gt=timezone.now() - _UNTIL_WRITTEN).exclude(outcome=Activity.Outcome.REFUSED))
    reasons: dict[int, str] = {}
    for snapshot in refused:
        for field in refused_fields(snapshot):
            change = next((change for change in recent if _decides(change, field, snapshot)), None)
            if change and change.outcome == Activity.Outcome.APPLIED:
                reasons.setdefault(change.pk, refusals_of(snapshot)[0].message)
    for pk, reason in reasons.items():
        log.filter(pk=pk).update(outcome=Activity.Outcome.VPA_REFUSED, reason=reason)


def _decides(change: Activity, field: str, snapshot: WorkloadSnapshot) -> bool:
    ref = snapshot.workload.ref
    if change.workload is None:
        return field in change.after and snapshot.settings.origin(field) not in ("workload", "config_sync")
    return field in change.after and (change.slug, change.workload) == (ref.slug, ref.name)


def _cause(recent: Sequence[Activity], field: str, value: object, read_sequence: int) -> Activity | None:
    """Finds the action that set this value. It need not be the latest: concurrent actions land in any order."""
    with_field = [action for action in recent if field in action.after]
    for action in with_field:
        if action.user is None:
            break
        if action.seen:
            awaited = read_sequence <= action.read_sequence
        else:
            awaited = action is with_field[0] or _may_be_running(action)
        if awaited and encode(action.after[field]) == encode(value):
            return action
    return None


def _may_be_running(action: Activity) -> bool:
    return action.reason is None and timezone.now() - action.at < _LONGEST_ACTION
