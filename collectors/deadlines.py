"""Makes urllib3's read timeout a deadline for the whole answer, headers included.

By itself that timeout starts again with each byte, so a server that trickles its answer would hold a call forever.
"""

import http.client
import io
import socket
import time
from functools import cache
from typing import Any

import urllib3

# A large answer on a slow link earns a second for each of these.
BYTES_PER_SECOND = 50_000


def enforce(manager: urllib3.PoolManager) -> urllib3.PoolManager:
    """Call it before the manager's first request. A late answer then raises urllib3's ReadTimeoutError."""
    pools = manager.pool_classes_by_scheme
    manager.pool_classes_by_scheme = {scheme: _with_deadline(pool) for scheme, pool in pools.items()}
    return manager


@cache
def _with_deadline(pool: Any) -> Any:
    if pool.ConnectionCls.response_class is _Response:
        return pool
    connection = type(pool.ConnectionCls.__name__, (pool.ConnectionCls,), {"response_class": _Response})
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        if timeout := sock.gettimeout():
            self.fp = io.BufferedReader(_TimedStream(self.fp.detach(), sock, timeout))


class _TimedStream(io.RawIOBase):
    """Counts only the time spent waiting, so that a caller who is slow to read a stream is not cut off."""

    def __init__(self, stream: io.RawIOBase, sock: socket.socket, timeout: float) -> None:
        self._stream = stream
        self._socket = sock
        self._timeout = timeout
        self._seconds_left = timeout

    def readinto(self, buffer: Any) -> int | None:
        if self._seconds_left <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(self._seconds_left)
        started = time.monotonic()
        size = self._stream.readinto(buffer)
        earned = (size or 0) / BYTES_PER_SECOND
        waited = time.monotonic() - started
        self._seconds_left = min(self._seconds_left - waited + earned, self._timeout)
        return size

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def close(self) -> None:
        self._stream.close()
        super().close()
