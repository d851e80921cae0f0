"""Handing due jobs to Celery workers or, without a broker, to threads of this process.

Each cluster has a lane for each sort of job, and one more for what a person is waiting for. A lane has only so many
jobs out at once, and a worker has a thread for every place in every lane, so no lane ever waits for another.
"""

import logging
import threading
from collections import Counter
from datetime import timedelta
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q
from django.utils import timezone
from kombu import Queue
from kombu.exceptions import ChannelError, OperationalError

from collectors import options, tasks
from collectors.jobs.lease import runnable
from collectors.models import Job

log = logging.getLogger(__name__)
LANES = {"cluster": 1, "namespace": 2, "urgent": 4}
LOST_AFTER = timedelta(seconds=5)


def places() -> int:
    return sum(LANES.values()) * max(len(options.current().sources), 1)


def dispatch(*, close: bool = False) -> None:
    """`close` is for a thread of its own, whose database connection nobody else would close."""
    try:
        _dispatch()
    except (OperationalError, DatabaseError) as error:
        if not close:
            raise
        log.warning("The job waits for the controller: %s", error)
    finally:
        if close:
            connection.close()


def _dispatch() -> None:
    now = timezone.now()
    jobs = Job.objects.filter(cluster__in=[source.name for source in options.current().sources])
    out = list(jobs.filter(Q(leased_until__gte=now) | Q(sent__isnull=False)))
    lost = [job.pk for job in out if job.sent and now - job.sent > LOST_AFTER]
    if lost and _queue_is_empty():
        jobs.filter(pk__in=lost).update(sent=None)
    busy = Counter(map(_lane, out))
    for job in jobs.filter(runnable(), sent=None).order_by("due"):
        lane = _lane(job)
        if busy[lane] < LANES[lane[1]] and jobs.filter(runnable(), pk=job.pk, sent=None).update(sent=now):
            busy[lane] += 1
            _send(job)


def _lane(job: Job) -> tuple[str, str]:
    return job.cluster, "urgent" if job.urgent and job.task == "namespace" else job.task


def _send(job: Job) -> None:
    if settings.CELERY_BROKER_URL:
        tasks.run_job.apply_async((job.pk,), retry=False)
    else:
        threading.Thread(target=_run_here, args=(job.pk,), name=f"job-{job.task}", daemon=True).start()


def _run_here(job_id: int) -> None:
    try:
        tasks.run_job(job_id)
    except DatabaseError as error:
        log.warning("The database failed, and the job is tried again later: %s", error)
    finally:
        connection.close()


def _queue_is_empty() -> bool:
    """While messages wait, workers are down or busy, and sending more would only fill the broker."""
    if not settings.CELERY_BROKER_URL:
        return True
    with current_app.connection_for_read() as broker:
        broker.ensure_connection(max_retries=0)
        try:
            declared: Any = Queue(current_app.conf.task_default_queue).bind(broker).queue_declare(passive=True)
        except ChannelError:
            return True
        return not declared.message_count
