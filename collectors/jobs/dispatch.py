"""Handing due jobs to Celery workers or, without a broker, to threads of this process.

Each cluster has a lane for each sort of job, and one more for what a person is waiting for. A lane has only so many
jobs out at once, and a worker has a thread for every place in every lane, so no lane ever waits for another.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.utils import timezone
from kombu import Queue
from kombu.exceptions import OperationalError

from collectors import options, tasks
from collectors.jobs.lease import OUTAGES, runnable
from collectors.models import Job

log = logging.getLogger(__name__)
LANES = {"cluster": 1, "recommend": 1, "namespace": 2, "urgent": 4}
LOST_AFTER = timedelta(seconds=5)


def places() -> int:
    return sum(LANES.values()) * max(len(options.current().sources), 1)


def dispatch_aside() -> None:
    """For a request that must not wait for the broker."""
    _in_thread(dispatch)


def dispatch() -> None:
    now = timezone.now()
    jobs = Job.objects.filter(cluster__in=[source.name for source in options.current().sources])
    out = list(jobs.filter(Q(leased_until__gte=now) | Q(sent__isnull=False)))
    lost = [job.pk for job in out if job.sent and now - job.sent > LOST_AFTER]
    if lost:
        jobs.filter(pk__in=lost, sent__isnull=False).update(sent=None if _queue_is_empty() else now)
    busy = Counter(map(_lane, out))
    for job in jobs.filter(runnable(), sent=None).order_by("due"):
        lane = _lane(job)
        if busy[lane] < LANES[lane[1]] and jobs.filter(runnable(), pk=job.pk, sent=None).update(sent=now):
            busy[lane] += 1
            _send(job)


def _lane(job: Job) -> tuple[str, str]:
    if (job.urgent or job.hurried) and job.task == "namespace":
        return job.cluster, "urgent"
    return job.cluster, "cluster" if job.task == "periodic" else job.task


def _send(job: Job) -> None:
    if settings.CELERY_BROKER_URL:
        try:
            tasks.run_job.apply_async((job.pk,), retry=False)
            return
        except OperationalError as error:
            log.warning("The broker does not answer, so this process runs the job itself: %s", error)
    _in_thread(partial(tasks.run_job, job.pk))


def _in_thread(work: Callable[[], object]) -> None:
    def run() -> None:
        try:
            with suppress(*OUTAGES):
                work()
        finally:
            connection.close()

    threading.Thread(target=run, name="job", daemon=True).start()


def _queue_is_empty() -> bool:
    """While messages wait, workers are down or busy, and sending more would only fill the broker."""
    if not settings.CELERY_BROKER_URL:
        return True
    with current_app.connection_for_read() as broker:
        gone: Any = (OperationalError, *broker.connection_errors, *broker.channel_errors)
        try:
            # Not a passive declaration, for which Kombu looks the queue up without the key prefix.
            declared: Any = Queue(settings.JOB_QUEUE).bind(broker).queue_declare()
        except gone:
            return True
        return not declared.message_count
