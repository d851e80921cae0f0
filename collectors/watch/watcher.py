"""What the leading controller keeps for one cluster: the current session, if a full read has succeeded."""

import threading
from datetime import timedelta

from django.utils import timezone

from collectors.kube.connect import gateway_to
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.models import Cluster
from collectors.watch.informer import Informer, Watchable
from collectors.watch.requests import Requests
from collectors.watch.session import WatchSession

WATCHED_FOR = timedelta(seconds=10)
RUNNING: dict[str, "Watcher"] = {}  # those of this process, by cluster


class Watcher:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self.requests = Requests(cluster)
        self.session: WatchSession | None = None
        self._namespace_informer: Informer | None = None
        RUNNING[cluster] = self

    def pause(self) -> None:
        """Frees the cache, since two at once would double the memory."""
        with self._lock:
            if self.session:
                self.session.close()
            self.session = None

    def follow(self, snapshot: ClusterSnapshot) -> None:
        self._stop()
        with self._lock:
            if isinstance(gateway := gateway_to(self._cluster), Watchable) and RUNNING.get(self._cluster) is self:
                self.session = WatchSession(self._cluster, gateway, snapshot, self.requests)
                self._namespace_informer = self.session.namespace_informer

    def report(self) -> None:
        """Tells other processes that every change is being seen, a start of Goldilocks among them."""
        session = self.session
        row = Cluster.objects.filter(name=self._cluster)
        now = timezone.now()
        if session and session.standby_in_doubt:
            # The review may be waiting behind a long sync, so the next writer has to look for itself.
            row.update(standby_checked_at=None)
            session.standby_in_doubt = False
        elif session and session.live and not session.needs_review:
            row.update(watched_until=now + WATCHED_FOR, standby_checked_at=now)

    def close(self) -> None:
        del RUNNING[self._cluster]
        self._stop()

    def _stop(self) -> None:
        self.pause()
        if self._namespace_informer:
            self._namespace_informer.close()
