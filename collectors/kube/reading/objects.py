"""The few fields of Kubernetes' objects that Justright reads. Decoding skips all others, to save memory."""

from datetime import datetime
from typing import Any

import msgspec

from sizing.placement import Toleration
from sizing.values import Json
from sizing.workloads import Ref

NULL = msgspec.Raw(b"null")


class ApiObject(msgspec.Struct, rename="camel", gc=False):
    pass


class Owner(ApiObject):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    controller: bool | None = False

    @property
    def ref(self) -> Ref:
        return Ref.of(self.api_version, self.kind, self.name)


class Meta(ApiObject):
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


class NamedObject(ApiObject):
    metadata: Meta


class Unstructured(NamedObject):
    """A custom resource, whose shape nothing guarantees."""

    spec: Any = None
    status: Any = None


class Amounts(ApiObject):
    requests: Json = {}
    limits: Json = {}


class ResourceField(ApiObject):
    resource: str = ""
    container_name: str = ""
    divisor: str | int | None = None


class ConfigMap(NamedObject):
    data: dict[str, str] | None = None


class ConfigMapRef(ApiObject):
    name: str = ""
    key: str = ""


class EnvFrom(ApiObject):
    config_map_ref: ConfigMapRef | None = None
    secret_ref: ConfigMapRef | None = None


class EnvSource(ApiObject):
    config_map_key_ref: ConfigMapRef | None = None
    resource_field_ref: ResourceField | None = None


class EnvVar(ApiObject):
    name: str = ""
    value: str | None = None
    value_from: EnvSource | None = None


class DownwardFile(ApiObject):
    path: str = ""
    resource_field_ref: ResourceField | None = None


class DownwardFiles(ApiObject):
    items: list[DownwardFile] | None = None


class VolumeSource(ApiObject):
    downward_api: DownwardFiles | None = msgspec.field(default=None, name="downwardAPI")


class Projection(ApiObject):
    sources: list[VolumeSource] | None = None


class Volume(VolumeSource):
    """It has no name, since that differs between pods that are otherwise alike."""

    projected: Projection | None = None

    @property
    def files(self) -> list[DownwardFile]:
        sources = (self.projected.sources or []) if self.projected else [self]
        return [file for source in sources if source.downward_api for file in source.downward_api.items or ()]


class ResizePolicy(ApiObject):
    resource_name: str = ""
    restart_policy: str = ""


class ContainerSpec(ApiObject):
    name: str = ""
    resources: Amounts | None = None
    restart_policy: str | None = None
    resize_policy: list[ResizePolicy] | None = None
    image: str = ""
    command: list[str] | None = None
    args: list[str] | None = None
    env: list[EnvVar] | None = None
    env_from: list[EnvFrom] | None = None
    startup_probe: Any = None
    liveness_probe: Any = None
    readiness_probe: Any = None

    @property
    def command_line(self) -> list[str]:
        return [*(self.command or ()), *(self.args or ())]


class PodSpec(ApiObject):
    containers: list[ContainerSpec] = []
    init_containers: list[ContainerSpec] = []
    volumes: list[Volume] | None = None
    resources: Amounts | None = None
    overhead: Json | None = None
    node_name: str = ""
    node_selector: Json | None = None
    affinity: Json | None = None
    tolerations: list[Toleration] | None = None
    priority_class_name: str | None = None
    priority: int | None = None
    active_deadline_seconds: int | None = None


class TemplateMeta(ApiObject):
    labels: dict[str, str] = {}
    annotations: Any = None  # a custom resource may hold anything here


class Template(ApiObject):
    metadata: TemplateMeta | None = None
    spec: PodSpec = msgspec.field(default_factory=PodSpec)

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels if self.metadata else {}


class JobSpec(ApiObject):
    template: Template | None = None
    parallelism: int | None = None


class JobTemplate(ApiObject):
    spec: JobSpec | None = None


class ControllerSpec(JobSpec):
    replicas: int | None = None
    job_template: JobTemplate | None = None
    workload_ref: Owner | None = None
    selector: Any = None
    strategy: Any = None
    update_strategy: Any = None


class Condition(ApiObject):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str | None = None
    last_transition_time: str | None = None


class ControllerStatus(ApiObject):
    conditions: list[Condition] = []


class Controller(NamedObject):
    spec: ControllerSpec | None = None
    status: ControllerStatus | None = None

    @property
    def job(self) -> JobSpec | None:
        """The spec that holds the pod template: the object's own, or a CronJob's Job spec."""
        return self.spec and (self.spec.job_template.spec if self.spec.job_template else self.spec)

    @property
    def template(self) -> Template | None:
        return self.job.template if self.job else None


class Terminated(ApiObject):
    reason: str = ""
    started_at: str | None = None
    finished_at: str | None = None


class Waiting(ApiObject):
    reason: str = ""


class Running(ApiObject):
    started_at: str | None = None


class RuntimeState(ApiObject):
    running: Running | None = None
    terminated: Terminated | None = None
    waiting: Waiting | None = None


class ContainerStatus(ApiObject):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    resources: Amounts | None = None
    state: RuntimeState | None = None
    last_state: RuntimeState | None = None


class RawContainerSpec(ApiObject):
    name: str = ""
    resources: Amounts | None = None
    restart_policy: str | None = None
    resize_policy: msgspec.Raw = NULL
    image: str = ""
    command: msgspec.Raw = NULL
    args: msgspec.Raw = NULL
    env: msgspec.Raw = NULL
    startup_probe: msgspec.Raw = NULL
    liveness_probe: msgspec.Raw = NULL
    readiness_probe: msgspec.Raw = NULL


class RawPodSpec(ApiObject):
    """A PodSpec whose larger fields stay undecoded, since most pods have the same spec as another pod."""

    containers: list[RawContainerSpec] = []
    init_containers: list[RawContainerSpec] = []
    volumes: list[Volume] | None = None
    resources: msgspec.Raw = NULL
    overhead: msgspec.Raw = NULL
    node_name: str = ""
    node_selector: msgspec.Raw = NULL
    affinity: msgspec.Raw = NULL
    tolerations: msgspec.Raw = NULL
    priority_class_name: str | None = None
    priority: int | None = None
    active_deadline_seconds: int | None = None
    restart_policy: str = ""


class PodStatus(ApiObject):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: str | None = None
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class PodObject(NamedObject):
    spec: RawPodSpec
    status: PodStatus = msgspec.field(default_factory=PodStatus)


def moment(time: str | None) -> datetime | None:
    """Parses a timestamp. Returns None for one that the API server accepts but is out of range, such as the year 0."""
    if not time or not "1970" <= time < "9000":
        return None
    return datetime.fromisoformat(time)
