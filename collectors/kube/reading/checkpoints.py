"""Reading the VPA's checkpoints, a page at a time. A checkpoint that can't be decoded is skipped."""

import logging
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR

import msgspec

from collectors.kube import kinds
from collectors.kube.gateway import Expired, Gateway, Unreachable
from collectors.kube.reading.lists import ahead
from collectors.priority import yielding
from sizing.usage.checkpoint import VERSION, Checkpoint

log = logging.getLogger(__name__)
BATCH = 500
Key = tuple[str, str, str]  # namespace, VPA, container


class _Meta(msgspec.Struct, gc=False):
    namespace: str = ""
    name: str = ""


class _Spec(msgspec.Struct, rename="camel", gc=False):
    vpa_object_name: str
    container_name: str


class _Item(msgspec.Struct, gc=False):
    metadata: _Meta
    spec: _Spec
    status: Checkpoint


class _Page(msgspec.Struct):
    items: list[msgspec.Raw] | None = None


_PAGE, _ITEM = msgspec.json.Decoder(_Page), msgspec.json.Decoder(_Item)


def read_checkpoints(gateway: Gateway, namespace: str | None = None) -> Iterator[dict[Key, Checkpoint]]:
    """Raises ClusterError."""
    return map(_decode_page, _pages(gateway, namespace))


def _pages(gateway: Gateway, namespace: str | None) -> Iterator[list[msgspec.Raw]]:
    for _ in range(3):
        try:
            for body in ahead(gateway.pages(kinds.CHECKPOINTS.path(namespace))):
                items = _PAGE.decode(body).items or []
                yield from (items[start : start + BATCH] for start in range(0, len(items), BATCH))
            return
        except Expired:
            continue
        except msgspec.DecodeError as error:
            raise Unreachable(f"The answer can't be read: {error}.") from None
    raise Unreachable("The list expired three times before its end.")


def _decode_page(page: list[msgspec.Raw]) -> dict[Key, Checkpoint]:
    """Decodes a page. A checkpoint's own name can be ambiguous, so its key comes from its spec."""
    checkpoints: dict[Key, Checkpoint] = {}
    for raw in yielding(page):
        try:
            item = _ITEM.decode(raw)
        except msgspec.DecodeError as error:
            log.debug("A checkpoint can't be read: %s", error)
            continue
        key = (item.metadata.namespace, item.spec.vpa_object_name, item.spec.container_name)
        if item.status.version == VERSION and _storable(key, item.status):
            checkpoints.setdefault(key, item.status)
    return checkpoints


def _storable(key: Key, checkpoint: Checkpoint) -> bool:
    """A name or a time that the database rejects would make the insert of the whole page fail."""
    times = filter(None, (checkpoint.last_sample_start, checkpoint.last_update_time))
    has_plain_names = all(len(name) <= 253 and name.isprintable() for name in key)
    return has_plain_names and all(MINYEAR < time.year < MAXYEAR for time in times)
