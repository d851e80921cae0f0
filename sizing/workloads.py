"""What a cluster runs, reduced to what the rules need."""

from datetime import datetime
from typing import Literal

from msgspec import field

from sizing.derived import DerivedValue
from sizing.heaps import Heap
from sizing.placement import ANYWHERE, Placement
from sizing.values import NOTHING, Resource, Resources, Value

Role = Literal["main", "injected", "native_sidecar", "init", "stale"]
TemplateSource = Literal["own", "reference", "child", "pod"]
Tool = Literal["helm", "flux", "argocd", "config_sync", "operator"]

POD_LEVEL = ""  # stands for a pod's own `spec.resources` where a container's name is expected
GROUP_KIND = "Pods"  # of the pods that share a label's value. The label stands for the API group.

BUILT_IN_GROUPS = {
    "Deployment": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "ReplicaSet": "apps",
    "ReplicationController": "",
    "CronJob": "batch",
    "Job": "batch",
}


class Ref(Value, frozen=True, order=True):
    """Names a workload within its namespace."""

    group: str
    kind: str
    name: str

    @classmethod
    def of(cls, api_version: str, kind: str, name: str) -> "Ref":
        """The VPA knows a built-in kind by its name, whichever of Kubernetes' own groups a reference gives."""
        group = api_version.rpartition("/")[0]
        if kind in BUILT_IN_GROUPS and group in ("", "apps", "batch", "extensions"):
            group = BUILT_IN_GROUPS[kind]
        return cls(group, kind, name)

    @classmethod
    def of_group(cls, label: str, value: str) -> "Ref":
        return cls(label, GROUP_KIND, value)

    @property
    def is_group(self) -> bool:
        return self.kind == GROUP_KIND

    @property
    def built_in(self) -> bool:
        return BUILT_IN_GROUPS.get(self.kind) == self.group

    @property
    def template_path(self) -> tuple[str, ...]:
        """Where an object of this kind has its pod template."""
        return ("spec", "jobTemplate", "spec", "template") if self.kind == "CronJob" else ("spec", "template")

    @property
    def is_batch(self) -> bool:
        return self.group == "batch" or self.is_group

    @property
    def is_job(self) -> bool:
        return self.is_batch and self.kind == "Job"

    @property
    def is_daemon(self) -> bool:
        return self.built_in and self.kind == "DaemonSet"

    @property
    def slug(self) -> str:
        """The kind as routes and kubectl spell it."""
        if self.built_in or not self.group:
            return self.kind.lower()
        return f"{self.kind}.{self.group}".lower().replace("/", ".")

    def __str__(self) -> str:
        return f"{self.slug}/{self.name}"


class SettingsMetadata(Value, frozen=True):
    """The labels and annotations of an object that mean something to Justright."""

    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


NO_SETTINGS_METADATA = SettingsMetadata()


class Container(Value, frozen=True):
    name: str
    requests: Resources = NOTHING
    limits: Resources = NOTHING
    role: Role = "main"
    oddities: tuple[str, ...] = ()
    heaps: tuple[Heap, ...] = ()
    restarts_on: tuple[Resource, ...] = ()  # the resources whose resizePolicy is RestartContainer
    other_resources: tuple[str, ...] = ()  # of a mesh's proxy: what it requests or limits beside CPU and memory
    threads: int = 0  # of Linkerd's proxy: its minimum of worker threads
    by_annotations: bool = False  # a mesh's proxy that stands in the template for its annotations
    copy_of: str = ""  # of a mesh's init container: the proxy whose resources it gets
    start_seconds: int = 0  # how long its probes allow it to take to start; 0 without probes
    derived: tuple[DerivedValue, ...] = ()  # from its resources, by any container of the pod


class RunningPod(Value, frozen=True, array_like=True):
    name: str
    since: datetime  # when the last of its containers first started
    stopped: tuple[str, ...] = ()  # the containers that have ended, or wait to restart
    node: str = ""


