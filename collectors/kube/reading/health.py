"""Telling from a pod's status whether it is in trouble."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from collectors.kube.reading.objects import ContainerStatus, Pod, moment
from sizing.values import Value
from sizing.workloads import Trouble

# Pods get this long to start. The kubelet also resets its crash backoff once a container has run for this long.
PATIENCE = timedelta(minutes=10)
LOOPING_RESTARTS = 3
_STUCK = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
}
_OVER_ITS_REQUEST = re.compile(r"Container (\S+) was using")


class TimedTrouble(Value, frozen=True):
    """Some states count only once they have lasted, and others only while they are recent."""

    trouble: Trouble
    after: datetime | None = None
    until: datetime | None = None


def trouble_at(troubles: Sequence[TimedTrouble], now: datetime) -> Trouble | None:
    current = (t for t in troubles if (not t.after or t.after < now) and (not t.until or now < t.until))
    return next((t.trouble for t in current), None)


def troubles_of(pod: Pod) -> Iterator[TimedTrouble]:
    """Yields the pod's troubles, the most specific first."""
    status, owner = pod.status, pod.metadata.controller
    for container in (*status.init_container_statuses, *status.container_statuses):
        if (container.restart_count or not container.ready) and (trouble := _container_trouble(container)):
            yield trouble
    if status.phase == "Pending":
        yield from _trouble_if_lasting("A pod has been Pending for over ten minutes.", pod.metadata.creation_timestamp)
        return
    for condition in status.conditions:
        # A Job's pod may run for hours without ever being meant to be ready.
        if condition.type == "Ready" and condition.status == "False" and not (owner and owner.ref.is_batch):
            yield from _trouble_if_lasting(
                "A pod has not been ready for over ten minutes.", condition.last_transition_time
            )


def _container_trouble(container: ContainerStatus) -> TimedTrouble | None:
    name, waiting = container.name, container.state and container.state.waiting
    restarts = f", after {container.restart_count:,} restarts" if container.restart_count > 1 else ""
    if waiting and waiting.reason in _STUCK:
        return TimedTrouble(Trouble(f"The container {name} is in {waiting.reason}{restarts}.", name))
    # Between two backoffs, a crash loop shows only as a short run that has just ended.
    last = container.last_state and container.last_state.terminated
    began, ended = (moment(last.started_at), moment(last.finished_at)) if last else (None, None)
    if container.restart_count >= LOOPING_RESTARTS and began and ended and ended - began < PATIENCE:
        return TimedTrouble(Trouble(f"The container {name} keeps crashing{restarts}.", name), until=ended + PATIENCE)
    return None


def _trouble_if_lasting(description: str, since: str | None) -> Iterator[TimedTrouble]:
    if began := moment(since):
        yield TimedTrouble(Trouble(description), after=began + PATIENCE)


def eviction_for_memory(pod: Pod) -> tuple[datetime, Sequence[str]] | None:
    """Returns when the kubelet evicted the pod for memory pressure, and the containers to blame.

    A pod that the kubelet only refused to admit does not count.
    """
    status = pod.status
    if status.reason != "Evicted" or "low on resource: memory" not in status.message:
        return None
    ends = (s.state.terminated.finished_at for s in status.container_statuses if s.state and s.state.terminated)
    disruptions = (c.last_transition_time for c in status.conditions if c.type == "DisruptionTarget")
    transitions = (c.last_transition_time for c in status.conditions)
    times = (disruptions, ends, transitions, [status.start_time], [pod.metadata.creation_timestamp])
    at = next(filter(None, (max(filter(None, map(moment, source)), default=None) for source in times)), None)
    names = [container.name for container in pod.spec.containers]
    blamed = [name for name in names if name in _OVER_ITS_REQUEST.findall(status.message)]
    return (at, blamed or names) if at else None
