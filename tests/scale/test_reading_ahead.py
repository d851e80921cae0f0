"""Reading ahead never hides a failure, and never runs on by itself."""

import threading

import pytest

from collectors.kube.gateway import Expired
from collectors.kube.reading.lists import ahead


def test_failure_comes_after_the_pages_before_it():
    def pages():
        yield from (b"one", b"")
        raise Expired

    reader = ahead(pages())
    assert [next(reader), next(reader)] == [b"one", b""]
    with pytest.raises(Expired):
        next(reader)


def test_abandoned_list_is_read_only_one_page_further():
    threads = []

    def pages():
        for _ in range(100):
            threads.append(threading.current_thread())
            yield b"page"

    reader = ahead(pages())
    next(reader)
    reader.close()
    threads[0].join(30)
    assert (len(threads), threads[0].is_alive()) == (2, False)
