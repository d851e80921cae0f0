"""The patch that takes resizes back, checked against the workload as it is today."""

import json
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence

import yaml
from msgspec.structs import asdict, replace

from sizing import nodes, quotas
from sizing.advice import hpa
from sizing.advice.containers import present_pod
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.changes import operator_obstacle
from sizing.ledger.resizes import Field, Resize, Size, described, sizes_of
from sizing.patches import managers, manifests
from sizing.patches.blocks import NoPatch, Restoration
from sizing.patches.manifests import Patch
from sizing.patches.yaml_text import comment
from sizing.pods import Pod
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Value, listed
from sizing.workloads import POD_LEVEL, Container, Ref, Workload


class Restored(Value, frozen=True):
    """The earlier values of a workload, wherever they are then written."""

    restorations: tuple[Restoration, ...]
    changes: tuple[str, ...]  # a sentence for each container
    cautions: tuple[str, ...]
    retargets: tuple[hpa.Offer, ...]


class Revert(Restored, frozen=True):
    workload: Ref
    patch: Patch
    is_managed: bool  # by a tool that would undo kubectl patch

    def file(self, cluster: str, context: str | None) -> str:
        """The file for `kubectl patch --patch-file`, which starts with that command."""
        command = shlex.join([*self.patch.command(context), "--patch-file", file_name(self.workload)])
        title = f"A revert for {self.workload}, from Justright."
        hints = manifests.context_hints(cluster, context)
        return comment(command, *hints, *self.cautions, title, *self.changes) + self.patch.text

    def command(self, context: str | None) -> str:
        """A command that holds the patch, and so needs no file."""
        body = json.dumps(yaml.safe_load(self.patch.text), separators=(",", ":"))
        return shlex.join([*self.patch.command(context), "--patch", body])


def file_name(ref: Ref) -> str:
    return manifests.file_name(ref, ".revert.yaml")


def revert(snapshot: WorkloadSnapshot, namespace: str, resizes: Sequence[Resize]) -> Revert:
    """Takes the resizes of one workload, the newest first. Raises NoPatch."""
    workload = snapshot.workload
    today = sizes_of(workload)
    sizes = dict(today)
    for resize in resizes:
        size, fields = sizes.get(resize.container), resize.after.differences(resize.reverts_to)
        # A later resize may answer for this one too, and its revert has then taken back both.
        if size is None or size == today[resize.container] or size.taking(fields, resize.reverts_to) != size:
            sizes[resize.container] = _undone(workload, size, resize)
    restored = restore(sizes, snapshot, resizes)
    if obstacle := operator_obstacle(workload):
        raise NoPatch(obstacle, restored.restorations)
    return Revert(
        **asdict(restored),
        workload=workload.ref,
        patch=manifests.patch_of(workload, namespace, restored.restorations),
        is_managed=bool(workload.manager and not workload.sync_object),
    )


def without_resizes(sizes: Mapping[str, Size], resizes: Sequence[Resize]) -> dict[str, Size]:
    """Gives back each value that is still as a resize set it, and leaves the others. Takes the newest first."""
    earlier = dict(sizes)
    for resize in resizes:
        if size := earlier.get(resize.container):
            fields = resize.after.differences(resize.reverts_to)
            still_set = [field for field in fields if size[field] == resize.after[field]]
            earlier[resize.container] = size.taking(still_set, resize.reverts_to)
    return earlier


def restore(
    sizes: Mapping[str, Size], snapshot: WorkloadSnapshot, resizes: Sequence[Resize], *, retarget: bool = False
) -> Restored:
    """Raises NoPatch.

    With `retarget`, it also gives the targets at which the HPAs go on scaling at the same usage.
    """
    workload = snapshot.workload
    today = sizes_of(workload)
    changed = {name: size for name, size in sizes.items() if size != today[name]}
    if not changed:
        raise NoPatch("There is nothing to revert: the template has the earlier values.")
    restorations = tuple(_restoration(name, size, today[name].differences(size)) for name, size in changed.items())
    reverted = replace(snapshot, workload=with_sizes(workload, changed))
    for resource in RESOURCES:
        if any(r == resource for name, size in changed.items() for _, r in today[name].differences(size)):
            _check_valid(snapshot, reverted, resource, restorations)
    pod = present_pod(reverted)
    retargets = hpa.retargets(workload, present_pod(snapshot), pod) if retarget else ()
    return Restored(
        restorations=restorations,
        changes=tuple(f"{_name(name)}: {described(today[name], size)}." for name, size in changed.items()),
        cautions=(
            *_decreases(today, changed),
            *_overriders(snapshot, resizes, retargets),
            *_lack_of_room(snapshot, pod),
        ),
        retargets=retargets,
    )


def _undone(workload: Workload, size: Size | None, resize: Resize) -> Size:
    fields = resize.after.differences(resize.reverts_to)
    if size is None:
        raise NoPatch(f"The template of {workload.ref} no longer has {_name(resize.container, 'the container ')}.")
    if not fields:
        raise NoPatch("There is nothing to revert: this resize went back to earlier values itself.")
    if all(size[field] == resize.reverts_to[field] for field in fields):
        raise NoPatch("There is nothing to revert: the template has the earlier values again.")
    if moved := [field for field in fields if size[field] != resize.after[field]]:
        raise NoPatch(
            f"The values of {_name(resize.container)} have changed since this resize: "
            f"{described(resize.after, resize.after.taking(moved, size))}. "
            "Revert the later resize first, or set the earlier values by hand.",
            [_restoration(resize.container, resize.reverts_to, fields)],
        )
    return size.taking(fields, resize.reverts_to)


