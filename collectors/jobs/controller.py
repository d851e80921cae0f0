"""The controller's loop: watches the clusters, keeps the recurring jobs scheduled, and hands out those that are due."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.db import connection

from collectors import options
from collectors.cluster.api_server import ApiServer
from collectors.cluster.connect import gateway_to
from collectors.jobs import lease, queue
from collectors.jobs.dispatch import dispatch
from collectors.models import Job
from collectors.priority import wait_for_lull
from collectors.sync import identity
from collectors.watch.watcher import Watcher

log = logging.getLogger(__name__)
POLL_SECONDS, LULL_SECONDS = 0.25, 0.1
# The first sync waits so long for the watches, which on most clusters leaves no gap between the two.
HEAD_START = 1.5


def schedule() -> None:
    configured = options.current()
    for source in configured.sources:
        queue.ensure(source.name, "periodic", delay=configured.sync_interval)


def run(stop: threading.Event) -> None:
    identity.register()
    gateways = {source.name: gateway_to(source.name) for source in options.current().sources}
    watchers = {name: Watcher(name, gateway) for name, gateway in gateways.items() if isinstance(gateway, ApiServer)}
    unsynced, patience = set(gateways), time.monotonic() + HEAD_START
    failing = False

    def start_syncs() -> None:
        for name in list(unsynced):
            if name not in watchers or watchers[name].seen_live or time.monotonic() > patience:
                # The last run's pauses and interval are not this one's.
                Job.objects.filter(cluster=name).update(failures=0)
                Job.objects.filter(cluster=name, task="periodic", leased_until=None).delete()
                queue.request(name, "cluster")
                unsynced.remove(name)

    steps: list[Callable[[], None]] = [
        *(watcher.tick for watcher in watchers.values()),
        start_syncs,
        schedule,
        dispatch,
    ]
    while not stop.is_set():
        queue.work_added.clear()
        try:
            for step in steps:
                step()
            failing = False
        except lease.OUTAGES as error:
            if not failing:
                log.warning("Work waits until the database answers again: %s", error)
            failing = True
            connection.close()
            stop.wait(1)
        if not queue.work_added.wait(POLL_SECONDS):
            wait_for_lull(LULL_SECONDS)
    for watcher in watchers.values():
        watcher.close()
    with suppress(*lease.OUTAGES):
        lease.release_all()
    connection.close()
