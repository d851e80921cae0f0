"""Letting work in the background give way to what a person is waiting for.

Threads share one interpreter lock. A request lets go of it for every value that it reads from the database, and each
time a busy sync keeps it for a whole turn. So the sync stands still between two objects while a request is under way.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

Result = TypeVar("Result")
# A thread earns so many seconds of waiting for each that it works, so an endless stream of requests can't starve it.
WAIT_PER_WORK = 3.0
LONGEST_WAIT = 1.0


class _Patience(threading.local):
    left = LONGEST_WAIT
    working_since = 0.0


_patience = _Patience()
_is_in_front = ContextVar("is_in_front", default=False)
_finished = threading.Condition()
_in_front = 0


@contextmanager
def in_front() -> Iterator[None]:
    global _in_front
    with _finished:
        _in_front += 1
    token = _is_in_front.set(True)
    try:
        yield
    finally:
        _is_in_front.reset(token)
        with _finished:
            _in_front -= 1
            _finished.notify_all()


def give_way() -> None:
    """Call it often, but not in a transaction, whose locks those in front may need."""
    if not _in_front or _is_in_front.get():
        return
    stopped = time.monotonic()
    allowed = min(_patience.left + (stopped - _patience.working_since) * WAIT_PER_WORK, LONGEST_WAIT)
    with _finished:
        _finished.wait_for(lambda: not _in_front, allowed)
    _patience.working_since = time.monotonic()
    _patience.left = allowed - (_patience.working_since - stopped)


def wait_for_lull(seconds: float) -> None:
    """For a short chore that must not be put off for long."""
    with _finished:
        _finished.wait_for(lambda: not _in_front, seconds)


def beside(work: Callable[[], Result]) -> Future[Result]:
    """Runs it in a thread with this one's priority. Unlike an executor's, that does not hold up the process's end."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future
