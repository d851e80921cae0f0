"""One read of a cluster, or of one namespace in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from collectors.kube import kinds
from collectors.kube.gateway import ClusterError, Forbidden, Gateway, Kind, NotFound
from collectors.kube.reading import discovery
from collectors.kube.reading.cache import Entry, ObjectCache, Objects
from collectors.kube.reading.controllers import PodOwner
from collectors.kube.reading.lists import Lister, Progress, decode
from collectors.kube.reading.objects import Named
from collectors.kube.reading.owners import GroupKind, is_listed
from collectors.kube.reading.pods import PodSummary
from collectors.kube.reading.readers import POLICIES, Reader, namespace_info, reader_of
from collectors.kube.reading.states import Contents, Coverage, namespace_state
from collectors.options import DEFAULT_TEAM_LABEL
from collectors.priority import in_thread, yielding
from sizing.vpas.model import Vpa, mapping
from sizing.vpas.namespaces import NamespaceState

FEW_NAMESPACES = 20


class ClusterSnapshot:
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
        self._gateway, self._progress = gateway, progress
        self.now, self.namespace, self.team_label = now, namespace, team_label
        self.cache = ObjectCache()
        self.failed: dict[Kind, ClusterError] = {}
        self.absent: set[Kind] = set()
        # Of each list, for a watch to go on from. It is None if the kind was asked for in vain.
        self.versions: dict[Kind, str | None] = {}
        self.custom_kinds = {(kind.group, kind.kind): kind for kind in known_kinds}
        self.unscalable_kinds: set[GroupKind] = set()
        # Pods take about as long as all the other kinds together.
        pods = in_thread(lambda: self._list(kinds.PODS))
        # VPAs come before workloads: one that is seen then has its workload in the later lists, if that exists.
        for kind in (kinds.VPAS, *kinds.WORKLOADS, *POLICIES):
            self._list(kind)
        for kind in kinds.USUALLY_OWNED:
            self._list_standalone(kind)
        pods.result()
        self._list_custom_owners()
        # Only a cluster that has reconcilers is asked for the objects that they serve.
        self.sync_kinds = tuple(sorted(_sync_kinds(self.pod_owners)))
        for name in self.sync_kinds:
            self._list(kinds.SYNC_OBJECTS[name], everywhere=True, tolerate=ClusterError)
        self._list_namespaces()

    @property
    def namespaces(self) -> list[str]:
        return sorted(name for name, _ in self.cache.keys(kinds.NAMESPACES))

    @property
    def pod_owners(self) -> list[PodOwner]:
        return self.cache.values(*kinds.WORKLOADS, *self.custom_kinds.values())

    @property
    def pods(self) -> list[PodSummary]:
        return self.cache.values(kinds.PODS)

    @property
    def vpas(self) -> list[Vpa]:
        return self.cache.values(kinds.VPAS)

    def states(self) -> Iterator[NamespaceState]:
        for name in yielding(self.namespaces):
            if kinds.NAMESPACES in (objects := self.cache.namespace(name)):
                yield self.state(name, objects, self.now)

    def state(self, name: str, objects: Objects, now: datetime) -> NamespaceState:
        unreadable = frozenset((kind.group, kind.kind) for kind in self.failed if kind not in kinds.OPTIONAL)
        coverage = Coverage(self.custom_kinds.keys(), unreadable, {*self.failed, *self.absent})
        return namespace_state(name, Contents.of(objects), coverage, self.cache, now)

    def lacks_owners_of(self, objects: Objects) -> bool:
        """Whether these objects lead to a kind that was not listed, and should have been. Raises ClusterError."""
        found = Contents.of(objects)
        named = _custom_kinds_named(found.pod_owners, found.pods, found.vpas)
        new = named.keys() - self.custom_kinds.keys() - self.unscalable_kinds
        new -= {(kind.group, kind.kind) for kind in self.failed}
        served = discovery.served_groups(self._gateway) if new else {}
        if any(self._scalable(key, served, named[key]) for key in new):
            return True
        self.unscalable_kinds |= new
        return bool(_sync_kinds(found.pod_owners) - {*self.sync_kinds})

    def _list(self, kind: Kind, *, everywhere: bool = False, tolerate: type[ClusterError] = Forbidden) -> None:
        lister = Lister(self._gateway, None if everywhere else self.namespace, self._progress)
        reader, self.versions[kind] = reader_of(kind, self.team_label), None
        with lister.tolerating(kind, tolerate):
            self.cache.put_all(kind, list_entries(lister, kind, reader))
            self.versions[kind] = lister.version
        self.failed.update(lister.failed)
        self.absent.update(lister.absent)

    def _list_standalone(self, kind: Kind) -> None:
        """The first list gave only metadata, which is not enough for those that are workloads themselves."""
        vpa_targets = cache(
            lambda namespace: {vpa.target for vpa in self.cache.values(kinds.VPAS, namespace=namespace)}
        )
        wanted = {
            pod_owner.namespace
            for pod_owner in self.cache.values(kind)
            if not (
                pod_owner.whole
                or (pod_owner.owner and (pod_owner.owner.built_in or pod_owner.owner.kind == kinds.ROLLOUTS.kind))
            )
            and is_listed(pod_owner, vpa_targets(pod_owner.namespace))
        }
        reader = replace(reader_of(kind, self.team_label), metadata_only=False)
        for scope in [None] if len(wanted) > FEW_NAMESPACES else sorted(wanted):
            self.cache.put_all(kind, list_entries(Lister(self._gateway, scope), kind, reader))

    def _list_namespaces(self) -> None:
        kind, only = kinds.NAMESPACES, self.namespace
        if only is None:
            lister = Lister(self._gateway, None, self._progress)
            self.cache.put_all(kind, list_entries(lister, kind, reader_of(kind, self.team_label)))
            self.versions[kind] = lister.version
            return
        try:
            meta = decode(self._gateway.get(kind.path(name=only)), Named).metadata
            self.cache.put(kind, Entry.of(meta, namespace_info(meta, self.team_label)))
        except NotFound as error:
            if f'"{only}" not found' not in str(error):
                raise

    def _list_custom_owners(self) -> None:
        """Follows owners upwards, a kind at a time. Kinds known from before count too: they may be scaled to zero."""
        named = _custom_kinds_named(self.pod_owners, self.pods, self.vpas)
        if self.namespace is None:
            named[kinds.ROLLOUTS.group, kinds.ROLLOUTS.kind] = kinds.ROLLOUTS.api_version
        named |= {key: kind.api_version for key, kind in self.custom_kinds.items()}
        served = discovery.served_groups(self._gateway) if named else {}
        done: set[GroupKind] = set()
        while waiting := sorted(named.keys() - done):
            done.update(waiting)
            for key in waiting:
                self._list_custom(key, served, named[key])
            named = _custom_kinds_named(self.cache.values(*self.custom_kinds.values()), (), ())

    def _list_custom(self, key: GroupKind, served: dict[str, str], api_version: str) -> None:
        known = self.custom_kinds.pop(key, None)
        try:
            kind = self._scalable(key, served, api_version)
        except ClusterError as error:
            self.failed[known or Kind(api_version, key[1], key[1].lower())] = error
            self.custom_kinds |= {key: known} if known else {}
            return
        if kind:
            self.custom_kinds[key] = kind
            self._list(kind, tolerate=ClusterError)

    def _scalable(self, key: GroupKind, served: dict[str, str], referred: str) -> Kind | None:
        for api_version in dict.fromkeys([served[key[0]], referred]) if key[0] in served else ():
            try:
                if kind := discovery.scalable_kind(self._gateway, api_version, key[1]):
                    return kind
            except NotFound:
                continue
        return None


def list_entries(lister: Lister, kind: Kind, reader: Reader) -> list[Entry]:
    """The whole list or an error. The lister must be a new one."""

    def keep(found: Named) -> Entry:
        return Entry.of(found.metadata, reader.shrink(found))

    entries = lister.all(kind, reader.shape, keep, metadata_only=reader.metadata_only)
    return entries + [Entry.unreadable(kind, meta) for meta in lister.unreadable]


def _custom_kinds_named(
    pod_owners: Sequence[PodOwner], pods: Sequence[PodSummary], vpas: Sequence[Vpa]
) -> dict[GroupKind, str]:
    """As owners or as targets, each with the API version that names it."""
    owned: Sequence[PodOwner | PodSummary] = [*pod_owners, *pods]
    named = {(one.owner, one.owner_version) for one in owned if one.owner and not one.owner.built_in}
    named |= {
        (vpa.target, str(mapping(vpa.spec.get("targetRef")).get("apiVersion")))
        for vpa in vpas
        if not vpa.target.built_in
    }
    return {(ref.group, ref.kind): api_version for ref, api_version in sorted(named)}


def _sync_kinds(pod_owners: Iterable[PodOwner]) -> set[str]:
    return {pod_owner.sync_object.kind for pod_owner in pod_owners if pod_owner.sync_object}
