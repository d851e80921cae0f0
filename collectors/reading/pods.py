"""Shrinking pods to what the rules need, as they arrive."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from collectors.reading.objects import Owner, Pod, containers_of
from sizing.settings.words import CONTAINER_NAME
from sizing.values import Value
from sizing.workloads import Container, Kill, PodSet

# From this age on, the updater also replaces a pod whose requests are within the bounds.
MATURE = timedelta(hours=12)


class SeenPod(Value, frozen=True):
    namespace: str
    owner: Owner
    created: str
    shape: PodSet
    live: bool
    kills: tuple[Kill, ...]


class PodShrinker:
    """Pods of one template share one copy of their containers."""

    def __init__(self, now: datetime) -> None:
        self._mature_before = now - MATURE
        self._containers: dict[bytes, tuple[Container, ...]] = {}

    def __call__(self, pod: Pod) -> SeenPod | None:
        meta, status = pod.metadata, pod.status
        owner = meta.controller
        if owner is None or (owner.kind, owner.api_version) == ("Node", "v1"):
            return None
        statuses = status.container_statuses + status.init_container_statuses
        actual = {s.name: s.resources for s in statuses if s.resources and (s.resources.requests or s.resources.limits)}
        key = msgspec.json.encode((pod.spec.containers, pod.spec.init_containers, actual))
        containers = self._containers.get(key) or self._containers.setdefault(key, containers_of(pod.spec, actual))

        kills, oom_after = [], []
        for found in statuses:
            for state in (found.state, found.last_state):
                end = state and state.terminated
                if end and end.reason == "OOMKilled" and end.finished_at:
                    had = next((c for c in containers if c.name == found.name), Container(found.name))
                    kills.append(Kill(found.name, meta.name, end.finished_at, had.requests.memory, had.limits.memory))
                    if state is found.last_state and end.started_at:
                        oom_after.append((found.name, int((end.finished_at - end.started_at).total_seconds())))
        running = status.phase == "Running"
        shape = PodSet(
            containers=containers,
            owner=owner.ref,
            running=running,
            scheduled=running or bool(pod.spec.node_name),
            mature=status.start_time is not None and status.start_time <= self._mature_before,
            boosted=any(name.startswith("vpaCpuStartupBoost/") for name in meta.annotations),
            observed=_observed(meta.annotations.get("vpaObservedContainers")),
            oom_after=tuple(oom_after),
        )
        live = status.phase not in ("Succeeded", "Failed") and not meta.deletion_timestamp
        return SeenPod(meta.namespace, owner, meta.creation_timestamp or "", shape, live, tuple(kills))


def pod_sets(pods: Iterable[SeenPod]) -> tuple[PodSet, ...]:
    newest_first = sorted((pod for pod in pods if pod.live), key=lambda pod: pod.created, reverse=True)
    return tuple(replace(shape, count=count) for shape, count in Counter(pod.shape for pod in newest_first).items())


def _observed(annotation: str | None) -> tuple[str, ...] | None:
    """As the updater parses it: `a,b` without the space counts as no annotation at all."""
    if annotation is None:
        return None
    names = tuple(annotation.split(", ")) if annotation else ()
    return names if all(CONTAINER_NAME.fullmatch(name) for name in names) else None
