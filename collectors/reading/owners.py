"""Finding a namespace's workloads by the VPA's rule: the topmost owner that is built in or can be scaled."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from collectors.cluster import kinds
from collectors.reading.controllers import Node
from collectors.reading.pods import SeenPod, pod_sets
from sizing.namespaces import Unknown
from sizing.settings.keys import read_own
from sizing.values import Value
from sizing.workloads import Container, Hpa, Kill, Ref, TemplateSource, Workload

GroupKind = tuple[str, str]
_BETWEEN = {"Deployment": [kinds.REPLICA_SETS], "CronJob": [kinds.JOBS]}


class Found(Value, frozen=True):
    workloads: tuple[Workload, ...]
    kills: dict[Ref, tuple[Kill, ...]]
    unknown: Unknown


class Family:
    """Who owns whom in one namespace. `scalable` are the custom kinds that a VPA can target."""

    def __init__(self, nodes: Sequence[Node], scalable: Set[GroupKind], unreadable: frozenset[GroupKind]) -> None:
        self._nodes = {node.ref: node for node in nodes}
        self._scalable, self._unreadable = scalable, unreadable
        self._tops = {ref: self._top(node) for ref, node in self._nodes.items()}

    def _top(self, node: Node) -> Ref | None:
        """None where that can't be told: an owner is unreadable, is missing, or owns itself."""
        seen = {node.ref}
        while node.owner and self._may_be_target(owner := node.owner.ref):
            if owner in seen or owner not in self._nodes:
                return None
            seen.add(owner)
            node = self._nodes[owner]
        return node.ref

    def _may_be_target(self, ref: Ref) -> bool:
        return ref.built_in or (ref.group, ref.kind) in self._scalable or (ref.group, ref.kind) in self._unreadable

    def workloads(self, pods: Sequence[SeenPod], hpas: Mapping[Ref, list[Hpa]], keep: Set[Ref]) -> Found:
        """`keep` names the Jobs to list although they have no strategy."""
        pods_of: dict[Ref | None, list[SeenPod]] = defaultdict(list)
        for pod in pods:
            pods_of[self._tops.get(pod.shape.owner)].append(pod)
        children: dict[Ref | None, list[Node]] = defaultdict(list)
        for ref, top in self._tops.items():
            if ref != top:
                children[top].append(self._nodes[ref])
        lenders = {node.template_from for node in self._nodes.values()}
        unknown = {node.ref for node in children[None]}
        # A Rollout that can't be read may have its template in any Deployment that is scaled to zero.
        hidden_lenders = any(node.owner and node.owner.kind == kinds.ROLLOUTS.kind for node in children[None])
        workloads = []
        for ref in sorted(ref for ref, top in self._tops.items() if ref == top):
            node, own_pods = self._nodes[ref], pods_of[ref]
            pods_known = self._pods_known(ref, own_pods)
            if ref in lenders and not own_pods and (pods_known or node.desired == 0):
                continue
            if not is_listed(node, keep):
                continue
            if not node.whole or (hidden_lenders and node.desired == 0 and ref.kind == "Deployment"):
                unknown.add(ref)
                continue
            containers, source, source_ref = self._template(node, children[ref], own_pods)
            workloads.append(
                Workload(
                    ref=ref,
                    api_version=node.api_version,
                    marks=node.marks,
                    containers=containers,
                    source=source,
                    source_ref=source_ref,
                    shares_resources=self._nodes[source_ref or ref].shares_resources,
                    operator=node.owner.ref if node.owner else None,
                    desired=node.desired,
                    deleting=node.deleting,
                    pods=pod_sets(own_pods) if pods_known else None,
                    hpas=tuple(hpas.get(ref, ())),
                    sync_object=node.sync_object,
                )
            )
        kills = {w.ref: found for w in workloads if (found := tuple(k for pod in pods_of[w.ref] for k in pod.kills))}
        return Found(tuple(workloads), kills, Unknown(self._unreadable, frozenset(unknown)))

    def _pods_known(self, ref: Ref, found: Sequence[SeenPod]) -> bool:
        between = _BETWEEN.get(ref.kind, []) if ref.built_in else kinds.WORKLOADS
        return bool(found) or all((kind.group, kind.kind) not in self._unreadable for kind in (kinds.PODS, *between))

    def _template(
        self, node: Node, children: Sequence[Node], pods: Sequence[SeenPod]
    ) -> tuple[tuple[Container, ...], TemplateSource, Ref | None]:
        lender = self._nodes.get(node.template_from) if node.template_from else None
        if lender and lender.containers:
            return lender.containers, "reference", lender.ref
        if node.containers:
            return node.containers, "own", None
        if holders := sorted((c for c in children if c.containers and c.ref.kind != "ReplicaSet"), key=lambda c: c.ref):
            merged = {container.name: container for holder in reversed(holders) for container in holder.containers}
            return tuple(merged.values()), "child", holders[0].ref
        newest = max(pods, key=lambda pod: (pod.live, pod.created), default=None)
        return newest.shape.containers if newest else (), "pod", None


def is_listed(node: Node, keep: Set[Ref]) -> bool:
    """Jobs that no CronJob owns come and go by the thousand, and matter only if someone singled them out."""
    return not node.ref.is_job or node.ref in keep or read_own(node.marks, "workload").mentions("strategy")
