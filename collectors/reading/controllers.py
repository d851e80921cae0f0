"""Shrinking Deployments and their like, and noticing the programs among them that matter to Justright."""

import re

import msgspec

from collectors.cluster.gateway import Kind
from collectors.cluster.kinds import CONFIG_SYNC_NAMESPACE
from collectors.reading.objects import Controller, ControllerSpec, Loose, Owner, Program, containers_of
from sizing.recommenders import Recommender, flags_in, parameters_from
from sizing.settings.keys import marks_of
from sizing.values import Value
from sizing.workloads import Container, Marks, Ref, SyncObject

_SYNC_LABELS = tuple(f"configsync.gke.io/sync-{part}" for part in ("kind", "namespace", "name"))


class Node(Value, frozen=True):
    """An object that owns pods, directly or not."""

    namespace: str
    ref: Ref
    api_version: str
    owner: Owner | None
    marks: Marks
    deleting: bool
    whole: bool  # False if only its metadata was read
    containers: tuple[Container, ...] = ()
    shares_resources: bool = False
    desired: int | None = None
    template_from: Ref | None = None
    sync_object: SyncObject | None = None
    recommender: Recommender | None = None
    runs_goldilocks: bool = False


def node_of(kind: Kind, found: Controller) -> Node:
    meta, spec, template = found.metadata, found.spec, found.template
    ref = Ref.of(kind.api_version, kind.kind, meta.name)
    pod_level = template.spec.resources if template else None
    is_deployment = ref.built_in and ref.kind == "Deployment"
    programs = template.spec.containers if template and is_deployment else []
    is_reconciler = is_deployment and meta.namespace == CONFIG_SYNC_NAMESPACE and meta.labels.keys() >= {*_SYNC_LABELS}
    return Node(
        namespace=meta.namespace,
        ref=ref,
        api_version=kind.api_version,
        owner=meta.controller,
        marks=marks_of(meta.labels, meta.annotations),
        deleting=bool(meta.deletion_timestamp),
        whole=spec is not None,
        containers=containers_of(template.spec) if template else (),
        shares_resources=bool(pod_level and (pod_level.requests or pod_level.limits)),
        desired=spec.replicas if spec else None,
        template_from=spec.workload_ref.ref if spec and spec.workload_ref else None,
        sync_object=_sync_object(*(meta.labels[label] for label in _SYNC_LABELS)) if is_reconciler else None,
        recommender=_recommender(found, programs) if programs else None,
        runs_goldilocks=bool(spec and spec.replicas != 0 and any(map(_is_goldilocks_controller, programs))),
    )


def custom_node_of(kind: Kind, found: Loose) -> Node:
    """A custom resource's `template` need not be a pod's."""
    try:
        spec = msgspec.convert(found.spec, ControllerSpec)
    except msgspec.ValidationError:
        spec = ControllerSpec()
    return node_of(kind, Controller(found.metadata, spec))


def _sync_object(kind: str, namespace: str, name: str) -> SyncObject | None:
    return SyncObject(kind, namespace, name) if kind in ("RootSync", "RepoSync") else None


def _image(program: Program) -> tuple[str, str | None]:
    name, _, tag = program.image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag or None


def _is_goldilocks_controller(program: Program) -> bool:
    return _image(program)[0] == "goldilocks" and "controller" in " ".join(program.command + program.args).split()


def _recommender(found: Controller, programs: list[Program]) -> Recommender | None:
    meta, template = found.metadata, found.template
    labels = meta.labels | (template.metadata.labels if template else {})
    program = next((program for program in programs if "vpa-recommender" in program.image), None)
    # A shop has components called "recommender" too, so that label needs a second sign.
    labelled = labels.get("app") == "vpa-recommender" or (
        labels.get("app.kubernetes.io/component") == "recommender"
        and re.search(r"vpa|vertical|autoscal|--recommender-name", f"{meta.name} {labels} {programs}")
    )
    if program is None and not labelled:
        return None
    program = program or programs[0]
    flags = flags_in(program.command + program.args)
    return Recommender(
        name=flags.get("recommender-name") or "default",
        source="deployment",
        location=f"{meta.namespace}/{meta.name}",
        version=_image(program)[1],
        running=bool(found.spec and found.spec.replicas != 0),
        parameters=parameters_from(flags),
    )
