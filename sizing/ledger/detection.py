"""Finding the resizes between two looks at a template, and when they were made."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from sizing.ledger import baselines, savings, succession, watching
from sizing.ledger.observation import Observation, is_born_since
from sizing.ledger.requests import TrackedRequests
from sizing.ledger.resizes import EarlierAdvice, Field, Resize, Size, Watch
from sizing.rollouts import PodState
from sizing.values import RESOURCES, Resources

# The advice moves a little between an export and the rollout, and people round it.
TOLERANCE = 0.1


def with_new_resizes(seen: Observation, old: TrackedRequests, known: Sequence[Resize]) -> list[Resize]:
    """Returns the known resizes, and then the new ones. A container that comes or goes is no resize."""
    # A resize may have been seen before its first pod was, and by a clock that was ahead.
    resizes = [_dated(resize, seen, old) if resize.watch and not resize.running_at else resize for resize in known]
    present = seen.sizes
    if present == old.sizes:
        return resizes
    # One container after the other, so that their savings add up to that of the pod.
    sizes = {name: old.sizes.get(name, size) for name, size in present.items()}
    for name, size in present.items():
        if size != sizes[name]:
            resizes = _with_resize(seen, old, resizes, _detected(seen, old, sizes, name, size), sizes)
            sizes[name] = size
    return resizes


def _detected(seen: Observation, old: TrackedRequests, sizes: Mapping[str, Size], name: str, after: Size) -> Resize:
    """Returns the resize with only what the two templates show."""
    image = seen.rollout.images.get(name, "")
    old_image = old.images.get(name)
    return Resize(
        container=name,
        at=seen.now,
        before=sizes[name],
        after=after,
        replicas=0,
        image=image,
        old_image=old_image if image and old_image != image else None,
        pod_saving=seen.pod_request(sizes, name) - seen.pod_request({**sizes, name: after}, name),
        is_counted=old.counted,
        rolling_out=True,
        watch=Watch(baselines.baseline_of(seen, old, name)),
    )


def _with_resize(
    seen: Observation, old: TrackedRequests, known: Sequence[Resize], new: Resize, sizes: Mapping[str, Size]
) -> list[Resize]:
    resizes = list(known)
    indexes = [index for index, resize in enumerate(resizes) if resize.container == new.container]
    for index in indexes:
        # The last one can be reverted, however long ago it has held.
        if index == indexes[-1] or resizes[index].is_active(seen.now):
            # Its pods may still be there, and show why it was changed again.
            earlier = watching.judged(resizes[index], seen)
            resizes[index], new = succession.succeed(earlier, new, seen)
    history = [resizes[index] for index in indexes]
    new = _dated(new, seen, old, seen.clock.last_seen)
    if history:
        new = replace(new, at=min(max(new.at, history[-1].at), seen.now))
    new = replace(_with_directions(new, seen), replicas=_replicas(new, seen, old))
    new = baselines.with_earlier_tries(new, history)
    name = new.container
    new = savings.planned(
        new, history, lambda size: seen.pod_request({**sizes, name: size}, name), seen.snapshot.prices
    )
    return [*resizes, new]


def _dated(resize: Resize, seen: Observation, old: TrackedRequests, last_sync: datetime | None = None) -> Resize:
    """Dates a resize by its first pod. A pod that the last look at this workload showed tells nothing.

    The time of the last sync is not enough: a sync can succeed while this workload is not read, or not stored.
    """

    def is_unseen(pod: PodState) -> bool:
        if pod.created_at and old.newest_pod and pod.created_at > old.newest_pod:
            return True
        return last_sync is not None and is_born_since(pod, last_sync)

    pods: Iterable[PodState] = seen.pods_with(resize.container, resize.after, seen.telling_fields(resize))
    births = [pod.created_at for pod in pods if pod.created_at and is_unseen(pod)]
    return replace(resize, at=min([resize.at, *births]))


def _replicas(resize: Resize, seen: Observation, old: TrackedRequests) -> int:
    workload = seen.workload
    if workload.is_batch:
        return workload.planned_pods
    if workload.runs_in_only_some_pods(resize.container):
        return workload.replicas_with(resize.container)
    if workload.desired is not None:
        return workload.desired
    # A DaemonSet names no number, and lacks one pod at a time during its rollout.
    live = sum(pod.live for pod in seen.rollout.pods or ())
    has_rolled_out = live == sum(pod.live for pod in seen.new_pods(resize)) and live != old.pods - 1
    return live if live and has_rolled_out else old.pods or live


def _with_directions(resize: Resize, seen: Observation) -> Resize:
    """Adds which of the pods' resources fall and rise, and which a VPA sets instead."""
    changed = seen.changed(resize.container, resize.start, resize.after)
    moves = {(field[1], seen.move(resize, field)) for field in changed}
    by_vpa = {field[1] for field in resize.fields if seen.is_set_by_vpa(resize.container, field)}
    return replace(
        resize,
        lowered=tuple(resource for resource in RESOURCES if (resource, -1) in moves),
        raised=tuple(resource for resource in RESOURCES if (resource, 1) in moves),
        set_by_vpa=tuple(resource for resource in RESOURCES if resource in by_vpa),
        pod_saving=Resources.each(lambda resource: 0 if resource in by_vpa else resize.pod_saving[resource]),
    )


def with_advice(resize: Resize, advice: EarlierAdvice) -> Resize:
    """It followed the advice if each changed request is what was suggested, and no limit is below the suggestion."""

    def is_suggested(field: Field) -> bool:
        value = resize.after[field]
        suggested = advice.suggested[field]
        if value is None or suggested is None:
            return False
        before = resize.before[field] or 0
        has_same_direction = (value - before) * (suggested - before) > 0
        return has_same_direction and abs(value - suggested) <= suggested * TOLERANCE

    def follows(field: Field) -> bool:
        if field[0] == "requests":
            return is_suggested(field)
        limit = resize.after[field]
        suggested = advice.suggested[field]
        return limit is None or (suggested is not None and limit >= suggested * (1 - TOLERANCE))

    fields = resize.before.differences(resize.after)
    return replace(resize, advice=advice, followed_advice=all(map(follows, fields)) and any(map(is_suggested, fields)))
