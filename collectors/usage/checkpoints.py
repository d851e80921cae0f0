"""Copying the VPA's checkpoints into the database, a page at a time."""

import logging
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR

import msgspec
from django.db.models import QuerySet

from collectors.cluster import kinds
from collectors.cluster.gateway import ClusterError, Expired, Forbidden, Gateway, NotFound, Unreachable
from collectors.models import Cluster, Usage, bulk
from collectors.priority import give_way
from collectors.reading.lists import ahead
from collectors.reading.problems import Problem
from sizing.usage.checkpoint import VERSION, Checkpoint

log = logging.getLogger(__name__)
BATCH = 500
_Key = tuple[str, str, str]  # namespace, VPA, container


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


def refresh(cluster: Cluster, gateway: Gateway, namespace: str | None = None) -> list[Problem]:
    """Never raises for the cluster's sake: advice does without checkpoints. Only a complete list deletes."""
    stored = Usage.objects.filter(cluster=cluster, built_in=False)
    stored = stored.filter(namespace=namespace) if namespace else stored
    unseen = set(stored.values_list("pk", flat=True))
    kept = "Usage charts and confidence may be missing or old."
    try:
        for page in _pages(gateway, namespace):
            _store(cluster, stored, _readable(page), unseen)
    except NotFound:
        return []
    except Forbidden:
        message = f"Justright may not list {kinds.CHECKPOINTS.resource}. {kept}"
        return [Problem("forbidden", message, "Grant get and list on them.")]
    except ClusterError as error:
        return [Problem("unreachable", f"Listing {kinds.CHECKPOINTS.resource} failed: {error} {kept}")]
    gone = sorted(unseen)
    for start in range(0, len(gone), BATCH):
        Usage.objects.filter(pk__in=gone[start : start + BATCH]).delete()
    return []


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


def _readable(page: list[msgspec.Raw]) -> dict[_Key, Checkpoint]:
    """Names can be ambiguous, so a checkpoint is known by its spec."""
    found: dict[_Key, Checkpoint] = {}
    for raw in page:
        give_way()
        try:
            item = _ITEM.decode(raw)
        except msgspec.DecodeError as error:
            log.debug("A checkpoint can't be read: %s", error)
            continue
        key = (item.metadata.namespace, item.spec.vpa_object_name, item.spec.container_name)
        if item.status.version == VERSION and _storable(key, item.status):
            found.setdefault(key, item.status)
    return found


def _storable(key: _Key, checkpoint: Checkpoint) -> bool:
    """A name or a time that the database refuses would take the rest of its page along."""
    last = checkpoint.last_sample_start
    return all(len(name) <= 253 and name.isprintable() for name in key) and (not last or MINYEAR < last.year < MAXYEAR)


def _store(cluster: Cluster, stored: QuerySet[Usage], found: dict[_Key, Checkpoint], unseen: set[int]) -> None:
    near = stored.filter(namespace__in={key[0] for key in found}, vpa__in={key[1] for key in found})
    rows = near.values_list("namespace", "vpa", "container", "pk", "checkpoint_json")
    known = {(namespace, vpa, container): (pk, text) for namespace, vpa, container, pk, text in rows}
    changed = []
    for key, checkpoint in found.items():
        give_way()
        pk, old = known.get(key, (None, None))
        if pk is not None and pk not in unseen:
            continue  # an earlier page had a twin of it
        unseen.discard(pk)
        if (text := msgspec.json.encode(checkpoint).decode()) != old:
            changed.append(
                Usage(
                    cluster_id=cluster.pk,
                    namespace=key[0],
                    vpa=key[1],
                    container=key[2],
                    days=checkpoint.days,
                    last_sample=checkpoint.last_sample_start,
                    checkpoint_json=text,
                )
            )
    bulk.insert(
        changed,
        key=["cluster", "namespace", "vpa", "container", "built_in"],
        update=["days", "last_sample", "checkpoint_json"],
    )
