"""Pausing background work while a person waits for a request.

Threads share one interpreter lock. A request releases it for every value that it reads from the database, and a busy
sync then keeps it for a whole switch interval. So background loops pause between two items while a request is running.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

Item = TypeVar("Item")
# Background threads pause at most three seconds per second worked, so constant requests can't starve them.
PAUSE_PER_WORK = 3.0
MAX_PAUSE = 1.0


class _PauseBudget(threading.local):
    left = MAX_PAUSE
    working_since = 0.0


_budget = _PauseBudget()
_is_foreground = ContextVar("is_foreground", default=False)
_finished = threading.Condition()
_foreground_count = 0


@contextmanager
def foreground() -> Iterator[None]:
    global _foreground_count
    with _finished:
        _foreground_count += 1
    token = _is_foreground.set(True)
    try:
        yield
    finally:
        _is_foreground.reset(token)
        with _finished:
            _foreground_count -= 1
            _finished.notify_all()


def yielding(items: Iterable[Item]) -> Iterator[Item]:
    """Pauses before an item while foreground work runs. Don't use it in a transaction, whose locks that may need."""
    for item in items:
        if _foreground_count and not _is_foreground.get():
            paused = time.monotonic()
            allowed = min(_budget.left + (paused - _budget.working_since) * PAUSE_PER_WORK, MAX_PAUSE)
            wait_for_idle(allowed)
            _budget.working_since = time.monotonic()
            _budget.left = allowed - (_budget.working_since - paused)
        yield item


def wait_for_idle(seconds: float) -> None:
    """Waits at most that long for all foreground work to end."""
    with _finished:
        _finished.wait_for(lambda: not _foreground_count, seconds)


def in_thread(work: Callable[[], Item]) -> Future[Item]:
    """The thread has this one's priority. Unlike an executor's, it does not delay the end of the process."""
    future: Future[Item] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def together(first: Callable[[], object], second: Callable[[], object]) -> None:
    """Runs both at once. Even if one fails, the other has ended by the time that this does."""
    other = in_thread(second)
    try:
        first()
    except Exception:
        wait([other])
        raise
    other.result()