class PodSet(Value, frozen=True):
    """A group of equivalent live pods, so that a DaemonSet on a thousand nodes takes little memory."""

    containers: tuple[Container, ...]
    owner: Ref
    count: int = 1
    running: bool = True
    scheduled: bool = True
    mature: bool = False  # started at least twelve hours ago
    boosted: bool = False
    observed: tuple[str, ...] | None = None  # the annotation vpaObservedContainers, if it parses
    oom_after: tuple[tuple[str, int], ...] = ()  # container, and the seconds that it ran until its last OOM kill
    pod_level: Container | None = None
    members: tuple[RunningPod, ...] = ()  # empty unless they run

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)


class Kill(Value, frozen=True):
    """One OOM kill or eviction for memory, with the memory that the container had then."""

    container: str
    pod: str
    at: datetime
    request: int | None = None
    limit: int | None = None


class Hpa(Value, frozen=True):
    """One utilisation target of an HPA or of a KEDA ScaledObject: the only sort that depends on requests."""

    name: str
    resource: Resource
    percent: int
    container: str | None = None
    scaled_object: str | None = None
    index: int = 0  # in spec.metrics, or in the ScaledObject's spec.triggers
    min_replicas: int = 1


class UsageTarget(Value, frozen=True):
    """An autoscaler's AverageValue: the usage of a pod, or of one container, at which it adds replicas."""

    resource: Resource
    amount: int
    container: str | None = None


class Scaling(Value, frozen=True):
    """What a workload's autoscalers say beside their utilisation targets."""

    max_replicas: int = 0
    usage_targets: tuple[UsageTarget, ...] = ()


NO_SCALING = Scaling()


class Trouble(Value, frozen=True):
    """Why a workload is unhealthy."""

    description: str  # a sentence
    container: str | None = None


class Overlap(Value, frozen=True):
    """Pods of another owner that a workload's selector matches too."""

    owner: str
    containers: tuple[str, ...]  # the container names that both have


class DisruptionBudget(Value, frozen=True):
    """A PodDisruptionBudget that selects a workload's pods."""

    name: str
    allows_eviction: bool  # of a ready pod, just now


class Manager(Value, frozen=True):
    """The tool that applies a workload's manifest, and so would undo or refuse a change made with kubectl."""

    tool: Tool
    name: str
    helm_release: str | None = None  # if Helm installed it, by itself or for Flux
    from_chart: bool = False  # its manifest is rendered from a Helm chart


class Claim(Value, frozen=True):
    """A deployer that an object's labels or annotations name. Whoever can edit the object can write them."""

    kind: str  # Application, Kustomization, HelmRelease, RootSync or RepoSync
    namespace: str  # empty for Argo CD's own
    name: str
    is_guess: bool = False  # the label may mean something else


class SyncObject(Value, frozen=True):
    """The RootSync or RepoSync that a Config Sync reconciler serves."""

    kind: str
    namespace: str
    name: str
    readable: bool = True
    strategy: str | None = None
    overrides: tuple[dict[str, str], ...] = ()


