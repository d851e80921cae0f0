"""Reading and writing the API server's stored objects in bulk, through etcd's JSON gateway."""

import itertools
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator

import msgspec
import urllib3

from sizing.values import Json

Entry = tuple[bytes, bytes]  # key and value
# Within etcd's limits of 128 operations and 1.5 MB.
_TRANSACTION = 100


class Etcd:
    def __init__(self, url: str) -> None:
        self._url, self._pool = url, urllib3.PoolManager(retries=False, timeout=60)

    def read(self, prefix: bytes) -> Iterator[Entry]:
        start, more = prefix, True
        while more:
            page = self._call("range", {"key": _text(start), "range_end": _text(prefix + b"\xff"), "limit": 1000})
            entries = [(b64decode(found["key"]), b64decode(found.get("value", ""))) for found in page.get("kvs", ())]
            yield from entries
            if more := page.get("more", False):
                start = entries[-1][0] + b"\0"

    def write(self, entries: Iterable[Entry]) -> None:
        puts = ({"requestPut": {"key": _text(key), "value": _text(value)}} for key, value in entries)
        while batch := list(itertools.islice(puts, _TRANSACTION)):
            self._call("txn", {"success": batch})

    def delete(self, prefix: bytes) -> None:
        self._call("deleterange", {"key": _text(prefix), "range_end": _text(prefix + b"\xff")})

    def _call(self, verb: str, body: Json) -> Json:
        response = self._pool.request("POST", f"{self._url}/v3/kv/{verb}", body=msgspec.json.encode(body))
        if response.status != 200:
            raise RuntimeError(f"etcd answered {verb} with {response.status}: {response.data[:500]!r}")
        return msgspec.json.decode(response.data)


def _text(raw: bytes) -> str:
    return b64encode(raw).decode()
