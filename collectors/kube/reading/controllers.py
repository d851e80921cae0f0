"""Shrinking Deployments and their like, and noticing the programs among them that matter to Justright."""

import re
import sys

import msgspec

from collectors.kube.gateway import Kind
from collectors.kube.kinds import CONFIG_SYNC_NAMESPACE, ROLLOUTS
from collectors.kube.reading.managers import manager_of, operator_of, team_of
from collectors.kube.reading.objects import ContainerSpec, Controller, ControllerSpec, Meta, Unstructured
from collectors.kube.reading.templates import NO_TEMPLATE, PodTemplate, image_of, label_selector, template_of
from collectors.options import DEFAULT_TEAM_LABEL
from sizing import selectors
from sizing.recommenders import Recommender, flags_in, parameters_from
from sizing.selectors import Selector
from sizing.settings.keys import settings_metadata_of
from sizing.values import Value
from sizing.vpas.model import mapping
from sizing.workloads import Manager, Ref, SettingsMetadata, SyncObject, Trouble

_SYNC_LABELS = tuple(f"configsync.gke.io/sync-{part}" for part in ("kind", "namespace", "name"))


class PodOwner(Value, frozen=True):
    """An object that owns pods, directly or not."""

    namespace: str
    ref: Ref
    api_version: str
    owner: Ref | None
    owner_version: str  # the API version in the reference
    settings_metadata: SettingsMetadata
    deleting: bool
    whole: bool  # False if only its metadata was read
    template: PodTemplate = NO_TEMPLATE
    selector: Selector = ()  # as the VPA reads it
    generation: int = 0  # if it is not whole, this alone shows that its spec has changed
    operator: Ref | None = None
    manager: Manager | None = None
    team: str | None = None
    max_surge: str = ""  # a number of pods, or a percentage
    parallelism: int = 1
    trouble: Trouble | None = None
    desired: int | None = None
    template_from: Ref | None = None
    sync_object: SyncObject | None = None
    recommender: Recommender | None = None
    runs_goldilocks: bool = False


def pod_owner_of(kind: Kind, found: Controller, team_label: str = DEFAULT_TEAM_LABEL) -> PodOwner:
    meta, spec, template = found.metadata, found.spec, found.template
    ref = Ref.of(kind.api_version, kind.kind, meta.name)
    if spec is None:
        return metadata_pod_owner_of(kind, meta)
    owner, operator = meta.controller, operator_of(meta)
    is_deployment = ref.built_in and ref.kind == "Deployment"
    programs = template.spec.containers if template and is_deployment else []
    is_reconciler = is_deployment and meta.namespace == CONFIG_SYNC_NAMESPACE and meta.labels.keys() >= {*_SYNC_LABELS}
    return PodOwner(
        namespace=sys.intern(meta.namespace),
        ref=ref,
        api_version=kind.api_version,
        owner=owner.ref if owner else None,
        owner_version=sys.intern(owner.api_version) if owner else "",
        settings_metadata=settings_metadata_of(meta.labels, meta.annotations),
        deleting=bool(meta.deletion_timestamp),
        whole=True,
        template=template_of(template.spec) if template else NO_TEMPLATE,
        selector=_selector(ref, spec, found),
        operator=operator.ref if operator else None,
        manager=manager_of(meta),
        team=team_of(meta, team_label),
        max_surge=_max_surge(ref, spec),
        parallelism=(found.job and found.job.parallelism) or 1,
        trouble=_trouble(found) if is_deployment else None,
        desired=spec.replicas,
        template_from=spec.workload_ref.ref if spec.workload_ref else None,
        sync_object=_sync_object(*(meta.labels[label] for label in _SYNC_LABELS)) if is_reconciler else None,
        recommender=_recommender(found, programs) if programs else None,
        runs_goldilocks=spec.replicas != 0 and any(map(_is_goldilocks_controller, programs)),
    )


def metadata_pod_owner_of(kind: Kind, meta: Meta) -> PodOwner:
    owner = meta.controller
    return PodOwner(
        namespace=sys.intern(meta.namespace),
        ref=Ref.of(kind.api_version, kind.kind, meta.name),
        api_version=kind.api_version,
        owner=owner.ref if owner else None,
        owner_version=sys.intern(owner.api_version) if owner else "",
        settings_metadata=settings_metadata_of(meta.labels, meta.annotations),
        deleting=bool(meta.deletion_timestamp),
        whole=False,
        generation=meta.generation,
    )


def custom_pod_owner_of(kind: Kind, found: Unstructured, team_label: str = DEFAULT_TEAM_LABEL) -> PodOwner:
    """A custom resource's `template` need not be a pod's."""
    try:
        spec = msgspec.convert(found.spec, ControllerSpec)
    except msgspec.ValidationError:
        spec = ControllerSpec()
    return pod_owner_of(kind, Controller(found.metadata, spec), team_label)


def _selector(ref: Ref, spec: ControllerSpec, found: Controller) -> Selector:
    if ref.built_in and ref.kind == "CronJob":
        return selectors.of_labels(found.template.metadata.labels if found.template else {})
    is_plain = ref.built_in and ref.kind == "ReplicationController"
    return selectors.of_labels(mapping(spec.selector)) if is_plain else label_selector(spec.selector)


def _max_surge(ref: Ref, spec: ControllerSpec) -> str:
    strategy = mapping(spec.strategy or spec.update_strategy)
    if (ref.group, ref.kind) != (ROLLOUTS.group, ROLLOUTS.kind):
        return str(mapping(strategy.get("rollingUpdate")).get("maxSurge") or "")
    # Argo Rollouts keeps the old version whole while it shifts traffic to the new one.
    canary = mapping(strategy.get("canary"))
    if "blueGreen" in strategy or (canary.get("trafficRouting") and not canary.get("dynamicStableScale")):
        return "100%"
    return str(canary.get("maxSurge", "25%"))


def _trouble(found: Controller) -> Trouble | None:
    for condition in found.status.conditions if found.status else ():
        if (condition.type, condition.status) == ("ReplicaFailure", "True"):
            return Trouble("The cluster refuses some of its pods (ReplicaFailure).")
        if condition.reason == "ProgressDeadlineExceeded":
            return Trouble("Its last rollout is stuck (ProgressDeadlineExceeded).")
    return None


def _sync_object(kind: str, namespace: str, name: str) -> SyncObject | None:
    return SyncObject(kind, namespace, name) if kind in ("RootSync", "RepoSync") else None


def _is_goldilocks_controller(program: ContainerSpec) -> bool:
    return image_of(program)[0] == "goldilocks" and "controller" in " ".join(program.command_line).split()


def _recommender(found: Controller, programs: list[ContainerSpec]) -> Recommender | None:
    meta, template = found.metadata, found.template
    labels = meta.labels | (template.metadata.labels if template else {})
    program = next((program for program in programs if "vpa-recommender" in program.image), None)
    # A shop has components called "recommender" too, so that label needs a second sign.
    labelled = labels.get("app") == "vpa-recommender" or (
        labels.get("app.kubernetes.io/component") == "recommender"
        and re.search(
            r"vpa|vertical|autoscal|--recommender-name",
            f"{meta.name} {labels} {[(one.image, one.command_line) for one in programs]}",
        )
    )
    if program is None and not labelled:
        return None
    program = program or programs[0]
    flags = flags_in(program.command_line)
    return Recommender(
        name=flags.get("recommender-name") or "default",
        source="deployment",
        location=f"{meta.namespace}/{meta.name}",
        version=image_of(program)[1],
        running=bool(found.spec and found.spec.replicas != 0),
        parameters=parameters_from(flags),
    )