class Workload(Value, frozen=True):
    ref: Ref
    api_version: str
    settings_metadata: SettingsMetadata = field(default=NO_SETTINGS_METADATA, name="marks")  # its stored JSON key
    containers: tuple[Container, ...] = ()
    source: TemplateSource = "own"
    source_ref: Ref | None = None  # the object that holds the template, if not the workload itself
    pod_level: Container | None = None  # the template's `spec.resources`, which the containers share
    operator: Ref | None = None  # an owner that the VPA can't target, and that may undo a patch
    desired: int | None = None
    deleting: bool = False
    pods: tuple[PodSet, ...] | None = ()  # newest first; None if pods can't be read
    hpas: tuple[Hpa, ...] = ()
    scaling: Scaling = NO_SCALING
    sync_object: SyncObject | None = None
    manager: Manager | None = None
    claims: tuple[Claim, ...] = ()
    team: str | None = None
    placement: Placement = ANYWHERE
    overhead: Resources = NOTHING  # of its RuntimeClass
    priority_class: str = ""
    priority: int | None = None
    does_nothing: bool = False  # its containers only pause or sleep
    scopes: tuple[str, ...] = ()  # which of the quota scopes Terminating and CrossNamespacePodAffinity its pods have
    parallelism: int = 1  # of a Job
    surge: int = 0  # the pods that a rollout adds before it removes any
    budgets: tuple[DisruptionBudget, ...] = ()
    troubles: tuple[Trouble, ...] = ()
    oom_restarts: dict[str, int] = {}  # by container: the most restarts in one pod that last ended in an OOM kill
    overlaps: tuple[Overlap, ...] = ()
    unlabelled: bool = False  # a CronJob whose pod template has no labels
    proxy_annotations: dict[str, str] = {}  # those of the pod template that set the resources of a mesh's proxy
    template_lacks: tuple[str, ...] = ()  # which of `metadata` and its `annotations` a custom resource's template lacks
    scalable: bool = True  # a VPA can target it. If not, it is known from its pods, and the following are set.
    pods_finish: bool = False
    pod_names: tuple[str, ...] = ()  # of its newest pods, finished or not
    group_labels: tuple[str, ...] = ()  # of a group: the grouping labels up to its own, in their order
    unread_kind: str = ""  # its resource's name, if Justright may not list that
    idle_since: datetime | None = None  # when its last pod was found gone

    @property
    def is_batch(self) -> bool:
        """Whether its pods come and go, so that those of one moment say nothing about a month."""
        return self.ref.is_batch or self.pods_finish

    @property
    def reuses_pod_names(self) -> bool:
        return self.ref.kind == "StatefulSet" or not self.ref.built_in

    @property
    def has_mixed_sizes(self) -> bool:
        """Whether it has no template, and its pods disagree on what a container requests or is limited to."""
        if self.scalable:
            return False
        written = {container.name for container in self.containers}
        containers = (c for pods in self.pods or () for c in pods.containers if c.name in written)
        sizes = {(container.name, container.requests, container.limits) for container in containers}
        has_mixed_pod_levels = len({pods.pod_level for pods in self.pods or ()}) > 1
        return has_mixed_pod_levels or len(sizes) > len({name for name, _, _ in sizes})

    @property
    def has_monthly_cost(self) -> bool:
        """Whether one pod's requests times the running pods is what it requests through a month."""
        return not (self.is_batch or self.has_mixed_sizes)

    @property
    def is_placeholder(self) -> bool:
        """Whether the pods only reserve room on the nodes, and are preempted by any other pod."""
        return self.does_nothing and (self.priority or 0) < 0

    @property
    def is_dormant(self) -> bool:
        """Whether a change of its template starts no pod just now."""
        return self.is_batch or (not self.desired and not self.pods)

    @property
    def planned_pods(self) -> int:
        if self.is_batch:
            return max(self.parallelism, 1)
        return self.desired or sum(pods.count for pods in self.pods or ()) or 1

    @property
    def most_pods(self) -> int:
        return max(self.planned_pods, self.scaling.max_replicas)

    @property
    def has_one_template(self) -> bool:
        """False for a custom resource whose children run different containers."""
        main = {container.name for container in self.containers if container.role == "main"}
        return self.source != "child" or all(main <= {c.name for c in pods.containers} for pods in self.pods or ())

    @property
    def running(self) -> tuple[PodSet, ...]:
        return tuple(pods for pods in self.pods or () if pods.running)

    @property
    def runs_steadily(self) -> bool:
        """Whether it should have samples from just now."""
        return bool(self.running) and not self.is_batch

    def has_run_since(self, moment: datetime) -> bool:
        return any(pod.since <= moment for pods in self.running for pod in pods.members)

    def running_with(self, container: str) -> tuple[PodSet, ...]:
        """A custom resource's children may each run other containers."""
        return tuple(pods for pods in self.running if self.source != "child" or pods.container(container))

    def running_containers(self, name: str) -> list[tuple[RunningPod, Container]]:
        """Returns each pod in which that container runs now, unless it is an init container."""
        specs = ((pods, pods.container(name)) for pods in self.running)
        return [
            (pod, container)
            for pods, container in specs
            if container and container.role != "init"
            for pod in pods.members
            if name not in pod.stopped
        ]

    @property
    def replicas(self) -> int | None:
        return None if self.pods is None else sum(pods.count for pods in self.running)

    def replicas_with(self, container: str) -> int:
        running = self.running if container == POD_LEVEL else self.running_with(container)
        return sum(pods.count for pods in running)

    def runs_in_only_some_pods(self, container: str) -> bool:
        return 0 < self.replicas_with(container) < (self.replicas or 0)
