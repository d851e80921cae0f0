"""Work in the background stands still while a person waits, but not for ever."""

import threading

import pytest

from collectors import priority
from collectors.priority import beside, give_way, in_front, wait_for_lull


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(priority, "LONGEST_WAIT", 60)


def in_background():
    thread = threading.Thread(target=give_way, daemon=True)
    thread.start()
    return thread


def test_background_waits_until_the_last_request_has_ended_even_by_failing(patient):
    def failing_request():
        with in_front():
            raise KeyError

    with in_front():
        thread = in_background()
        with pytest.raises(KeyError):
            beside(failing_request).result()
        thread.join(0.1)
        assert thread.is_alive()
    thread.join(30)
    assert not thread.is_alive()


def test_helper_thread_of_a_request_does_not_wait_for_it(patient):
    with in_front():
        assert beside(lambda: give_way() or "done").result(30) == "done"


def test_chore_waits_for_a_lull_but_not_for_long():
    patient, brisk = (threading.Thread(target=wait_for_lull, args=(seconds,), daemon=True) for seconds in (60, 0.05))
    with in_front():
        patient.start()
        brisk.start()
        brisk.join(30)
        assert (patient.is_alive(), brisk.is_alive()) == (True, False)
    patient.join(30)
    assert not patient.is_alive()


def test_request_that_never_ends_does_not_stop_the_background(monkeypatch):
    monkeypatch.setattr(priority, "LONGEST_WAIT", 0.05)
    thread = threading.Thread(target=lambda: [give_way() for _ in range(1000)], daemon=True)
    with in_front():
        thread.start()
        thread.join(30)
        assert not thread.is_alive()
