"""Listing one kind, page by page, and keeping track of the kinds that could not be listed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import msgspec

from collectors.kube.decoding import decode_json
from collectors.kube.gateway import ClusterError, Expired, Forbidden, Gateway, Kind, NotFound, Unreachable
from collectors.kube.kinds import MAY_BE_ABSENT, NEEDED_WHOLE
from collectors.kube.reading.objects import Meta, NamedObject
from collectors.priority import in_thread, yielding

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Kept = TypeVar("Kept")
Progress = Callable[[str], None]


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _List(msgspec.Struct, Generic[Item]):
    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)
    items: list[Item] | None = None


def _storable(body: bytes) -> bytes:
    """Replaces NUL characters, which an annotation can contain but PostgreSQL can't store."""
    return body.replace(rb"\u0000", rb"\ufffd")


def decode(body: bytes, shape: type[Item]) -> Item:
    try:
        return decode_json(_storable(body), shape)
    except msgspec.DecodeError as error:
        raise Unreachable(
            f"The answer is not what a Kubernetes API server gives ({error}). Check its address."
        ) from None


def ahead(pages: Iterator[bytes]) -> Iterator[bytes]:
    """Prefetches the next page while the caller processes the current one.

    One thread does all the downloads, because each thread's allocator holds on to the memory that it frees.
    """
    arrived, go_on = SimpleQueue[bytes | None](), SimpleQueue[bool]()

    def download() -> None:
        try:
            for page in pages:
                arrived.put(page)
                if not go_on.get():
                    return
        finally:
            arrived.put(None)

    downloading = in_thread(download)
    try:
        for page in yielding(iter(arrived.get, None)):
            go_on.put(True)
            yield page
    finally:
        go_on.put(False)
    downloading.result()


class Lister:
    """Lists objects in one namespace, or in all namespaces if `namespace` is None."""

    def __init__(self, gateway: Gateway, namespace: str | None = None, progress: Progress | None = None) -> None:
        self.gateway, self.namespace, self._progress = gateway, namespace, progress
        self.failed: dict[Kind, ClusterError] = {}
        self.absent: set[Kind] = set()
        self.unreadable: list[Meta] = []  # objects that were left out of their lists
        self.version = ""  # the resourceVersion of the latest list, from which a watch can start

    def all(
        self, kind: Kind, shape: type[Item], keep: Callable[[Item], Kept | None], *, metadata_only: bool = False
    ) -> list[Kept]:
        """Returns the complete list, or raises. `keep` reduces each object as its page arrives."""
        for _ in range(3):
            kept: list[Kept] = []
            try:
                for page in ahead(self.gateway.pages(kind.path(self.namespace), metadata_only=metadata_only)):
                    kept += self._page(kind, _storable(page), shape, keep)
            except Expired:
                continue
            except msgspec.DecodeError as error:
                raise Unreachable(f"The list of {kind.resource} can't be read: {error}.") from None
            if self._progress:
                self._progress(f"read {len(kept):,} {kind.plural}")
            return kept
        raise Unreachable(
            f"The list of {kind.resource} expired three times before its end. Check the API server's load."
        )

    def _page(self, kind: Kind, page: bytes, shape: type[Item], keep: Callable[[Item], Kept | None]) -> Iterator[Kept]:
        list_type: Any = _List[shape]  # type: ignore[valid-type]
        try:
            decoded = decode_json(page, list_type)
        except msgspec.ValidationError:
            decoded = decode_json(page, _List[msgspec.Raw])
        self.version = decoded.metadata.resource_version
        for item in yielding(decoded.items or ()):
            try:
                item = decode_json(bytes(item), shape) if isinstance(item, msgspec.Raw) else item
                reduced = keep(item)
            except Exception:
                # If a VPA, an HPA or a LimitRange were skipped, workloads would get wrong advice or a second VPA.
                if kind in NEEDED_WHOLE:
                    raise
                named: Any = decode_json(bytes(item), NamedObject) if isinstance(item, msgspec.Raw) else item
                log.debug("The %s %s can't be read", kind.kind, named.metadata.name, exc_info=True)
                self.unreadable.append(named.metadata)
                continue
            if reduced is not None:
                yield reduced

    def attempt(
        self, kind: Kind, shape: type[Item], keep: Callable[[Item], Kept | None], *, metadata_only: bool = False
    ) -> list[Kept]:
        """Like `all`, but an absent or forbidden kind returns an empty list, and is recorded in `absent`
        or `failed`.
        """
        with self.tolerating(kind, Forbidden):
            return self.all(kind, shape, keep, metadata_only=metadata_only)
        return []

    @contextmanager
    def tolerating(self, kind: Kind, errors: type[ClusterError]) -> Iterator[None]:
        try:
            yield
        except NotFound as error:
            if kind in MAY_BE_ABSENT:
                self.absent.add(kind)
            else:
                self.failed[kind] = error
        except errors as error:
            self.failed[kind] = error
