"""Reading workloads back from a checkout: which resources the cluster would get from these files."""

from typing import NamedTuple

from msgspec.structs import replace

from collectors.gitops.editor import targets
from collectors.gitops.editor.environments import Environments, Found
from collectors.gitops.editor.errors import NotRendered, SkipWorkload
from collectors.gitops.editor.finding import Finder
from collectors.gitops.editor.objects import OVERRIDES, Key, at, list_at, map_at, text_at
from collectors.gitops.editor.tasks import skip
from collectors.gitops.values import Wanted
from sizing.advice import mesh
from sizing.changes import Skip
from sizing.ledger.resizes import FIELDS, Size
from sizing.patches import autoscalers
from sizing.patches.manifests import override_key
from sizing.quantities import amount, resources
from sizing.values import Json, Resources
from sizing.workloads import POD_LEVEL, Container, Hpa, SyncObject, Workload


class InGit(NamedTuple):
    workload: Workload  # the live one, with the resources and the autoscalers' targets of the files
    files: frozenset[str]  # all that go into rendering it


def read_workload(environments: Environments, finder: Finder, wanted: Wanted) -> InGit | Skip:
    live = wanted.workload
    try:
        found = finder.find(wanted)
        manifest = environments.render(found.environment)[found.key]
        if "duplicates" in manifest:
            raise SkipWorkload("ambiguous", f"{found.key} is rendered twice.")
    except SkipWorkload as reason:
        return skip(wanted, None, reason)
    if live.sync_object:
        workload = _with_overrides(live, live.sync_object, manifest)
    elif targets.has_pod_template(live, found.key, manifest):
        workload = _with_template(live, map_at(manifest, *found.key.ref.template_path))
    else:
        containers = (_in_operators_resource(wanted, container, found.key, manifest) for container in live.containers)
        workload = replace(live, containers=tuple(containers))
    hpas = tuple(_with_target(environments, finder, found, hpa) for hpa in live.hpas)
    files = frozenset(file for environment in found.environment.lineage() for file in environments.files(environment))
    return InGit(replace(workload, hpas=hpas), files)


def _with_template(live: Workload, template: Json) -> Workload:
    specs = [*list_at(template, "spec", "initContainers"), *list_at(template, "spec", "containers")]
    by_name = {text_at(spec, "name"): spec for spec in specs}
    containers = tuple(
        _with_resources(container, by_name[container.name]) if container.name in by_name else container
        for container in live.containers
    )
    pod_level = _with_resources(live.pod_level or Container(POD_LEVEL), map_at(template, "spec"))
    annotations = map_at(template, "metadata", "annotations")
    return replace(
        live,
        containers=containers,
        pod_level=pod_level if Size.of(pod_level) != Size() else None,
        proxy_annotations={key: str(annotations[key]) for key in mesh.KEYS if key in annotations},
    )


def _with_resources(live: Container, spec: Json) -> Container:
    """A value that is no amount, such as a variable, counts as the live one."""
    written = map_at(spec, "resources")
    size = Size(resources(written.get("requests")), resources(written.get("limits")))
    unreadable = [field for field in FIELDS if at(written, *field) is not None and size[field] is None]
    size = size.taking(unreadable, Size.of(live))
    return replace(live, requests=size.requests, limits=size.limits)


def _in_operators_resource(wanted: Wanted, container: Container, key: Key, manifest: Json) -> Container:
    """A value that the resource does not set is the operator's default."""
    try:
        block = wanted.blocks.get(container.name) or targets.block_of(wanted.workload, container.name, key, manifest)
    except SkipWorkload:
        return container
    size = targets.size_at(manifest, block)
    size = size.taking([field for field in FIELDS if size[field] is None], Size.of(container))
    return replace(container, requests=size.requests, limits=size.limits)


def _with_overrides(live: Workload, sync_object: SyncObject, manifest: Json) -> Workload:
    overrides = map_at(manifest, *OVERRIDES)

    def overridden(container: Container, side: str) -> Resources:
        entry = map_at(overrides, container.name)
        default: Resources = getattr(container, side)
        return Resources.each(lambda r: amount(r, entry.get(override_key(side, r))) or default[r])

    containers = tuple(
        replace(container, requests=overridden(container, "requests"), limits=overridden(container, "limits"))
        for container in live.containers
    )
    entries = tuple({"containerName": name} | map_at(overrides, name) for name in overrides)
    return replace(live, containers=containers, sync_object=replace(sync_object, overrides=entries))


def _with_target(environments: Environments, finder: Finder, found: Found, hpa: Hpa) -> Hpa:
    try:
        scaler = finder.beside(found, autoscalers.target_of(hpa))
        manifest = environments.render(scaler.environment)[scaler.key]
    except (SkipWorkload, NotRendered):
        return hpa
    path = autoscalers.operations(hpa, hpa.percent)[-1]["path"]
    percent = text_at(manifest, *(int(step) if step.isdigit() else step for step in path.split("/")[1:]))
    return replace(hpa, percent=int(percent)) if percent.isdecimal() else hpa
