"""Rendered Kubernetes objects, and the single values in them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from collectors.gitops.editor import nodes
from collectors.gitops.editor.errors import NotRendered
from sizing.quantities import parse
from sizing.values import Json
from sizing.workloads import Ref

Pointer = tuple[str | int, ...]
# The list in a RootSync or RepoSync. Its order means nothing, so `keyed` makes it a map by container.
OVERRIDES = ("spec", "override", "resources")
# Here an empty map means the same as none, which is not so for `emptyDir`.
_MAY_BE_EMPTY = ("resources", "requests", "limits", "annotations", "metadata", "override")


class Key(NamedTuple):
    ref: Ref
    namespace: str  # empty if the manifest leaves it to whoever applies it

    def __str__(self) -> str:
        return f"{self.ref.kind} {self.namespace}/{self.ref.name}".replace(" /", " ")


Objects = dict[Key, Json]


def at(value: Any, *path: object) -> Any:
    """Returns None where the value has another shape."""
    for step in path:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: object) -> str:
    return "" if (found := at(value, *path)) is None else str(found)


def map_at(value: Any, *path: object) -> Json:
    return found if isinstance(found := at(value, *path), dict) else {}


def list_at(value: Any, *path: object) -> list[Any]:
    return found if isinstance(found := at(value, *path), list) else []


def key_of(document: Any, namespace: str = "") -> Key:
    ref = Ref.of(text_at(document, "apiVersion"), text_at(document, "kind"), text_at(document, "metadata", "name"))
    return Key(ref, text_at(document, "metadata", "namespace") or namespace)


def keyed(documents: Iterable[Any], namespace: str = "") -> Objects:
    objects: Objects = {}
    for document in documents:
        for item in list_at(document, "items") if text_at(document, "kind").endswith("List") else [document]:
            if at(item, "kind") and at(item, "apiVersion"):
                key = key_of(item, namespace)
                manifest = _with_overrides_by_name(item)
                # Of two with one name, either may be the one that is applied. The second must not hide the first.
                is_second = key in objects and objects[key] != manifest
                objects[key] = {"duplicates": [objects[key], manifest]} if is_second else manifest
    return objects


def _with_overrides_by_name(sync: Json) -> Json:
    if sync["kind"] not in ("RootSync", "RepoSync") or not (entries := list_at(sync, *OVERRIDES)):
        return sync
    by_name: Json = {}
    for entry in map(map_at, entries):
        name = text_at(entry, "containerName")
        while name in by_name:
            name += "+"
        by_name[name] = {field: value for field, value in entry.items() if field != "containerName"}
    return sync | {"spec": sync["spec"] | {"override": sync["spec"]["override"] | {"resources": by_name}}}


def read(output: str, namespace: str) -> Objects:
    parts = re.split(r"^---[ \t]*$", output, flags=re.MULTILINE)
    try:
        return keyed((document for part in parts for document in _read(part)), namespace)
    except nodes.BadYaml as error:
        raise NotRendered(f"its output can't be read: {error}") from None


@lru_cache(maxsize=4096)
def _read(document: str) -> Sequence[Any]:
    """An edit leaves nearly all documents as they were, and some are large."""
    return nodes.documents(document)


def forget() -> None:
    _read.cache_clear()


def leaves(value: Any, pointer: Pointer = ()) -> Iterator[tuple[Pointer, Any]]:
    if value and isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, (*pointer, step))
    elif value is not None and not (value in ({}, []) and pointer[-1:] and pointer[-1] in _MAY_BE_EMPTY):
        yield pointer, value


def differences(before: Objects, after: Objects) -> Iterator[tuple[Key, Pointer, Any]]:
    """Yields each value that differs, as it is afterwards."""
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            old = dict(leaves(before.get(key)))
            new = dict(leaves(after.get(key)))
            yield from (
                (key, pointer, new.get(pointer)) for pointer in old | new if old.get(pointer) != new.get(pointer)
            )


def is_same(value: Any, other: Any) -> bool:
    """A quantity has many spellings."""
    if value == other:
        return True
    return None not in (value, other) and parse(value) is not None and parse(value) == parse(other)


def spelled(pointer: Pointer) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in pointer).lstrip(".")
