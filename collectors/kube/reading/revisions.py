"""Reading workloads' earlier templates, from their old ReplicaSets and their ControllerRevisions."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from collectors.kube import kinds
from collectors.kube.gateway import Kind
from collectors.kube.reading.lists import Lister
from collectors.kube.reading.objects import Amounts, ApiObject, Meta
from sizing import quantities
from sizing.advice.revisions import Revision
from sizing.workloads import POD_LEVEL, Container, Ref

# Argo Rollouts numbers its ReplicaSets as a Deployment does.
_ANNOTATIONS = ("deployment.kubernetes.io/revision", "rollout.argoproj.io/revision")


class _Write(ApiObject):
    time: datetime | None = None


class _Meta(Meta):
    managed_fields: list[_Write] = []


class _Sized(ApiObject):
    name: str = POD_LEVEL
    resources: Amounts | None = None


class _PodSpec(_Sized):
    containers: list[_Sized] = []
    init_containers: list[_Sized] = []


class _Template(ApiObject):
    spec: _PodSpec = msgspec.field(default_factory=_PodSpec)


class _Spec(ApiObject):
    template: _Template = msgspec.field(default_factory=_Template)


class _Holder(ApiObject):
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _Object(_Holder, kw_only=True):
    """A ReplicaSet, or a ControllerRevision. An operator's ControllerRevision may hold any data."""

    metadata: _Meta
    data: Any = None
    revision: int = 0


class _Kept(NamedTuple):
    """A template that its controller has kept. A rollback uses it again, under a new number."""

    owner: tuple[str, Ref]
    number: int
    earlier_numbers: tuple[int, ...]  # only a ReplicaSet records them
    created: datetime
    written: datetime
    containers: dict[str, Container]


def read_revisions(lister: Lister, kind: Kind) -> dict[tuple[str, Ref], list[Revision]]:
    """Returns each owner's revisions in order, by namespace and owner. A forbidden list is noted in the lister."""
    by_owner = defaultdict(list)
    for kept in lister.attempt(kind, _Object, _kept):
        by_owner[kept.owner].append(kept)
    in_order = _of_replica_sets if kind == kinds.REPLICA_SETS else _of_controller_revisions
    return {owner: in_order(templates) for owner, templates in by_owner.items() if len(templates) > 1}


def _of_replica_sets(templates: Sequence[_Kept]) -> list[Revision]:
    uses = {number: kept for kept in templates for number in (*kept.earlier_numbers, kept.number)}
    revisions = []
    previous = None
    for number, kept in sorted(uses.items()):
        at = kept.created
        if previous and number > min(kept.earlier_numbers, default=number):
            # A rollback wrote both ReplicaSets. The one that it scaled down is seldom written again.
            at = min(previous.written, kept.written)
        revisions.append(Revision(at, kept.containers))
        previous = kept
    return revisions


def _of_controller_revisions(templates: Sequence[_Kept]) -> list[Revision]:
    """One that is older than another with a lower number was in use before that one too."""
    uses: dict[float, Revision] = {}
    for kept in templates:
        uses[kept.number] = Revision(kept.written, kept.containers)
        first_number = min(other.number for other in templates if other.created >= kept.created)
        if 1 < first_number < kept.number:
            uses[first_number - 1 / kept.number] = Revision(kept.created, kept.containers)
    return [uses[number] for number in sorted(uses)]


def _kept(obj: _Object) -> _Kept | None:
    meta = obj.metadata
    numbers = [obj.revision] if obj.revision else _numbers(meta, _ANNOTATIONS)
    if not (meta.controller and numbers and meta.creation_timestamp):
        return None
    try:
        pod = (obj if obj.data is None else msgspec.convert(obj.data, _Holder)).spec.template.spec
    except msgspec.ValidationError:
        return None
    created = datetime.fromisoformat(meta.creation_timestamp)
    return _Kept(
        owner=(meta.namespace, meta.controller.ref),
        number=numbers[0],
        earlier_numbers=tuple(_numbers(meta, [f"{key}-history" for key in _ANNOTATIONS])),
        created=created,
        written=max((write.time for write in meta.managed_fields if write.time), default=created),
        containers={sized.name: _container(sized) for sized in (pod, *pod.containers, *pod.init_containers)},
    )


def _numbers(meta: Meta, keys: Sequence[str]) -> list[int]:
    texts = (text for key in keys for text in meta.annotations.get(key, "").split(","))
    return [int(text) for text in texts if text.isdecimal()]


def _container(sized: _Sized) -> Container:
    amounts = sized.resources or Amounts()
    return Container(sized.name, quantities.resources(amounts.requests), quantities.resources(amounts.limits))
