"""Keeping the activity log: changes made through Justright, and those that a sync finds in the cluster."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collectors.models import Activity, Cluster
from collectors.models.encoded import encode
from sizing.settings.keys import SETTINGS, read_own
from sizing.values import Json
from sizing.workloads import Marks, Ref


class Sighting(NamedTuple):
    namespace: str
    ref: Ref | None
    before: Marks
    after: Marks


def values(marks: Marks, ref: Ref | None, fields: Iterable[str] = SETTINGS) -> Json:
    """What an object's settings are, with the text itself for one that can't be understood."""
    own, texts = read_own(marks, "workload" if ref else "namespace"), marks.labels | marks.annotations
    return {field: texts[SETTINGS[field].key][:200] if field in own.bad else getattr(own, field) for field in fields}


def difference(ref: Ref | None, before: Marks, after: Marks) -> tuple[Json, Json]:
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


def seen(cluster: Cluster, sightings: Sequence[Sighting]) -> None:
    """A change that an action has recorded already is not recorded twice."""
    for namespace, ref, old, new in sightings:
        before, after = difference(ref, old, new)
        log = Activity.objects.filter(
            cluster=cluster, namespace=namespace, slug=ref and ref.slug, workload=ref and ref.name
        )
        settled: set[str] = set()
        for earlier in log.exclude(outcome=Activity.Outcome.REFUSED)[:5]:
            said = {field: value for field, value in earlier.after.items() if field in after and field not in settled}
            settled |= said.keys()
            if said and not earlier.seen and encode(said) == encode({field: after[field] for field in said}):
                log.filter(pk=earlier.pk).update(outcome=Activity.Outcome.APPLIED, reason=None, seen=True)
                after = {field: value for field, value in after.items() if field not in said}
        if after:
            found = entry(cluster, namespace, ref, {field: before[field] for field in after}, after)
            found.seen = True
            found.save()
