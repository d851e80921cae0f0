"""The few fields of Kubernetes' objects that Justright reads. Decoding skips all others, to stay light."""

from datetime import datetime
from typing import Any

import msgspec

from sizing import quantities
from sizing.values import RESOURCE_NAMES, RESOURCES, Json
from sizing.workloads import Container, Ref, Role


class Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class Owner(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool | None = False

    @property
    def ref(self) -> Ref:
        return Ref.of(self.api_version, self.kind, self.name)


class Meta(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Named(Wire):
    metadata: Meta


class Loose(Named):
    """A custom resource, whose shape nothing guarantees."""

    spec: Any = None
    status: Any = None


class Amounts(Wire):
    requests: Json = {}
    limits: Json = {}


class ContainerSpec(Wire):
    name: str = ""
    resources: Amounts | None = None
    restart_policy: str | None = None


class Program(ContainerSpec):
    image: str = ""
    command: list[str] = []
    args: list[str] = []


class TemplateSpec(Wire):
    resources: Amounts | None = None
    containers: list[Program] = []
    init_containers: list[ContainerSpec] = []


class TemplateMeta(Wire):
    labels: dict[str, str] = {}


class Template(Wire):
    metadata: TemplateMeta = msgspec.field(default_factory=TemplateMeta)
    spec: TemplateSpec = msgspec.field(default_factory=TemplateSpec)


class JobSpec(Wire):
    template: Template | None = None


class JobTemplate(Wire):
    spec: JobSpec | None = None


class ControllerSpec(JobSpec):
    replicas: int | None = None
    job_template: JobTemplate | None = None
    workload_ref: Owner | None = None


class Controller(Named):
    spec: ControllerSpec | None = None

    @property
    def template(self) -> Template | None:
        holder = self.spec and (self.spec.job_template.spec if self.spec.job_template else self.spec)
        return holder.template if holder else None


class Terminated(Wire):
    reason: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Wire):
    terminated: Terminated | None = None


class ContainerStatus(Wire):
    name: str = ""
    resources: Amounts | None = None
    state: ContainerState | None = None
    last_state: ContainerState | None = None


class PodSpec(Wire):
    node_name: str = ""
    containers: list[ContainerSpec] = []
    init_containers: list[ContainerSpec] = []


class PodStatus(Wire):
    phase: str = ""
    start_time: datetime | None = None
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class Pod(Named):
    spec: PodSpec
    status: PodStatus = msgspec.field(default_factory=PodStatus)


def containers_of(spec: TemplateSpec | PodSpec, actual: dict[str, Amounts] | None = None) -> tuple[Container, ...]:
    """`actual` is what the kubelet has applied, which after a resize can differ from the spec."""
    roles: list[tuple[ContainerSpec, Role]] = [(container, "main") for container in spec.containers]
    roles += [(c, "native_sidecar" if c.restart_policy == "Always" else "init") for c in spec.init_containers]
    return tuple(_container(c.name, role, (actual or {}).get(c.name) or c.resources or Amounts()) for c, role in roles)


def _container(name: str, role: Role, amounts: Amounts) -> Container:
    oddities = tuple(
        f"{RESOURCE_NAMES[resource]} {label}: {oddity}"
        for label, written in (("request", amounts.requests), ("limit", amounts.limits))
        for resource in RESOURCES
        if (oddity := quantities.oddity(resource, written.get(resource)))
    )
    return Container(name, quantities.resources(amounts.requests), quantities.resources(amounts.limits), role, oddities)
