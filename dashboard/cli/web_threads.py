"""Separate threads for each sort of request, so that one sort can't keep the others waiting.

A change waits for its cluster's API server, which may be frozen. So the changes of each cluster have their own threads,
and so do the pages and each probe. Waitress hands every request that it has read to `add_task`.
"""

import json
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote_plus

from waitress.channel import HTTPChannel
from waitress.task import ThreadedTaskDispatcher
from waitress.utilities import Error

PAGE_THREADS, CHANGE_THREADS = 8, 4
MAX_WAITING_CHANGES = 64
MAX_WAIT_SECONDS = 30


class WebThreads(ThreadedTaskDispatcher):
    def __init__(self, base_path: str, clusters: Sequence[str]) -> None:
        super().__init__()
        self.set_thread_count(PAGE_THREADS)
        self._base_path = base_path
        # Requests in this pool never wait, not even for the database.
        self._at_once = _pool(1)
        self._probes = {"healthz": self._at_once, "health": self._at_once, "readyz": _pool(1)}
        self._changes = {name: _pool(CHANGE_THREADS) for name in clusters}
        self._other_changes = _pool(CHANGE_THREADS)

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        if request.error:
            self._at_once.add_task(channel)
        elif probe := self._probes.get(request.path.removeprefix(self._base_path).strip("/")):
            probe.add_task(channel)
        elif request.command in ("GET", "HEAD", "OPTIONS"):
            super().add_task(channel)
        elif len((pool := self._pool_for_change(request)).queue) < MAX_WAITING_CHANGES:
            pool.add_task(_QueuedChange(channel))  # type: ignore[arg-type]
        else:
            request.error = _BUSY
            self._at_once.add_task(channel)

    def _pool_for_change(self, request: Any) -> ThreadedTaskDispatcher:
        """The cluster is named in the path, except that the opt-in switch names it in its form."""
        body = request.get_body_stream()
        form = body.read(1024)
        body.seek(0)
        for name, pool in self._changes.items():
            if f"/clusters/{name}/" in request.path or f"namespace={quote_plus(name)}%2F".encode() in form:
                return pool
        return self._other_changes


class _QueuedChange:
    """A change that has waited long is refused: by then, its sender may have made a later one."""

    def __init__(self, channel: HTTPChannel) -> None:
        self._channel, self._since = channel, time.monotonic()
        self.cancel = channel.cancel

    def service(self) -> None:
        if time.monotonic() - self._since > MAX_WAIT_SECONDS:
            self._channel.requests[0].error = _BUSY
        self._channel.service()


class _Busy(Error):
    def to_response(self, ident: str | None = None) -> Any:
        headers = [("Content-Type", "application/json"), ("Retry-After", str(MAX_WAIT_SECONDS))]
        return "503 Service Unavailable", headers, json.dumps({"detail": self.body}).encode()


_BUSY = _Busy("Earlier changes are still waiting, so this one was not made. Check the API server, and try again.")


def _pool(threads: int) -> ThreadedTaskDispatcher:
    pool = ThreadedTaskDispatcher()
    pool.set_thread_count(threads)
    return pool
