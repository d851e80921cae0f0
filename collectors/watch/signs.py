"""What matters about each kind of object, as a number that changes only when it does. None means that nothing does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from django.utils import timezone

from collectors import options
from collectors.cluster import kinds
from collectors.cluster.gateway import Kind
from collectors.reading.autoscalers import hpas_of, vpa_of
from collectors.reading.controllers import Node, custom_node_of, node_of
from collectors.reading.health import trouble_of
from collectors.reading.managers import team_of
from collectors.reading.objects import Controller, Loose, Named, Pod
from collectors.reading.owners import is_listed
from collectors.reading.policies import budget_of
from collectors.reading.survey import Survey
from sizing.settings.keys import CONFIG_SYNC_STRATEGY, marks_of
from sizing.vpas.model import mapping

# A rollout is a burst of events, and one sync after the burst does for them all.
SETTLE_SECONDS = 3.0


@dataclass(frozen=True)
class Watched:
    kind: Kind
    shape: type[Named]
    sign: Callable[[Any], int | None]
    delay: float = 0.5
    metadata_only: bool = False
    affects: str | None = None  # a namespace other than the object's own


def is_global(sign: int | None) -> bool:
    """Whether the object bears on the whole cluster, as a recommender or Goldilocks' controller does."""
    return sign is not None and sign < 0


def watched_kinds(survey: Survey) -> list[Watched]:
    return [
        Watched(kinds.NAMESPACES, Named, _namespace, delay=0, metadata_only=True),
        Watched(kinds.PODS, Pod, _pod, SETTLE_SECONDS),
        Watched(kinds.VPAS, Loose, _vpa, SETTLE_SECONDS),
        Watched(kinds.HPAS, Loose, lambda found: _sign(hpas_of(found))),
        Watched(kinds.LIMIT_RANGES, Loose, lambda found: _sign(found.spec)),
        # What is used of a quota changes with the pods, which are watched themselves.
        Watched(kinds.QUOTAS, Loose, lambda found: _sign(found.spec)),
        Watched(kinds.DISRUPTION_BUDGETS, Loose, lambda found: _sign(budget_of(found)), SETTLE_SECONDS),
        *(
            Watched(kind, Controller, partial(_usually_owned, kind), metadata_only=True)
            if kind in kinds.USUALLY_OWNED
            else Watched(kind, Controller, partial(_built_in, kind))
            for kind in kinds.WORKLOADS
        ),
        *(Watched(kind, Loose, partial(_custom, kind)) for kind in survey.custom_kinds),
        *(
            Watched(kinds.SYNC_OBJECTS[name], Loose, _sync_object, affects=kinds.CONFIG_SYNC_NAMESPACE)
            for name in survey.sync_kinds
        ),
    ]


def _sign(value: object) -> int:
    return abs(hash(msgspec.json.encode(value, order="deterministic")))


def _namespace(found: Named) -> int:
    meta = found.metadata
    team = team_of(meta, options.current().team_label)
    return _sign((meta.uid, marks_of(meta.labels, meta.annotations), meta.deletion_timestamp, team))


def _pod(pod: Pod) -> int | None:
    """Its creation, which ends as it starts to run; its deletion, which begins as it stops; a resize; trouble."""
    meta, status = pod.metadata, pod.status
    if meta.controller is None or meta.controller.kind == "Node":
        return None
    specs = [*pod.spec.containers, *pod.spec.init_containers]
    statuses = [*status.container_statuses, *status.init_container_statuses]
    asked = {spec.name: spec.resources for spec in specs}
    resizing = [(s.name, s.resources) for s in statuses if s.resources and s.resources != asked.get(s.name)]
    ends = [
        (s.name, state.terminated) for s in statuses for state in (s.state, s.last_state) if state and state.terminated
    ]
    kills = sorted({(name, str(end.finished_at)) for name, end in ends if end.reason == "OOMKilled"})
    runs, is_well = status.phase == "Running" and not meta.deletion_timestamp, not trouble_of(pod, timezone.now())
    return _sign((meta.uid, runs, asked, bytes(pod.spec.resources), resizing, kills, is_well, status.reason))


def _vpa(found: Loose) -> int:
    """All but the amounts, which drift every minute, and which the periodic sync reads."""
    vpa = vpa_of(found)
    return _sign((vpa.uid, vpa.spec, vpa.labels, vpa.owned_fields, list(vpa.recommendations), list(vpa.conditions)))


def _node(node: Node) -> int:
    return -_sign(node) - 1 if node.recommender or node.runs_goldilocks else _sign(node)


def _built_in(kind: Kind, found: Controller) -> int:
    return _node(node_of(kind, found, options.current().team_label))


def _custom(kind: Kind, found: Loose) -> int:
    return _node(custom_node_of(kind, found, options.current().team_label))


def _usually_owned(kind: Kind, found: Controller) -> int | None:
    """An owned one shows in its pods. Of the others only metadata is watched, where a new spec is a new generation."""
    node = node_of(kind, found)
    if (node.owner and node.owner.ref.built_in) or not is_listed(node, set()):
        return None
    return _sign((node, found.metadata.generation))


def _sync_object(found: Loose) -> int:
    return _sign((found.metadata.annotations.get(CONFIG_SYNC_STRATEGY), mapping(found.spec).get("override")))
