"""The changes that the watches have seen and that are not stored yet, by how soon they should be."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from collectors import options
from collectors.watch.touched import Touched

BATCH = 2000  # objects in one refresh, unless one namespace has more


class Pace(IntEnum):
    PROMPT = 0  # an edit
    SETTLED = 1  # pods: a rollout is a burst of events, and one refresh after the burst does for them all
    BATCHED = 2  # recommendations, which move in all namespaces at once

    @property
    def seconds(self) -> float:
        return (0.5, 3.0, options.current().sync_interval / 2)[self]


class Backlog:
    def __init__(self, size_of: Callable[[str], int]) -> None:
        self._size_of = size_of
        self._changed = threading.Condition()
        self._waiting: dict[Pace, dict[str, Touched]] = {pace: {} for pace in Pace}
        self._due: dict[Pace, float] = {}
        self._closed = False

    @contextmanager
    def adding(self, namespace: str, pace: Pace, delay: float | None = None) -> Iterator[Touched]:
        due = time.monotonic() + (pace.seconds if delay is None else delay)
        with self._changed:
            yield self._waiting[pace].setdefault(namespace, Touched())
            if due < self._due.get(pace, due + 1):
                self._due[pace] = due
                self._changed.notify()

    def add_whole(self, namespace: str, pace: Pace, delay: float | None = None) -> None:
        with self.adding(namespace, pace, delay) as touched:
            touched.everything = True

    def put_back(self, namespaces: Iterable[str], pace: Pace, delay: float) -> None:
        """For a batch that could not be stored. The other changes of that pace would fail too, so they wait as well."""
        with self._changed:
            self._waiting[pace].update((name, Touched(everything=True)) for name in namespaces)
            self._due[pace] = time.monotonic() + delay

    def batches(self) -> Iterator[tuple[Pace, dict[str, Touched]]]:
        """Yields each batch when it is due. Prompt changes get in between the batches of a long list of slow ones."""
        while True:
            with self._changed:
                while not self._closed and not (ready := self._ready()):
                    self._changed.wait(min(self._due.values()) - time.monotonic() if self._due else None)
                if self._closed:
                    return
                batch = min(ready), self._take(min(ready))
            yield batch

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _ready(self) -> list[Pace]:
        return [pace for pace, due in self._due.items() if due <= time.monotonic()]

    def _take(self, pace: Pace) -> dict[str, Touched]:
        waiting = self._waiting[pace]
        taken = {}
        size = 0
        while waiting and size < BATCH:
            name = next(iter(waiting))
            taken[name] = touched = waiting.pop(name)
            size += self._size_of(name) if touched.everything else 5 * len(touched.refs) + 1
        if not waiting:
            del self._due[pace]
        return taken
