"""Following one kind: list it, watch from that version, and go on from the last version seen whenever a watch ends."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

import msgspec

from collectors.cluster.gateway import ClusterError, Expired, Forbidden, Gateway, NotFound, ServerFailed, Unreachable
from collectors.cluster.kinds import NAMESPACES
from collectors.reading.lists import Lister, decode
from collectors.reading.objects import Named
from collectors.watch.signs import Watched, is_global

log = logging.getLogger(__name__)
LONGEST_PAUSE = 30.0
# Takes the namespace that needs a sync, or None for the whole cluster, and whether an object was merely edited.
Report = Callable[[Watched, str | None, bool], None]


class Watchable(Gateway, Protocol):
    def watch(self, path: str, version: str, *, metadata_only: bool = False) -> Iterator[bytes]:
        """Answers once the watch is accepted, and then yields a line for each event."""


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""


def _key(found: Named) -> tuple[str, str]:
    return found.metadata.namespace or found.metadata.name, found.metadata.name


class Stream:
    def __init__(self, gateway: Watchable, watched: Watched, report: Report) -> None:
        self._gateway, self._watched, self._report = gateway, watched, report
        self._signs: dict[tuple[str, str], int] | None = None
        self._version: str | None = None
        self._barred = False  # the last list was forbidden, or its kind absent
        self.live = False  # every change so far has been reported, and the next will be
        self.stop = threading.Event()

    def run(self) -> None:
        failures = 0
        while not self.stop.is_set():
            started, asked_to_wait = time.monotonic(), 0.0
            try:
                self.follow()
            except Expired:
                self._version, self.live = None, False
            except Exception as error:
                # A kind that may not be listed is missing from a full sync too.
                self.live = self._barred and self._watched.kind != NAMESPACES
                # After a restore of etcd, the server waits for a version that it will not reach.
                if isinstance(error, NotFound) or "Too large resource version" in str(error):
                    self._version = None
                level = logging.DEBUG if isinstance(error, ClusterError) else logging.ERROR
                log.log(level, "The watch of %s broke", self._watched.kind.resource, exc_info=True)
                asked_to_wait = (error.retry_after if isinstance(error, Unreachable) else None) or 0
            # A watch that is ended at once, even politely, must not be opened again in a tight loop.
            failures = 0 if time.monotonic() - started > 10 and self.live else failures + 1
            pause = min(0.25 * 2 ** min(failures, 10), LONGEST_PAUSE) * random.uniform(0.5, 1) if failures else 0
            self.stop.wait(max(pause, min(asked_to_wait, 600)))

    def follow(self) -> None:
        """One connection, from start to end."""
        version = self._version or self._list()
        events = self._gateway.watch(self._watched.kind.path(), version, metadata_only=self._watched.metadata_only)
        self.live = True
        for line in events:
            if self.stop.is_set():
                return
            self._handle(decode(line, _Event))

    def _list(self) -> str:
        """After the first time, what differs from the last list is what was missed."""
        watched, lister, before = self._watched, Lister(self._gateway), self._signs
        try:
            found = lister.all(watched.kind, watched.shape, self._signed, metadata_only=watched.metadata_only)
        except (Forbidden, NotFound):
            self._barred = True
            raise
        if self._barred:
            self._barred = False
            self._report(watched, None, False)
        self._signs = after = {key: sign for key, sign in found if sign is not None}
        for key in before.keys() | after.keys() if before is not None else ():
            self._compare(key, (before or {}).get(key), after.get(key))
        self._version = lister.version
        return lister.version

    def _signed(self, found: Named) -> tuple[tuple[str, str], int | None]:
        return _key(found), self._watched.sign(found)

    def _read(self, event: _Event) -> tuple[Named, int | None]:
        """Each version of an object that can't be read counts as a change, and the sync reports it."""
        if event.type != "BOOKMARK":
            with suppress(Exception):
                found = decode(bytes(event.object), self._watched.shape)
                return found, self._watched.sign(found)
        found = decode(bytes(event.object), Named)
        return found, abs(hash(found.metadata.resource_version))

    def _handle(self, event: _Event) -> None:
        if event.type == "ERROR":
            status = decode(bytes(event.object), _Status)
            raise Expired(status.message) if status.code == 410 else ServerFailed(status.message)
        found, sign = self._read(event)
        if event.type != "BOOKMARK" and self._signs is not None:
            key = _key(found)
            sign = None if event.type == "DELETED" else sign
            self._compare(key, self._signs.pop(key, None), sign)
            if sign is not None:
                self._signs[key] = sign
        self._version = found.metadata.resource_version

    def _compare(self, key: tuple[str, str], before: int | None, after: int | None) -> None:
        if before != after:
            whole = is_global(before) or is_global(after)
            edited = before is not None and after is not None
            self._report(self._watched, None if whole else self._watched.affects or key[0], edited)