def _restoration(container: str, size: Size, fields: Sequence[Field]) -> Restoration:
    written = Size().taking(fields, size)
    unset = tuple(field for field in fields if size[field] is None)
    # With an empty `resources` of its own, a pod gets the QoS class BestEffort whatever its containers request.
    is_cleared = container == POD_LEVEL and size == Size()
    return Restoration(container, "main", written.requests, written.limits, unset=unset, is_cleared=is_cleared)


def with_sizes(workload: Workload, sizes: Mapping[str, Size]) -> Workload:
    containers = tuple(
        replace(c, requests=sizes[c.name].requests, limits=sizes[c.name].limits) if c.name in sizes else c
        for c in workload.containers
    )
    own = sizes.get(POD_LEVEL, Size.of(workload.pod_level))
    pod_level = Container(POD_LEVEL, own.requests, own.limits)
    return replace(workload, containers=containers, pod_level=pod_level if own != Size() else None)


def _check_valid(
    today: WorkloadSnapshot, reverted: WorkloadSnapshot, resource: Resource, restorations: Sequence[Restoration]
) -> None:
    pod, name = present_pod(reverted), RESOURCE_NAMES[resource]
    if not pod.is_valid(resource):
        above = (c for c in pod.containers if not Pod((c,)).is_valid(resource))
        cause = next(
            (f"the {name} request of {c.name} would be above its limit. Change both by hand." for c in above),
            f"the pod's own {name} would not cover its containers', or its own request would be above its limit. "
            "Revert the pod's other resizes first, or set the values together by hand.",
        )
        raise NoPatch(f"Beside today's other values, {cause}", restorations)
    if today.limit_range.admits(present_pod(today), resource) and not today.limit_range.admits(pod, resource):
        raise NoPatch(
            f"The namespace's LimitRange refuses a pod with the earlier {name}. Change it first.", restorations
        )


def _decreases(today: Mapping[str, Size], earlier: Mapping[str, Size]) -> Iterator[str]:
    """An increase may have been the cure for OOM kills, and the revert of a revert brings the regression back."""
    lowered = [r for r in RESOURCES if any(_is_lower(size, today[name], r) for name, size in earlier.items())]
    if lowered:
        names = listed([RESOURCE_NAMES[resource] for resource in lowered])
        yield f"This lowers {names}, and heeds none of the safety rules. Check first why the resize was made."


def _is_lower(size: Size, other: Size, resource: Resource) -> bool:
    """An unset request defaults to the limit, and no limit is the highest limit."""
    request, other_request = (one.requests[resource] or one.limits[resource] or 0 for one in (size, other))
    limit, other_limit = (one.limits[resource] or math.inf for one in (size, other))
    return request < other_request or limit < other_limit


def _overriders(snapshot: WorkloadSnapshot, resizes: Sequence[Resize], retargets: Sequence[hpa.Offer]) -> Iterator[str]:
    """Names whatever else has a say in the reverted values."""
    workload = snapshot.workload
    if workload.manager and not workload.sync_object:
        yield managers.warning(workload.manager)
    if snapshot.vpa_sets_pods and (by_vpa := sorted({r for resize in resizes for r in resize.set_by_vpa})):
        names = listed([RESOURCE_NAMES[resource] for resource in by_vpa])
        yield f"A VPA sets the {names} of new pods, so they won't get the template's."
    scalers = (
        hpa.conflict(workload, resize.container, resource)
        for resize in resizes
        for side, resource in resize.after.differences(resize.reverts_to)
        if side == "requests"
    )
    retargeted = {offer.hpa for offer in retargets}
    for scaler in dict.fromkeys(one for one in scalers if one and one not in retargeted):
        yield (
            f"The {RESOURCE_NAMES[scaler.resource]} request decides when {hpa.owner_name(scaler)} scales. "
            f"If its target of {scaler.percent}% was set together with the resize, change that back too."
        )


def _lack_of_room(snapshot: WorkloadSnapshot, pod: Pod) -> Iterator[str]:
    today = present_pod(snapshot)
    for room in snapshot.quotas:
        if not quotas.is_specified(pod, room.key):
            yield f"The ResourceQuota {room.name} refuses a pod in which a container does not set {room.key}."
        elif room.free is not None and quotas.usage(pod, room.key) > quotas.usage(today, room.key):
            lacking = quotas.claim(snapshot.workload, room.key, today, pod) - room.free
            if lacking > 0:
                amount = quotas.amount_text(room.key, lacking)
                yield f"The ResourceQuota {room.name} lacks {amount} of {room.key} for the rollout. Raise it first."
    if snapshot.nodes and not any(nodes.fits(pod.requests, room) for room in snapshot.nodes):
        yield "A pod with the earlier values is too large for today's nodes."


def _name(container: str, prefix: str = "") -> str:
    return prefix + container if container else "the pod itself"
