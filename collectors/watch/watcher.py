"""One cluster's streams, and turning what they report into jobs.

Streams only note a namespace in memory. The controller's loop moves the notes into the queue, so that a thousand events
cost one write, and none is lost while the database is away.
"""

import threading
import time
from collections import deque
from datetime import timedelta

from django.utils import timezone

from collectors.cluster import kinds
from collectors.cluster.gateway import Kind
from collectors.jobs import queue
from collectors.models import Cluster
from collectors.models.clusters import FULL_EVERY
from collectors.reading.survey import Survey
from collectors.watch.signs import Watched, watched_kinds
from collectors.watch.stream import Stream, Watchable

HEARTBEAT = 2.0
# Where pods never settle, as with CI jobs, the first syncs are prompt, and then there is a rest between them.
PROMPT_SYNCS, REST_SECONDS = 10, 30.0
# A person waits for an edit of a namespace. More than these come from a program, and must not hold up a person.
BURST, BURST_SECONDS = 6, 2.0


class Watcher:
    def __init__(self, cluster: str, gateway: Watchable) -> None:
        self._cluster, self._gateway = cluster, gateway
        self._streams: dict[Kind, Stream] = {}
        self._lock = threading.Lock()
        self._noted: dict[str | None, tuple[float, bool]] = {}  # when each is due, and whether a person waits
        self._streaks: dict[str | None, tuple[float, int]] = {}  # the last sync, and how many came in a row
        self._edits = deque[float](maxlen=BURST)  # when namespaces were last edited
        self._next_beat = 0.0
        self.seen_live = False  # as of the last tick

    @property
    def live(self) -> bool:
        return bool(self._streams) and all(stream.live for stream in self._streams.values())

    def tick(self) -> None:
        self._flush()
        if time.monotonic() < self._next_beat and self.live == self.seen_live:
            return
        row = Cluster.objects.filter(name=self._cluster)
        cluster = row.only("survey_json").first()
        self._follow(cluster.survey if cluster else Survey())
        live = self.live
        if live:
            row.update(watched_until=timezone.now() + timedelta(seconds=5 * HEARTBEAT))
        if live != self.seen_live:
            # What happened before a stream's first list was seen by no watch.
            row.update(syncs_since_full=FULL_EVERY)
        self._next_beat, self.seen_live = time.monotonic() + HEARTBEAT, live

    def close(self) -> None:
        for stream in self._streams.values():
            stream.stop.set()

    def _follow(self, survey: Survey) -> None:
        wanted = {watched.kind: watched for watched in watched_kinds(survey)}
        for kind in self._streams.keys() - wanted.keys():
            self._streams.pop(kind).stop.set()
        for kind in wanted.keys() - self._streams.keys():
            self._streams[kind] = stream = Stream(self._gateway, wanted[kind], self._note)
            threading.Thread(target=stream.run, name=f"watch-{kind.plural}", daemon=True).start()

    def _note(self, watched: Watched, namespace: str | None, edited: bool) -> None:
        now = time.monotonic()
        due, urgent = now + watched.delay, edited and watched.kind == kinds.NAMESPACES
        with self._lock:
            if urgent:
                urgent = len(self._edits) < BURST or now - self._edits[0] > BURST_SECONDS
                self._edits.append(now)
            last, streak = self._streaks.get(namespace, (0.0, 0))
            if watched.kind == kinds.PODS and streak >= PROMPT_SYNCS:
                due = max(due, last + REST_SECONDS)
            earlier, was_urgent = self._noted.get(namespace, (due, False))
            self._noted[namespace] = min(earlier, due), was_urgent or urgent
        if not watched.delay:
            queue.work_added.set()

    def _flush(self) -> None:
        now = time.monotonic()
        with self._lock:
            ready = [namespace for namespace, (due, _) in self._noted.items() if due <= now]
            recent = {name: streak for name, streak in self._streaks.items() if now - streak[0] < 1.5 * REST_SECONDS}
            self._streaks = recent | {name: (now, recent.get(name, (0.0, 0))[1] + 1) for name in ready}
        for namespace in ready:
            with self._lock:
                note = self._noted.pop(namespace)
            try:
                queue.request(self._cluster, "namespace" if namespace else "cluster", namespace or "", urgent=note[1])
            except BaseException:
                with self._lock:
                    self._noted[namespace] = note
                raise
