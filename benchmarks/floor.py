"""The floor: merely downloading the lists, one after another, as JSON in pages of 500, undecoded."""

import re
import time
from dataclasses import dataclass

from benchmarks.cluster import Cluster

LISTS = ("Namespace", "Deployment", "ReplicaSet", "Pod", "vpa")
_TOKEN = re.compile(rb'"continue":"([^"]+)"')


@dataclass(frozen=True, order=True)
class Download:
    seconds: float
    size: int


def download(cluster: Cluster, kinds: tuple[str, ...] = LISTS, namespace: str | None = None) -> Download:
    paths = [cluster.resource(kind).path(namespace) for kind in kinds]
    with cluster.server.connect() as pool:
        pool.request("GET", "/version")
        started, size = time.perf_counter(), 0
        for path in paths:
            query: dict[str, str] | None = {"limit": "500"}
            while query:
                response = pool.request("GET", path, fields=query)
                if response.status != 200:
                    raise RuntimeError(f"{path} answered {response.status}: {response.data[:500]!r}")
                size += len(response.data)
                token = _TOKEN.search(response.data)
                query = token and query | {"continue": token[1].decode()}
        return Download(time.perf_counter() - started, size)
