"""Background work pauses while a person waits, but not for ever."""

import threading

import pytest

from collectors import priority
from collectors.priority import foreground, in_thread, wait_for_idle, yielding


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(priority, "MAX_PAUSE", 600)


def in_background(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def ends(thread):
    thread.join(60)
    return not thread.is_alive()


def test_background_waits_until_the_last_request_has_ended_even_by_failing(patient):
    def failing_request():
        with foreground():
            raise KeyError

    def items():
        asked.set()
        yield "background"

    order, asked = [], threading.Event()
    with foreground():
        thread = in_background(lambda: order.extend(yielding(items())))
        assert asked.wait(60)
        with pytest.raises(KeyError):
            in_thread(failing_request).result()
        order.append("request")
    assert (ends(thread), order) == (True, ["request", "background"])


def test_helper_thread_of_a_request_does_not_wait_for_it(patient):
    with foreground():
        assert in_thread(lambda: list(yielding(["done"]))).result(60) == ["done"]


def test_chore_waits_for_requests_to_end_but_not_for_long():
    with foreground():
        patient, brisk = (in_background(lambda s=seconds: wait_for_idle(s)) for seconds in (600, 0.05))
        assert (ends(brisk), patient.is_alive()) == (True, True)
    assert ends(patient)


def test_request_that_never_ends_does_not_stop_the_background(monkeypatch):
    monkeypatch.setattr(priority, "MAX_PAUSE", 0.05)
    with foreground():
        assert ends(in_background(lambda: list(yielding(range(1000)))))
