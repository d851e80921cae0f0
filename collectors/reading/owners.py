"""Finding a namespace's workloads by the VPA's rule: the topmost owner that is built in or can be scaled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from collectors.cluster import kinds
from collectors.reading.controllers import Node
from collectors.reading.pods import SeenPod
from sizing.namespaces import Unknown
from sizing.settings.keys import read_own
from sizing.workloads import Ref

GroupKind = tuple[str, str]
_BETWEEN = {"Deployment": [kinds.REPLICA_SETS], "CronJob": [kinds.JOBS]}


class Target(NamedTuple):
    """An object that a VPA can target, with all that belongs to it."""

    node: Node
    lender: Node | None  # the Deployment that holds a Rollout's template
    children: Sequence[Node]
    ancestors: Sequence[Ref]
    pods: Sequence[SeenPod]
    pods_known: bool


class Family:
    """Who owns whom in one namespace. `scalable` are the custom kinds that a VPA can target."""

    def __init__(self, nodes: Sequence[Node], scalable: Set[GroupKind], unreadable: frozenset[GroupKind]) -> None:
        self._nodes = {node.ref: node for node in nodes}
        self._scalable, self._unreadable = scalable, unreadable
        self._tops = {ref: self._top(node) for ref, node in self._nodes.items()}

    def top_of(self, pod: SeenPod) -> Ref | None:
        return self._tops.get(pod.shape.owner)

    def _top(self, node: Node) -> Ref | None:
        """None where that can't be told: an owner is unreadable, is missing, or owns itself.

        The VPA reads a custom resource through its /scale, which names no owners, so its walk ends at the first one.
        """
        seen = {node.ref}
        while node.ref.built_in and node.owner and self._may_be_target(owner := node.owner):
            if owner in seen or owner not in self._nodes:
                return None
            seen.add(owner)
            node = self._nodes[owner]
        return node.ref

    def _may_be_target(self, ref: Ref) -> bool:
        return ref.built_in or (ref.group, ref.kind) in self._scalable or (ref.group, ref.kind) in self._unreadable

    def _ancestors(self, node: Node | None) -> Iterator[Ref]:
        seen = set()
        while node and (owner := node.owner) and owner not in seen:
            seen.add(owner)
            yield owner
            node = self._nodes.get(owner)

    def targets(self, pods: Sequence[SeenPod], keep: Set[Ref]) -> tuple[list[Target], Unknown]:
        """`keep` names the Jobs to list although they have no strategy."""
        pods_of: dict[Ref | None, list[SeenPod]] = defaultdict(list)
        for pod in pods:
            pods_of[self.top_of(pod)].append(pod)
        children: dict[Ref | None, list[Node]] = defaultdict(list)
        for ref, top in self._tops.items():
            if ref != top:
                children[top].append(self._nodes[ref])
        lenders = {node.template_from for node in self._nodes.values()}
        outer = {node.owner for node in self._nodes.values() if node.owner and not node.ref.built_in}
        unknown = {node.ref for node in children[None]}
        # A Rollout that can't be read may have its template in any Deployment that is scaled to zero.
        hidden_lenders = any(node.owner and node.owner.kind == kinds.ROLLOUTS.kind for node in children[None])

        found = []
        for ref in sorted(ref for ref, top in self._tops.items() if ref == top):
            node, own_pods = self._nodes[ref], pods_of[ref]
            pods_known = self._pods_known(ref, own_pods)
            if ref in lenders and not own_pods and (pods_known or node.desired == 0):
                continue
            if (ref in outer and not ref.built_in and pods_known and not (own_pods or children[ref])) or not is_listed(
                node, keep
            ):
                continue
            if not node.whole or (hidden_lenders and node.desired == 0 and ref.kind == "Deployment"):
                unknown.add(ref)
                continue
            lender = self._nodes.get(node.template_from) if node.template_from else None
            found.append(Target(node, lender, children[ref], list(self._ancestors(node)), own_pods, pods_known))
        return found, Unknown(self._unreadable, frozenset(unknown))

    def _pods_known(self, ref: Ref, found: Sequence[SeenPod]) -> bool:
        between = _BETWEEN.get(ref.kind, []) if ref.built_in else kinds.WORKLOADS
        return bool(found) or all((kind.group, kind.kind) not in self._unreadable for kind in (kinds.PODS, *between))


def is_listed(node: Node, keep: Set[Ref]) -> bool:
    """Jobs that no CronJob owns come and go by the thousand, and matter only if someone singled them out."""
    return not node.ref.is_job or node.ref in keep or read_own(node.marks, "workload").mentions("strategy")
