"""The controller's loop: keeps the recurring jobs scheduled, and hands out those that are due."""

import logging
import threading

from django.db import DatabaseError, InterfaceError, connection
from kombu.exceptions import OperationalError

from collectors import options
from collectors.jobs import lease, queue
from collectors.jobs.dispatch import dispatch
from collectors.sync import identity

log = logging.getLogger(__name__)
POLL_SECONDS = 0.25


def tick() -> None:
    configured = options.current()
    for source in configured.sources:
        queue.ensure(source.name, "cluster", delay=configured.sync_interval)
    dispatch()


def run(stop: threading.Event) -> None:
    identity.register()
    for source in options.current().sources:
        queue.request(source.name, "cluster")
    failing = False
    while not stop.is_set():
        queue.work_added.clear()
        try:
            tick()
            failing = False
        except (DatabaseError, InterfaceError, OperationalError) as error:
            if not failing:
                log.warning("Work waits until the database and the broker answer again: %s", error)
            failing = True
            connection.close()
            stop.wait(1)
        queue.work_added.wait(POLL_SECONDS)
    lease.release_all()
    connection.close()
