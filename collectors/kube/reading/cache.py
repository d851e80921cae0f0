"""An in-memory cache of a cluster's objects, each reduced to a small value. Lists fill it and watches update it."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from collectors.kube.gateway import Kind
from collectors.kube.reading.controllers import metadata_pod_owner_of
from collectors.kube.reading.objects import Meta
from collectors.kube.reading.readers import owns_pods

Objects = dict[Kind, dict[str, Any]]  # the objects of one namespace, by kind and name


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
        """An entry for an object that can't be decoded. A workload keeps its metadata, and so its VPA and stored
        advice.
        """
        return cls(meta.namespace, meta.name, metadata_pod_owner_of(kind, meta) if owns_pods(kind) else None, False)


class ObjectCache:
    """Safe to use from several threads. A stored value is never changed, only replaced."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._objects: dict[Kind, dict[str, dict[str, Any]]] = {}
        self._unreadable: set[tuple[Kind, str, str]] = set()

    def put(self, kind: Kind, entry: Entry) -> Any:
        """Stores the entry and returns the object's previous value."""
        namespace, name, value, readable = entry
        with self._lock:
            if not readable or self._unreadable:
                (self._unreadable.discard if readable else self._unreadable.add)((kind, namespace, name))
            by_namespace = self._objects.setdefault(kind, {})
            by_name = by_namespace.setdefault(namespace, {})
            old = by_name.get(name)
            if value is None:
                by_name.pop(name, None)
            elif value != old:
                by_name[name] = value
            if not by_name:
                del by_namespace[namespace]
            return old

    def put_all(self, kind: Kind, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.put(kind, entry)

    def get(self, kind: Kind, namespace: str, name: str) -> Any:
        with self._lock:
            return self._objects.get(kind, {}).get(namespace, {}).get(name)

    def keys(self, kind: Kind) -> set[tuple[str, str]]:
        """Returns the namespace and name of each object, including objects that could not be decoded."""
        with self._lock:
            stored = {
                (namespace, name) for namespace, by_name in self._objects.get(kind, {}).items() for name in by_name
            }
            return stored | {(namespace, name) for its_kind, namespace, name in self._unreadable if its_kind == kind}

    def values(self, *kinds: Kind, namespace: str | None = None) -> list[Any]:
        with self._lock:
            if namespace:
                return [obj for kind in kinds for obj in self._objects.get(kind, {}).get(namespace, {}).values()]
            return [
                obj for kind in kinds for by_name in self._objects.get(kind, {}).values() for obj in by_name.values()
            ]

    def namespace(self, name: str) -> Objects:
        with self._lock:
            return {
                kind: dict(by_namespace[name]) for kind, by_namespace in self._objects.items() if name in by_namespace
            }

    def count(self, namespace: str, *kinds: Kind) -> int:
        """Counts the namespace's objects of the given kinds, or of all kinds if none is given."""
        with self._lock:
            return sum(len(self._objects.get(kind, {}).get(namespace, ())) for kind in kinds or self._objects)

    def copy_of(self, kind: Kind) -> "ObjectCache":
        copy = ObjectCache()
        with self._lock:
            copy._objects = {
                kind: {namespace: dict(by_name) for namespace, by_name in self._objects.get(kind, {}).items()}
            }
        return copy

    def unreadable(self) -> list[str]:
        with self._lock:
            return sorted(f"the {kind.kind} {namespace}/{name}" for kind, namespace, name in self._unreadable)
