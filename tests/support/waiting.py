"""Waiting for something that another process or thread does."""

import time


def wait_for(predicate, timeout=30, what=None):
    """Return the predicate's first true result. The timeout is generous, since it only ends a test that has failed."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what or predicate}; its last result was {result!r}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
