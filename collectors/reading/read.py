"""One read of a cluster, or of one namespace in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from collectors.cluster import kinds
from collectors.cluster.gateway import ClusterError, Gateway, Kind, NotFound
from collectors.options import DEFAULT_TEAM_LABEL
from collectors.priority import beside, give_way
from collectors.reading import discovery
from collectors.reading.autoscalers import hpas_of, read_vpas
from collectors.reading.controllers import Node, custom_node_of, metadata_node_of, node_of
from collectors.reading.lists import Lister, Progress, by_namespace, decode
from collectors.reading.managers import team_of
from collectors.reading.objects import Controller, Loose, Meta, Named, Pod
from collectors.reading.owners import Family, GroupKind, is_listed
from collectors.reading.pods import PodShrinker, SeenPod
from collectors.reading.policies import budget_of, quotas_of
from collectors.reading.workloads import Neighbours, workload_of
from sizing import limit_ranges
from sizing.namespaces import NamespaceState
from sizing.settings.keys import CONFIG_SYNC_STRATEGY, marks_of
from sizing.vpas.model import mapping, mappings
from sizing.workloads import Hpa, Ref, SyncObject


class Reading:
    """Raises if the cluster fails. Only a kind that is forbidden or absent, or a custom one, may be missing from it."""

    def __init__(
        self,
        gateway: Gateway,
        now: datetime,
        *,
        namespace: str | None = None,
        known_kinds: Iterable[Kind] = (),
        progress: Progress | None = None,
        team_label: str = DEFAULT_TEAM_LABEL,
    ) -> None:
        self._gateway, self._lister = gateway, Lister(gateway, namespace, progress)
        self.now, self.failed, self.absent = now, self._lister.failed, self._lister.absent
        self.namespace, self.bad, self._team_label = namespace, self._lister.bad, team_label
        self.custom_kinds = {(kind.group, kind.kind): kind for kind in known_kinds}
        # Pods take about as long as all the other kinds together.
        pods = beside(lambda: self._lister.attempt(kinds.PODS, Pod, PodShrinker(now)))
        # VPAs come before workloads: one that is seen then has its workload in the later lists, if that exists.
        self.vpas = read_vpas(self._lister)
        self.nodes = [node for kind in kinds.WORKLOADS for node in self._controllers(kind)]
        self._hpas = by_namespace(self._lister.attempt(kinds.HPAS, Loose, lambda f: (f.metadata.namespace, hpas_of(f))))
        self._limits = by_namespace(
            self._lister.attempt(kinds.LIMIT_RANGES, Loose, lambda f: (f.metadata.namespace, f.spec))
        )
        self._quotas = by_namespace(
            self._lister.attempt(kinds.QUOTAS, Loose, lambda f: (f.metadata.namespace, list(quotas_of(f))))
        )
        self._budgets = by_namespace(
            self._lister.attempt(kinds.DISRUPTION_BUDGETS, Loose, lambda f: (f.metadata.namespace, budget_of(f)))
        )
        self.pods: list[SeenPod] = pods.result()
        self._read_custom_owners()
        # Known by its metadata alone, a workload keeps its VPA and its stored advice.
        owning = {*kinds.WORKLOADS, *self.custom_kinds.values()}
        self.nodes += [metadata_node_of(kind, meta) for kind, meta in self.bad if kind in owning]
        self.sync_kinds = tuple(sorted({node.sync_object.kind for node in self.nodes if node.sync_object}))
        self._read_sync_objects()
        self.namespaces = self._read_namespaces(namespace)

    def states(self) -> Iterator[NamespaceState]:
        nodes = by_namespace((node.namespace, node) for node in self.nodes)
        pods = by_namespace((pod.namespace, pod) for pod in self.pods)
        unreadable = frozenset((kind.group, kind.kind) for kind in self.failed if kind not in kinds.OPTIONAL)
        for meta in self.namespaces:
            give_way()
            name, hpas = meta.name, defaultdict[Ref, list[Hpa]](list)
            for target, found_hpas in self._hpas[name]:
                hpas[target] += found_hpas
            family = Family(nodes[name], self.custom_kinds.keys(), unreadable)
            targets, unknown = family.targets(pods[name], self._targets(name))
            budgets = list(filter(None, self._budgets[name]))
            neighbours = Neighbours(family, pods[name], hpas, budgets, team_of(meta, self._team_label))
            yield NamespaceState(
                name=name,
                marks=marks_of(meta.labels, meta.annotations),
                terminating=bool(meta.deletion_timestamp),
                workloads=tuple(workload_of(target, neighbours) for target in targets),
                vpas=None if kinds.VPAS in self.failed or kinds.VPAS in self.absent else tuple(self.vpas[name]),
                limit_range=limit_ranges.combine(
                    [i for spec in self._limits[name] for i in mappings(mapping(spec).get("limits"))]
                ),
                kills={t.node.ref: found for t in targets if (found := tuple(k for p in t.pods for k in p.kills))},
                evictions={
                    t.node.ref: found for t in targets if (found := tuple(k for p in t.pods for k in p.evictions))
                },
                unknown=unknown,
                quotas=tuple(quota for quotas in self._quotas[name] for quota in quotas),
            )

    def _targets(self, namespace: str) -> set[Ref]:
        return {vpa.target for vpa in self.vpas[namespace]}

    def _read_namespaces(self, only: str | None) -> list[Meta]:
        if only is None:
            return self._lister.all(kinds.NAMESPACES, Named, lambda found: found.metadata, metadata_only=True)
        try:
            return [decode(self._gateway.get(kinds.NAMESPACES.path(name=only)), Named).metadata]
        except NotFound as error:
            if f'"{only}" not found' not in str(error):
                raise
            return []

    def _controllers(self, kind: Kind) -> list[Node]:
        shrink = partial(node_of, kind, team_label=self._team_label)
        nodes = self._lister.attempt(kind, Controller, shrink, metadata_only=kind in kinds.USUALLY_OWNED)
        alone = (node for node in nodes if not node.whole and not (node.owner and node.owner.ref.built_in))
        wanted = {
            node.namespace
            for node in alone
            if not (node.owner and node.owner.kind == kinds.ROLLOUTS.kind)
            and is_listed(node, self._targets(node.namespace) if kind is kinds.JOBS else set())
        }
        if len(wanted) > 20:
            return self._lister.attempt(kind, Controller, shrink)
        listers = [Lister(self._gateway, name) for name in sorted(wanted)]
        whole = [node for lister in listers for node in lister.all(kind, Controller, shrink)]
        self.bad += [bad for lister in listers for bad in lister.bad]
        return [node for node in nodes if node.namespace not in wanted] + whole

    def _read_custom_owners(self) -> None:
        """Follows owners upwards, a kind at a time. Kinds known from before count too: they may be scaled to zero."""
        versions = {(kind.group, kind.kind): kind.api_version for kind in self.custom_kinds.values()}
        if self._lister.namespace is None:
            versions.setdefault((kinds.ROLLOUTS.group, kinds.ROLLOUTS.kind), kinds.ROLLOUTS.api_version)
        for vpa in (vpa for vpas in self.vpas.values() for vpa in vpas if not vpa.target.built_in):
            versions.setdefault(
                (vpa.target.group, vpa.target.kind), str(mapping(vpa.spec.get("targetRef")).get("apiVersion"))
            )
        owners = [pod.owner for pod in self.pods if pod.owner] + [node.owner for node in self.nodes if node.owner]
        done: set[GroupKind] = set()
        served: dict[str, str] | None = None
        while True:
            for api_version, name in sorted({(owner.api_version, owner.kind) for owner in owners}):
                if not (ref := Ref.of(api_version, name, "")).built_in:
                    versions.setdefault((ref.group, ref.kind), api_version)
            waiting = sorted(versions.keys() - done)
            if not waiting:
                return
            done.update(waiting)
            served = served or discovery.served_groups(self._gateway)
            found = [node for key in waiting for node in self._custom_nodes(key, served.get(key[0]), versions[key])]
            self.nodes += found
            owners = [node.owner for node in found if node.owner]

    def _custom_nodes(self, key: GroupKind, preferred: str | None, referred: str) -> list[Node]:
        known = self.custom_kinds.pop(key, None)
        for api_version in dict.fromkeys([preferred, referred]) if preferred else ():
            try:
                kind = discovery.scalable_kind(self._gateway, api_version, key[1])
            except NotFound:
                continue
            except ClusterError as error:
                self.failed[known or Kind(api_version, key[1], key[1].lower())] = error
                self.custom_kinds |= {key: known} if known else {}
                return []
            if kind:
                self.custom_kinds[key] = kind
                shrink = partial(custom_node_of, kind, team_label=self._team_label)
                return self._lister.attempt(kind, Loose, shrink, tolerate=ClusterError)
        return []

    def _read_sync_objects(self) -> None:
        """Only a cluster that has reconcilers is asked for the objects that they serve."""
        everywhere = Lister(self._gateway)
        for name in self.sync_kinds:
            kind = kinds.SYNC_OBJECTS[name]
            listed = everywhere.attempt(kind, Loose, partial(_sync_object, name), tolerate=ClusterError)
            found = {(item.namespace, item.name): item for item in listed}
            for index, node in enumerate(self.nodes):
                if (served := node.sync_object) and served.kind == name:
                    unread = replace(served, readable=False) if kind in everywhere.failed else None
                    self.nodes[index] = replace(node, sync_object=found.get((served.namespace, served.name), unread))
        self.failed.update(everywhere.failed)


def _sync_object(kind: str, found: Loose) -> SyncObject:
    meta, overrides = found.metadata, mappings(mapping(mapping(found.spec).get("override")).get("resources"))
    return SyncObject(
        kind,
        meta.namespace,
        meta.name,
        strategy=meta.annotations.get(CONFIG_SYNC_STRATEGY) or None,
        overrides=tuple({key: str(value) for key, value in item.items()} for item in overrides),
    )
