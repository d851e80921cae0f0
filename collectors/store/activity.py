"""Keeping the activity log: changes made through Justright, and those that a sync finds in the cluster."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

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
    own, texts = (
        read_own(settings_metadata, "workload" if ref else "namespace"),
        settings_metadata.labels | settings_metadata.annotations,
    )
    return {field: texts[SETTINGS[field].key][:200] if field in own.bad else getattr(own, field) for field in fields}


def difference(ref: Ref | None, before: SettingsMetadata, after: SettingsMetadata) -> tuple[Json, Json]:
    old, new = values(before, ref), values(after, ref)
    changed = [field for field in SETTINGS if old[field] != new[field]]
    return {field: old[field] for field in changed}, {field: new[field] for field in changed}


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
    """Marks an action as seen, once a read from after its patch is stored. Later reads can't attribute
    changes to it.
    """
    begun = Cluster.objects.values_list("last_read_sequence", flat=True).get(pk=action.cluster_id)
    Activity.objects.filter(pk=action.pk).update(seen=True, read_sequence=begun)


def seen(cluster: Cluster, setting_changes: Sequence[SettingChange], read_sequence: int = 1 << 62) -> None:
    """Logs the changes that the read with this sequence number found, except those that an action has logged."""
    for namespace, ref, old, new in setting_changes:
        before, after = difference(ref, old, new)
        log = Activity.objects.filter(
            cluster=cluster, namespace=namespace, slug=ref and ref.slug, workload=ref and ref.name
        )
        recent = list(log.exclude(outcome=Activity.Outcome.REFUSED)[:_LOOK_BACK])
        causes = {field: _cause(recent, field, value, read_sequence) for field, value in after.items()}
        for cause in {cause for cause in causes.values() if cause and not cause.seen}:
            # Of two actions that ask for the same, the one whose patch is still on its way may be picked here.
            log.filter(pk=cause.pk, seen=False).exclude(outcome=Activity.Outcome.REFUSED).update(
                outcome=Activity.Outcome.APPLIED, reason=None, seen=not _may_be_running(cause)
            )
        bad = read_own(new, "workload" if ref else "namespace").bad
        unexplained = [field for field, cause in causes.items() if cause is None]
        for fields in (
            [field for field in unexplained if field not in bad],
            [field for field in unexplained if field in bad],
        ):
            if fields:
                new_entry = entry(
                    cluster, namespace, ref, {f: before[f] for f in fields}, {f: after[f] for f in fields}
                )
                if faults := [bad[field].message for field in fields if field in bad]:
                    new_entry.outcome, new_entry.reason = Activity.Outcome.INVALID, " ".join(faults)
                new_entry.seen = True
                new_entry.save()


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
    for newer_count, action in enumerate(a for a in recent if field in a.after):
        if action.user is None:
            break
        awaited = read_sequence <= action.read_sequence if action.seen else not newer_count or _may_be_running(action)
        if awaited and encode(action.after[field]) == encode(value):
            return action
    return None


def _may_be_running(action: Activity) -> bool:
    return action.reason is None and timezone.now() - action.at < _LONGEST_ACTION
