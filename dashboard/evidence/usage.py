"""A workload's usage, from the checkpoints behind its VPA, set against the VPA's status."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

import msgspec

from collectors.kube import kinds
from collectors.models import Usage, Workload
from sizing.advice.containers import ContainerState, container_states
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import shown_advice
from sizing.usage.checkpoint import Checkpoint
from sizing.usage.estimator import estimate
from sizing.usage.histogram import Bucket
from sizing.values import RESOURCES, Resource, Value

Agreement = Literal["current", "lagging", "missing"]


class ResourceUsage(Value, frozen=True, omit_defaults=False):
    """In millicores or bytes. CPU's shares are of samples, and memory's of daily peaks; recent ones weigh more."""

    checkpoint: Agreement
    note: str | None  # why it lags or is missing
    request: int | None  # in force
    limit: int | None
    target: int | None  # from the VPA's status, which is the truth
    checkpoint_target: int | None = None  # what the checkpoint alone gives, before any cap
    above_request: float | None = None
    p50: int | None = None
    p90: int | None = None
    p95: int | None = None
    p99: int | None = None
    buckets: tuple[Bucket, ...] = ()


class ContainerUsage(Value, frozen=True, omit_defaults=False):
    container: str
    days: float | None
    samples: int | None
    first_sample: datetime | None
    last_sample: datetime | None
    cpu_millicores: ResourceUsage
    memory_bytes: ResourceUsage

    def __getitem__(self, resource: Resource) -> ResourceUsage:
        return self.cpu_millicores if resource == "cpu" else self.memory_bytes


def of(workload: Workload) -> list[ContainerUsage]:
    """One for each container that is shown."""
    snapshot = workload.snapshot
    found = checkpoints(workload, snapshot)
    shown_ones = (
        subject for subject in container_states(snapshot) if subject.name not in snapshot.settings.exclude_containers
    )
    return [of_container(workload, snapshot, subject, found.get(subject.name)) for subject in shown_ones]


def checkpoints(workload: Workload, snapshot: WorkloadSnapshot) -> Mapping[str, Checkpoint]:
    """By container."""
    if snapshot.vpa is None:
        return {}
    rows = Usage.objects.filter(
        cluster=workload.namespace.cluster_id,
        namespace=workload.namespace.name,
        vpa=snapshot.vpa.name,
        built_in=snapshot.recommender.source == "built_in",
    )
    pairs = rows.values_list("container", "checkpoint_json")
    return {container: msgspec.json.decode(text, type=Checkpoint) for container, text in pairs}


def of_container(
    workload: Workload, snapshot: WorkloadSnapshot, subject: ContainerState, checkpoint: Checkpoint | None
) -> ContainerUsage:
    if checkpoint is None:
        why = _why_missing(workload, snapshot, subject)
        cpu, memory = (_bare(subject, resource, "missing", why) for resource in RESOURCES)
        return ContainerUsage(subject.name, None, None, None, None, cpu, memory)
    cpu, memory = (_resource(snapshot, subject, checkpoint, resource) for resource in RESOURCES)
    first, last = checkpoint.first_sample_start, checkpoint.last_sample_start
    return ContainerUsage(subject.name, checkpoint.days, checkpoint.total_samples_count, first, last, cpu, memory)


def _bare(subject: ContainerState, resource: Resource, agreement: Agreement, note: str | None) -> ResourceUsage:
    limit = (subject.running or subject.template).limits[resource]
    return ResourceUsage(agreement, note, subject.in_force[resource], limit, subject.advice.target[resource])


def _resource(
    snapshot: WorkloadSnapshot, subject: ContainerState, checkpoint: Checkpoint, resource: Resource
) -> ResourceUsage:
    histogram, request = checkpoint.histogram(resource), subject.in_force[resource]
    if not histogram:
        why = "The checkpoint has no memory peak yet: the recommender saves each one when its day is over."
        if resource == "cpu" or not checkpoint.total_samples_count:
            why = "The checkpoint has no samples. If that lasts, check that metrics-server reports these pods."
        return _bare(subject, resource, "missing", why)
    # A built-in recommender has a rule of its own, and writes its status from these very samples.
    own = None
    if snapshot.vpa and snapshot.recommender.source != "built_in":
        own = estimate(checkpoint, snapshot.recommender.parameters, len(snapshot.vpa.recommendations)).target[resource]
    note = _lag(snapshot, resource, own, subject.advice.uncapped[resource] or subject.advice.target[resource])
    p50, p90, p95, p99 = (histogram.percentile(resource, fraction) for fraction in (0.5, 0.9, 0.95, 0.99))
    return msgspec.structs.replace(
        _bare(subject, resource, "lagging" if note else "current", note),
        checkpoint_target=own,
        above_request=histogram.share_above(resource, request) if request else None,
        p50=p50,
        p90=p90,
        p95=p95,
        p99=p99,
        buckets=tuple(histogram.buckets(resource)),
    )


def _lag(snapshot: WorkloadSnapshot, resource: Resource, own: int | None, status: int | None) -> str | None:
    # --humanize-memory rounds the status to two decimals of its unit.
    if not own or not status or abs(own - status) * 200 <= status:
        return None
    if snapshot.recommender.source != "deployment":
        cause = "It is older, or the recommender, whose flags can't be seen, does not use the defaults"
    elif resource == "memory" and status > own:
        cause = "It leaves out the present day's peak, OOM kills included"
    else:
        cause = "It is older than the status"
    return (
        f"The checkpoint lags behind the VPA's status: it gives a target of {shown_advice(resource, own)}, "
        f"and the status {shown_advice(resource, status)}. {cause}. The status is what counts."
    )


def _why_missing(workload: Workload, snapshot: WorkloadSnapshot, subject: ContainerState) -> str:
    if subject.state != "ready":
        return subject.reason
    if snapshot.recommender.source == "built_in":
        return "The recommender has stored no samples yet."
    counts = "The advice comes from the VPA's status, and holds without one."
    if any(problem.source == "checkpoints" for problem in workload.namespace.cluster.problems):
        return f"The checkpoint is missing, because Justright can't list {kinds.CHECKPOINTS.resource}. {counts}"
    return (
        "The checkpoint is missing: it is newer than Justright's last look, it is not valid, or the recommender "
        f"writes none, as with --storage=prometheus. {counts}"
    )
