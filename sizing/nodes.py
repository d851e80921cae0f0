"""How large a pod the cluster's nodes can hold. Other pods can move away, so only a node's daemons count against it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from sizing.placement import HOST_NAME, NODE_NAME, Placement, Taint
from sizing.quantities import MI
from sizing.values import NOTHING, RESOURCES, Resources, Value

# What `pods/resize` can do: nothing before Kubernetes 1.33, and in 1.33 all but lowering a memory limit.
Resizing = Literal["none", "no_memory_decrease", "full"]


class NodeGroup(Value, frozen=True):
    """Nodes that are alike in all but their names."""

    labels: dict[str, str]
    allocatable: Resources  # less the static pods
    hosts: tuple[tuple[str, str], ...] = ()  # each node's name and host name
    taints: tuple[Taint, ...] = ()
    devices: tuple[str, ...] = ()
    cordoned: bool = False

    def suits(self, placement: Placement) -> bool:
        if not placement.names_nodes:
            return placement.allows(self.labels, self.taints, self.devices)
        each = (self.labels | {NODE_NAME: name, HOST_NAME: host} for name, host in self.hosts)
        return any(placement.allows(labels, self.taints, self.devices) for labels in each)


class Daemon(Value, frozen=True):
    namespace: str
    name: str
    placement: Placement
    requests: Resources = NOTHING


class Capacity(Value, frozen=True):
    """What the cluster as a whole offers to pods."""

    groups: tuple[NodeGroup, ...] = ()
    daemons: tuple[Daemon, ...] = ()
    priorities: dict[str, int] = {}  # by the name of the PriorityClass
    default_priority_class: str = ""
    resizing: Resizing = "full"
    unread: tuple[str, ...] = ()  # the kinds that could not be listed


class NodeSizes:
    """Works out the room for each placement once, since most workloads have the same one."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self._groups = [(group, [d for d in capacity.daemons if group.suits(d.placement)]) for group in capacity.groups]
        self._known: dict[Placement, tuple[Resources, ...]] = {}

    def for_pod(self, placement: Placement) -> tuple[Resources, ...]:
        """Returns the room on the largest nodes; a pod must fit one. Empty if no node matches, which means unknown."""
        if placement not in self._known:
            self._known[placement] = _largest(self._rooms(placement, None))
        return self._known[placement]

    def for_daemon(self, placement: Placement, namespace: str, name: str) -> tuple[Resources, ...]:
        """A DaemonSet's pod must fit every node that it runs on."""
        rooms = list(self._rooms(placement, (namespace, name)))
        return (Resources.each(lambda r: min(room[r] or 0 for room in rooms)),) if rooms else ()

    def _rooms(self, placement: Placement, itself: tuple[str, str] | None) -> Iterator[Resources]:
        suitable = [pair for pair in self._groups if pair[0].suits(placement)]
        for group, daemons in [pair for pair in suitable if not pair[0].cordoned] or suitable:
            yield _left(group, [daemon for daemon in daemons if (daemon.namespace, daemon.name) != itself])


def _left(group: NodeGroup, daemons: Sequence[Daemon]) -> Resources:
    cpu, memory = (max((group.allocatable[r] or 0) - sum(d.requests[r] or 0 for d in daemons), 0) for r in RESOURCES)
    # Nodes of one type differ by a few Ki, which must not change every workload's advice as they come and go.
    return Resources(cpu, memory - memory % (4 * MI))


def _largest(rooms: Iterable[Resources]) -> tuple[Resources, ...]:
    """Returns the rooms that no other room equals or exceeds in both resources, with the most memory first."""
    kept: list[Resources] = []
    for room in sorted(set(rooms), key=lambda room: (room.memory, room.cpu), reverse=True):
        if not kept or (room.cpu or 0) > (kept[-1].cpu or 0):
            kept.append(room)
    return tuple(kept)


def fits(requests: Resources, room: Resources) -> bool:
    return all((requests[resource] or 0) <= (room[resource] or 0) for resource in RESOURCES)
