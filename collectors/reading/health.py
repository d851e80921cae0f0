"""Telling from a pod's status whether it is in trouble."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from collectors.reading.objects import ContainerStatus, Pod, moment
from sizing.workloads import Trouble

# A start takes a while, and the kubelet forgets a crash once a container has run for this long.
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


def trouble_of(pod: Pod, now: datetime) -> Trouble | None:
    status = pod.status
    for container in (*status.init_container_statuses, *status.container_statuses):
        if (container.restart_count or not container.ready) and (found := _of_container(container, now)):
            return found
    if status.phase == "Pending":
        return (
            Trouble("A pod has been Pending for over ten minutes.")
            if _is_old(pod.metadata.creation_timestamp, now)
            else None
        )
    if any(
        one.type == "Ready" and one.status == "False" and _is_old(one.last_transition_time, now)
        for one in status.conditions
    ):
        # A Job's pod may run for hours without ever being meant to be ready.
        owner = pod.metadata.controller
        return None if owner and owner.ref.is_batch else Trouble("A pod has not been ready for over ten minutes.")
    return None


def _of_container(container: ContainerStatus, now: datetime) -> Trouble | None:
    name, waiting = container.name, container.state and container.state.waiting
    restarts = f", after {container.restart_count:,} restarts" if container.restart_count > 1 else ""
    if waiting and waiting.reason in _STUCK:
        return Trouble(f"The container {name} is in {waiting.reason}{restarts}.", name)
    # Between two waits, a crash loop shows only as a short run that has just ended.
    last = container.last_state and container.last_state.terminated
    began, ended = (moment(last.started_at), moment(last.finished_at)) if last else (None, None)
    if container.restart_count >= LOOPING_RESTARTS and began and ended and max(ended - began, now - ended) < PATIENCE:
        return Trouble(f"The container {name} keeps crashing{restarts}.", name)
    return None


def _is_old(time: str | None, now: datetime) -> bool:
    since = moment(time)
    return since is not None and now - since > PATIENCE


def eviction_for_memory(pod: Pod) -> tuple[datetime, Sequence[str]] | None:
    """When the kubelet evicted it, and the containers to blame. A pod that it merely turned away does not count."""
    status = pod.status
    if status.reason != "Evicted" or "low on resource: memory" not in status.message:
        return None
    ends = (s.state.terminated.finished_at for s in status.container_statuses if s.state and s.state.terminated)
    marked = (one.last_transition_time for one in status.conditions if one.type == "DisruptionTarget")
    others = (one.last_transition_time for one in status.conditions)
    times = (marked, ends, others, [status.start_time], [pod.metadata.creation_timestamp])
    at = next(filter(None, (max(filter(None, map(moment, found)), default=None) for found in times)), None)
    names = [container.name for container in pod.spec.containers]
    blamed = [name for name in names if name in _OVER_ITS_REQUEST.findall(status.message)]
    return (at, blamed or names) if at else None
