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
from collectors.kube.reading.objects import Meta, Named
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
    """An annotation can hold a NUL, which PostgreSQL can't."""
    return body.replace(rb"\u0000", rb"\ufffd")


def decode(body: bytes, shape: type[Item]) -> Item:
    try:
        return decode_json(_storable(body), shape)
    except msgspec.DecodeError as error:
        raise Unreachable(
            f"The answer is not what a Kubernetes API server gives ({error}). Check its address."
        ) from None


def ahead(pages: Iterator[bytes]) -> Iterator[bytes]:
    """Downloads the next page while this one is worked on. All in one thread, since each keeps memory that it frees."""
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
    """Reads within one namespace, or with None across all."""

    def __init__(self, gateway: Gateway, namespace: str | None = None, progress: Progress | None = None) -> None:
        self.gateway, self.namespace, self._progress = gateway, namespace, progress
        self.failed: dict[Kind, ClusterError] = {}
        self.absent: set[Kind] = set()
        self.unreadable: list[Meta] = []  # objects that were left out of their lists
        self.version = ""  # of the latest list, for a watch to go on from

    def all(
        self, kind: Kind, shape: type[Item], keep: Callable[[Item], Kept | None], *, metadata_only: bool = False
    ) -> list[Kept]:
        """The whole list or an error. `keep` shrinks each object before the next page comes."""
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
        listed: Any = _List[shape]  # type: ignore[valid-type]
        try:
            found = decode_json(page, listed)
        except msgspec.ValidationError:
            found = decode_json(page, _List[msgspec.Raw])
        self.version = found.metadata.resource_version
        for item in yielding(found.items or ()):
            try:
                item = decode_json(bytes(item), shape) if isinstance(item, msgspec.Raw) else item
                small = keep(item)
            except Exception:
                # Without a VPA, an HPA or a LimitRange, the others would get wrong advice or a second VPA.
                if kind in NEEDED_WHOLE:
                    raise
                named: Any = decode_json(bytes(item), Named) if isinstance(item, msgspec.Raw) else item
                log.debug("The %s %s can't be read", kind.kind, named.metadata.name, exc_info=True)
                self.unreadable.append(named.metadata)
                continue
            if small is not None:
                yield small

    def attempt(
        self, kind: Kind, shape: type[Item], keep: Callable[[Item], Kept | None], *, metadata_only: bool = False
    ) -> list[Kept]:
        """Like `all`, but a kind that is absent or forbidden comes back empty, and is noted as such."""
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
