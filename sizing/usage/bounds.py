"""The highest usage that one container of a workload can have had. A sample above it is a fault of the metrics."""

import math
from collections.abc import Mapping, Sequence

from sizing.quantities import GI
from sizing.values import Resource, Resources
from sizing.workloads import Container, Workload

STARTUP = 900  # a new pod gets this many seconds for its first samples
MOST_OVER_LIMIT = 2
_MOST_OVER_LATER_LIMIT = 10  # an earlier pod may have had a higher limit
# A node has more than its room for pods, and an earlier node may have been larger.
_MOST_OVER_ROOM = 10
_LARGEST_MACHINE = Resources(2_000_000, 32 * 1024 * GI)


class UsageBounds:
    def __init__(self, workload: Workload, name: str, nodes: Sequence[Resources]) -> None:
        """`nodes` is the room on the largest nodes that its pods may use."""
        running = workload.running_containers(name)
        containers = [container for _, container in running]
        containers += [container for container in workload.containers if container.name == name]
        self._reuses_names = workload.reuses_pod_names
        self._running = {pod.name: (pod, memory_limit(container)) for pod, container in running}
        self._of_earlier_pods = _MOST_OVER_LATER_LIMIT * max(map(memory_limit, containers), default=math.inf)
        self._of_node = _LARGEST_MACHINE
        # Of a DaemonSet's nodes, only the smallest is known.
        if nodes and not workload.ref.is_daemon:
            # An autoscaler may add a large node only for as long as a large pod runs.
            specs = [*containers, *filter(None, [workload.pod_level])]
            sizes = [*nodes, *(side for spec in specs for side in (spec.requests, spec.limits))]
            self._of_node = Resources.each(lambda r: _MOST_OVER_ROOM * max(size.amount(r) for size in sizes))

    def within_node(self, resource: Resource, samples: Mapping[float, float]) -> Mapping[float, float]:
        """Takes a pod's samples, by time. A CPU limit is no bound, since a kubelet need not enforce it."""
        most = self._of_node.amount(resource) or math.inf
        if max(samples.values(), default=0) <= most:
            return samples
        return {at: used for at, used in samples.items() if used <= most}

    def within_limit(self, name: str, memory: Mapping[float, float]) -> Mapping[float, float]:
        """Takes a pod's working sets, by time."""
        most = self._of_earlier_pods
        since = 0.0
        if name in self._running:
            pod, limit = self._running[name]
            most = MOST_OVER_LIMIT * limit
            since = pod.since.timestamp() + STARTUP if self._reuses_names else 0
        if max(memory.values(), default=0) <= most:
            return memory
        return {at: used for at, used in memory.items() if used <= (most if at > since else self._of_earlier_pods)}


def memory_limit(container: Container) -> float:
    return container.limits.memory or math.inf
