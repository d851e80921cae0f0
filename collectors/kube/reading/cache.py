"""A cluster's objects in memory, each shrunk to a small value. Lists fill it, and watches may keep it current."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from collectors.kube.gateway import Kind
from collectors.kube.reading.controllers import metadata_pod_owner_of
from collectors.kube.reading.objects import Meta
from collectors.kube.reading.readers import owns_pods

Objects = dict[Kind, dict[str, Any]]  # those of one namespace, by kind and name


class Entry(NamedTuple):
    namespace: str  # for a Namespace, its own name
    name: str
    value: Any  # None if the object is gone, or has no bearing on any advice
    readable: bool = True

    @classmethod
    def of(cls, meta: Meta, value: object) -> "Entry":
        return cls(meta.namespace or meta.name, meta.name, value)

    @classmethod
    def unreadable(cls, kind: Kind, meta: Meta) -> "Entry":
        """Known by its metadata alone, a workload keeps its VPA and its stored advice."""
        return cls(meta.namespace, meta.name, metadata_pod_owner_of(kind, meta) if owns_pods(kind) else None, False)


class ObjectCache:
    """Safe to use from several threads. A stored value is never changed, only replaced."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._objects: dict[Kind, dict[str, dict[str, Any]]] = {}
        self._unreadable: set[tuple[Kind, str, str]] = set()

    def put(self, kind: Kind, entry: Entry) -> Any:
        """Gives the value that the object had before."""
        namespace, name, value, readable = entry
        with self._lock:
            if not readable or self._unreadable:
                (self._unreadable.discard if readable else self._unreadable.add)((kind, namespace, name))
            of_kind = self._objects.setdefault(kind, {})
            named = of_kind.setdefault(namespace, {})
            old = named.get(name)
            if value is None:
                named.pop(name, None)
            elif value != old:
                named[name] = value
            if not named:
                del of_kind[namespace]
            return old

    def put_all(self, kind: Kind, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.put(kind, entry)

    def get(self, kind: Kind, namespace: str, name: str) -> Any:
        with self._lock:
            return self._objects.get(kind, {}).get(namespace, {}).get(name)

    def keys(self, kind: Kind) -> set[tuple[str, str]]:
        """The namespace and the name of each object, also of those that could not be read."""
        with self._lock:
            stored = {(namespace, name) for namespace, named in self._objects.get(kind, {}).items() for name in named}
            return stored | {(namespace, name) for of, namespace, name in self._unreadable if of == kind}

    def values(self, *kinds: Kind, namespace: str | None = None) -> list[Any]:
        with self._lock:
            if namespace:
                return [one for kind in kinds for one in self._objects.get(kind, {}).get(namespace, {}).values()]
            return [one for kind in kinds for named in self._objects.get(kind, {}).values() for one in named.values()]

    def namespace(self, name: str) -> Objects:
        with self._lock:
            return {kind: dict(of_kind[name]) for kind, of_kind in self._objects.items() if name in of_kind}

    def count(self, namespace: str, *kinds: Kind) -> int:
        """Of the given kinds, or else of all."""
        with self._lock:
            return sum(len(self._objects.get(kind, {}).get(namespace, ())) for kind in kinds or self._objects)

    def copy_of(self, kind: Kind) -> "ObjectCache":
        copy = ObjectCache()
        with self._lock:
            copy._objects = {kind: {namespace: dict(named) for namespace, named in self._objects.get(kind, {}).items()}}
        return copy

    def unreadable(self) -> list[str]:
        with self._lock:
            return sorted(f"the {kind.kind} {namespace}/{name}" for kind, namespace, name in self._unreadable)
