"""The deployers' objects in one cluster, and what a kind of deployer must be able to say about its own."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from collectors.gitops.editor.environments import Deployer
from collectors.gitops.values import Capabilities, GitLocation
from collectors.kube import kinds
from collectors.kube.gateway import ClusterError, Forbidden, Gateway, NotFound
from collectors.kube.reading.discovery import kubernetes_version, served_groups, served_versions
from collectors.kube.reading.lists import Lister
from collectors.kube.reading.managers import claims_of
from collectors.kube.reading.objects import Unstructured
from sizing.values import Json, Value
from sizing.vpas.model import mapping, mappings
from sizing.workloads import Claim

APPLICATION = "Application"


class NoSource(Exception):
    """The message is a sentence that says why a source is not known, or not trusted."""


class MayNotList(NoSource):
    def __init__(self, kind: str) -> None:
        self.resource = kinds.DEPLOYERS[kind].resource
        super().__init__(f"Justright may not list {self.resource}. Grant it that permission.")


class ObjectId(NamedTuple):
    namespace: str
    name: str
    group: str
    kind: str


class LiveObject(Value, frozen=True):
    kind: str
    namespace: str
    name: str
    spec: Json
    status: Json  # only the few small fields that are used
    inventory: frozenset[ObjectId]  # what it says that it applies
    claims: tuple[Claim, ...]
    owner_kind: str
    owner_name: str
    cluster: str = ""  # that has the object

    @property
    def id(self) -> ObjectId:
        return ObjectId(self.namespace, self.name, kinds.DEPLOYERS[self.kind].group, self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class LiveObjects:
    """Lists each kind at most once, when it is first needed. Its methods raise NoSource and ClusterError."""

    def __init__(self, gateway: Gateway, cluster: str = "", *, only_applications: bool = False) -> None:
        self._gateway = gateway
        self._cluster = cluster
        self._only_applications = only_applications
        self._failures: dict[str, ClusterError] = {}
        self.served_kinds: set[str] = set()  # among those that have been asked for
        self._lists: dict[tuple[str, str], dict[str, list[LiveObject]] | None] = {}

    def all(self, kind: str, namespace: str = "") -> list[LiveObject]:
        objects = (obj for namesakes in self._by_name(kind, namespace).values() for obj in namesakes)
        return [obj for obj in objects if namespace in ("", obj.namespace)]

    def named(self, kind: str, namespace: str, name: str) -> list[LiveObject]:
        """Without a namespace, it looks in all."""
        return [obj for obj in self._by_name(kind, namespace).get(name, ()) if namespace in ("", obj.namespace)]

    def get(self, kind: str, namespace: str, name: str) -> LiveObject:
        for obj in self.named(kind, namespace, name):
            return obj
        raise NoSource(f"The {kind} {namespace}/{name} is not in this cluster.")

    def capabilities(self) -> Capabilities:
        try:
            return Capabilities(kubernetes_version(self._gateway), served_versions(self._gateway))
        except (Forbidden, NotFound):
            return Capabilities()

    def _by_name(self, kind: str, namespace: str) -> dict[str, list[LiveObject]]:
        if self._only_applications and kind != APPLICATION:
            raise NoSource(
                f"Its Application comes from a {kind} in a central Argo CD's cluster, where Justright reads only "
                "Applications. Give that cluster as --context too."
            )
        if kind in self._failures:
            raise self._failures[kind]
        # Someone who may not list the whole cluster may still be allowed the one namespace.
        for scope in dict.fromkeys(("", namespace)):
            if (kind, scope) not in self._lists:
                try:
                    self._lists[kind, scope] = self._list(kind, scope)
                except Forbidden:
                    self._lists[kind, scope] = None
                except ClusterError as error:
                    self._failures[kind] = error
                    raise
            if (by_name := self._lists[kind, scope]) is not None:
                return by_name
        raise MayNotList(kind)

    def _list(self, name: str, namespace: str) -> dict[str, list[LiveObject]]:
        kind = kinds.DEPLOYERS[name]
        by_name: dict[str, list[LiveObject]] = {}
        lister = Lister(self._gateway, namespace or None)
        reduce = partial(_reduced, self._cluster, name)
        # A group's preferred version may lack the kind: the Argo CD Operator serves only its own in v1beta1.
        for version in (
            dict.fromkeys((self._served[kind.group], kind.api_version)) if kind.group in self._served else ()
        ):
            with suppress(NotFound):
                for obj in lister.all(replace(kind, api_version=version), Unstructured, reduce):
                    by_name.setdefault(obj.name, []).append(obj)
                self.served_kinds.add(name)
                break
        return by_name

    @cached_property
    def _served(self) -> dict[str, str]:
        return served_groups(self._gateway)


class Lead(NamedTuple):
    """Where the values of what a deployer applies are."""

    location: GitLocation | None  # None if they are all in the deployer's own manifest
    through: tuple[LiveObject, ...] = ()  # the other objects that decide the location
    is_overridden: bool = False  # the deployer's own manifest may override them


class LiveDeployer(Deployer):
    """A kind of deployer whose objects are in the cluster."""

    def destination(self, spec: Json) -> str:
        """Returns the name or address of the cluster that it deploys to, unless that is its own."""
        return ""

    def target_namespace(self, deployer: LiveObject) -> str:
        """Returns the namespace that it deploys to, if it names one."""
        return ""

    def applies(self, cluster: LiveObjects, deployer: LiveObject, subject: ObjectId, release: str | None) -> bool:
        """Whether it confirms that it applies the subject, which may be of that Helm release."""
        return subject in deployer.inventory

    def lead(self, cluster: LiveObjects, deployer: LiveObject, *, from_chart: bool = False) -> Lead:
        """Raises NoSource."""
        raise NotImplementedError

    def locations(self, cluster: LiveObjects, deployer: LiveObject) -> Iterator[GitLocation]:
        """Yields a location in each repository that it takes files from. Raises NoSource."""
        yield from filter(None, [self.lead(cluster, deployer).location])


def text(obj: object, *keys: str) -> str:
    """Returns the string under these nested keys, or an empty one."""
    for key in keys:
        obj = mapping(obj).get(key)
    return obj if isinstance(obj, str) else ""


def _reduced(cluster: str, kind: str, obj: Unstructured) -> LiveObject:
    meta = obj.metadata
    spec = mapping(obj.spec)
    status = mapping(obj.status)
    return LiveObject(
        kind=kind,
        namespace=meta.namespace,
        name=meta.name,
        spec=spec,
        status={
            "controllerNamespace": text(status, "controllerNamespace"),
            "revision": text(status, "artifact", "revision"),
            "releases": [text(release, "name") for release in mappings(status.get("history"))],
        },
        inventory=frozenset(_inventory(spec, status)),
        claims=claims_of(meta),
        owner_kind=meta.controller.kind if meta.controller else "",
        owner_name=meta.controller.name if meta.controller else "",
        cluster=cluster,
    )


def _inventory(spec: Json, status: Json) -> Iterator[ObjectId]:
    """Config Sync keeps it in a ResourceGroup's spec, Argo CD in `status.resources`, and Flux in `status.inventory`."""
    # Argo CD lists every object that has its label. Those that are not in Git are to be pruned, or have no status.
    synced = [
        entry
        for entry in mappings(status.get("resources"))
        if entry.get("status") in ("Synced", "OutOfSync") and not entry.get("requiresPruning")
    ]
    for entry in (*mappings(spec.get("resources")), *synced):
        yield ObjectId(*(text(entry, field) for field in ObjectId._fields))
    for entry in mappings(mapping(status.get("inventory")).get("entries")):
        if len(parts := text(entry, "id").split("_")) == len(ObjectId._fields):
            yield ObjectId(*parts)
