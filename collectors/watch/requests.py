"""The jobs that the watches ask for.

They are only noted in memory, and the controller's loop moves them into the queue. So a thousand events cost one
write, and none is lost while the database is down.
"""

import threading
import time
from collections import deque

from collectors.jobs import queue
from collectors.jobs.lease import work_added
from collectors.kube.gateway import Kind
from collectors.kube.reading.cache import Entry

# A person waits for an edit of a namespace. More than these come from a program, and must not hold up a person.
BURST = 6
BURST_SECONDS = 2.0


class Requests:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._noted: dict[tuple[str, str], bool] = {}  # by kind and key: whether a person is waiting
        self._edits = deque[float](maxlen=BURST)  # when namespaces were last edited

    def add(self, kind: str, key: str = "", *, priority: bool = False) -> None:
        with self._lock:
            self._noted[kind, key] = priority or self._noted.get((kind, key), False)
        work_added.set()

    def on_namespace_change(self, kind: Kind, old: object, entry: Entry) -> None:
        now = time.monotonic()
        edited = old is not None and entry.value is not None
        priority = edited and (len(self._edits) < BURST or now - self._edits[0] > BURST_SECONDS)
        self._edits += [now] if edited else []
        self.add("namespace", entry.name, priority=priority)

    def flush(self) -> None:
        for kind, key in list(self._noted):
            with self._lock:
                priority = self._noted.pop((kind, key))
            try:
                queue.request(self._cluster, kind, key, priority=priority)
            except BaseException:
                self.add(kind, key, priority=priority)
                raise
