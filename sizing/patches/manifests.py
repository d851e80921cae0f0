"""A workload's patch: which object has to change, and in which of kubectl's three kinds of patch that is safe."""

import shlex
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from sizing.advice.case import Case
from sizing.advice.presets import Preset, Proposal
from sizing.patches.blocks import NoPatch, heading, proposals_of, remarks, resources_block, sections
from sizing.patches.yaml_text import comment, fields, item, under
from sizing.values import Value, digest
from sizing.workloads import Container, Ref, SyncObject, Workload

__all__ = ["NoPatch", "Patch", "file_name", "patch", "patch_of", "resources_block"]

_CONFIG_SYNC = "configsync.gke.io"
# The CRDs of RootSync and RepoSync refuse any other name.
_OVERRIDABLE = (
    "reconciler",
    "git-sync",
    "oci-sync",
    "helm-sync",
    "hydration-controller",
    "gcenode-askpass-sidecar",
    "otel-agent",
)


class Patch(Value, frozen=True):
    target: Ref
    namespace: str
    type: Literal["strategic", "merge", "json"]
    text: str


def patch(case: Case, namespace: str, preset: Preset = "recommended") -> str:
    """The file for `kubectl patch --patch-file`, which starts with that command. Raises NoPatch."""
    made = patch_of(case, namespace, preset)
    kind = [] if made.type == "strategic" else ["--type", made.type]
    file = file_name(case.workload.ref)
    command = shlex.join(["kubectl", "patch", "-n", made.namespace, str(made.target), *kind, "--patch-file", file])
    return comment(command) + made.text


def file_name(ref: Ref, ending: str = ".yaml") -> str:
    """An underscore is in no kind and no name, so two workloads never share a file."""
    name = f"{ref.slug}_{ref.name}"
    return (name if len(name) <= 120 else f"{name[:111]}-{digest(name, 4)}") + ending


def patch_of(case: Case, namespace: str, preset: Preset, *, keep_order: bool = False) -> Patch:
    """Kustomize moves the containers that a patch names to the front; `keep_order` names those before them too."""
    workload, proposals = case.workload, proposals_of(case, preset)
    if workload.sync_object:
        made = _override(workload.sync_object, proposals)
    elif reason := _obstacle(workload):
        raise NoPatch(reason, proposals)
    elif (target := workload.source_ref or workload.ref).built_in:
        made = Patch(target, namespace, "strategic", _strategic(workload, namespace, proposals, keep_order))
    else:
        made = Patch(target, namespace, "json", _operations(workload, proposals))
    return replace(made, text=heading(case, namespace, preset) + made.text)


def _obstacle(workload: Workload) -> str | None:
    ref = workload.ref
    if workload.operator:
        return (
            f"{workload.operator} owns {ref}, and would undo a patch. Set the values in that {workload.operator.kind}."
        )
    if workload.source in ("child", "pod"):
        return f"{ref} has no pod template that Justright knows. Set the values where its spec takes resources."
    if workload.pod_level:
        return f"The pods of {ref} have resources of their own, which must cover the containers'. Set both together."
    if ref.is_job:
        return "A Job's pod template can't be changed. Set the values in whatever creates the Job."
    return None


def _identity(api_version: str, target: Ref, namespace: str) -> str:
    metadata = under(["metadata"], fields({"name": target.name, "namespace": namespace}))
    return fields({"apiVersion": api_version, "kind": target.kind}) + metadata


def _lists(workload: Workload) -> dict[str, list[Container]]:
    return {
        "containers": [container for container in workload.containers if container.role == "main"],
        "initContainers": [container for container in workload.containers if container.role != "main"],
    }


def _strategic(workload: Workload, namespace: str, proposals: Sequence[Proposal], keep_order: bool) -> str:
    target, blocks = workload.source_ref or workload.ref, {p.container: resources_block(p) for p in proposals}
    pod = ""
    for key, containers in _lists(workload).items():
        names = [container.name for container in containers]
        last = max((index for index, name in enumerate(names) if name in blocks), default=-1)
        entries = [
            item(fields({"name": name}) + blocks.get(name, comment("unchanged; named to keep its place")))
            for name in names[: last + 1]
            if keep_order or name in blocks
        ]
        pod += under([key], "".join(entries)) if entries else ""
    notes = []
    if target != workload.ref:
        notes.append(f"Its pod template is that of {target}, so that is what this patches.")
    if target.kind in ("ReplicaSet", "ReplicationController"):
        notes.append(f"A {target.kind} does not replace its pods, so only new ones get these values.")
    path = ["spec", *(["jobTemplate", "spec"] if target.kind == "CronJob" else []), "template", "spec"]
    return comment(*notes) + _identity(f"{target.group}/v1".lstrip("/"), target, namespace) + under(path, pod)


def _operations(workload: Workload, proposals: Sequence[Proposal]) -> str:
    """A merge patch would replace a custom resource's list of containers. Each `test` makes a wrong guess fail."""
    places = {
        container.name: (f"/spec/template/spec/{key}/{index}", container)
        for key, containers in _lists(workload).items()
        for index, container in enumerate(containers)
    }
    text = comment(
        "A JSON patch, because any other kind would replace a custom resource's containers.",
        "If one of its tests fails, nothing is changed: set the values by hand.",
    )
    for proposal in proposals:
        place, written = places[proposal.container]
        if not (written.requests or written.limits):
            raise NoPatch(
                f"{workload.ref} is a custom resource, and its container {written.name} has no CPU or memory yet, so a "
                "patch could overwrite its other resources. Add the values by hand; after that, patches work.",
                proposals,
            )
        text += remarks(proposal) + item(fields({"op": "test", "path": f"{place}/name", "value": written.name}))
        for section, values in sections(proposal).items():
            path = f"{place}/resources/{section}"
            if not getattr(written, section):
                text += item(fields({"op": "test", "path": path}) + "value: null\n")
                text += item(fields({"op": "add", "path": path}) + "value: {}\n")
            for resource, value in values.items():
                text += item(fields({"op": "add", "path": f"{path}/{resource}", "value": value}))
    return text


def _override(served: SyncObject, proposals: Sequence[Proposal]) -> Patch:
    holder = f"the {served.kind} {served.namespace}/{served.name}"
    if not served.readable:
        raise NoPatch(
            f"Justright may not read {holder}, so a patch could drop its other overrides. "
            "Grant that permission, or set the values in its spec.override.resources.",
            proposals,
        )
    known = {proposal.container: proposal for proposal in proposals if proposal.container in _OVERRIDABLE}
    if not known:
        raise NoPatch("Config Sync takes no override for the containers that have advice.", proposals)
    present = {entry.get("containerName") for entry in served.overrides}
    entries = ""
    for entry in (*served.overrides, *({"containerName": name} for name in known if name not in present)):
        proposal = known.get(entry.get("containerName", ""))
        new = {
            resource + section.removesuffix("s").title(): value
            for section, values in (sections(proposal) if proposal else {}).items()
            for resource, value in values.items()
        }
        entries += (remarks(proposal) if proposal else "") + item(fields(entry | new))
    target = Ref(_CONFIG_SYNC, served.kind, served.name)
    notes = comment(
        f"Config Sync undoes edits to a reconciler, so this patches {holder}.",
        "It replaces the whole list, and so repeats the other entries as they were at the last sync.",
        *(f"Config Sync takes no override for {p.container}." for p in proposals if p.container not in known),
    )
    body = _identity(f"{_CONFIG_SYNC}/v1beta1", target, served.namespace)
    return Patch(target, served.namespace, "merge", notes + body + under(["spec", "override", "resources"], entries))
