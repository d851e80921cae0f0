"""Running one job under a lease. The lease of a worker that was killed runs out, and the job is handed out again."""

import logging
import random
import threading
import uuid
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import Q
from django.utils import timezone

from collectors import options
from collectors.jobs import clock
from collectors.jobs.registry import KINDS, Run
from collectors.kube.gateway import ClusterError, Unreachable
from collectors.models import Job

log = logging.getLogger(__name__)
LEASE = timedelta(seconds=15)
OUTAGES = (DatabaseError, InterfaceError)
# Wakes a dispatcher in this process. One in another process finds the job when it next polls.
work_added = threading.Event()
_held: set[str] = set()


def runnable() -> Q:
    now = timezone.now()
    return Q(leased_until=None, due__lte=now) | Q(leased_until__lt=now)


def run(job_id: int) -> None:
    """Does nothing if the job is done or taken, so a message may come twice."""
    try:
        _run(job_id)
    except OUTAGES as error:
        log.warning("The database failed, and the job is tried again later: %s", error)


def _run(job_id: int) -> None:
    holder = uuid.uuid4().hex
    started = timezone.now()
    taken = Job.objects.filter(runnable(), pk=job_id).update(
        due=None,
        sent=None,
        priority=False,
        run_has_priority=Q(priority=True) | Q(run_has_priority=True),
        holder=holder,
        leased_until=started + LEASE,
    )
    if not taken:
        return
    clock.note(started)
    job, done = Job.objects.get(pk=job_id), threading.Event()
    _held.add(holder)
    threading.Thread(target=_renew, args=(holder, done), daemon=True).start()
    failure: Exception | None = None
    try:
        KINDS[job.kind].handler(Run(job.cluster, job.key, job.run_has_priority, job.failures))
    except (ClusterError, *OUTAGES) as error:
        log.log(logging.DEBUG if job.failures else logging.INFO, "%s is tried again later: %s", _name(job), error)
        failure = error
    except Exception as error:
        log.exception("%s failed", _name(job))
        failure = error
    finally:
        done.set()
    if connection.errors_occurred:
        connection.close_if_unusable_or_obsolete()
    _finish(holder, failure)
    # If the clock came back meanwhile, this job may have stored times that the rewind has missed.
    clock.note(max(started, timezone.now()))


def release_all() -> None:
    """Called at exit, so that the next process need not wait for the leases to end."""
    Job.objects.filter(holder__in=list(_held)).update(leased_until=None, holder="", due=timezone.now())


def _finish(holder: str, failure: Exception | None) -> None:
    with transaction.atomic():
        for job in Job.objects.select_for_update().filter(holder=holder):
            if failure is None and job.due is None:
                job.delete()
                continue
            job.failures, job.run_has_priority = (job.failures + 1, job.run_has_priority) if failure else (0, False)
            if failure:
                pause = min(2.0 ** min(job.failures, 6), options.current().sync_interval) * random.uniform(0.5, 1)
                asked = (failure.retry_after if isinstance(failure, Unreachable) else None) or 0
                job.due = timezone.now() + timedelta(seconds=max(pause, min(asked, 600)))
            job.leased_until, job.holder = None, ""
            job.save()
    _held.discard(holder)
    work_added.set()


def _renew(holder: str, done: threading.Event) -> None:
    while not done.wait(LEASE.total_seconds() / 3):
        try:
            Job.objects.filter(holder=holder).update(leased_until=timezone.now() + LEASE)
        except DatabaseError as error:
            log.warning("A lease could not be renewed: %s", error)
        finally:
            connection.close()


def _name(job: Job) -> str:
    return f"The {job.kind} job for {job.cluster}/{job.key}".removesuffix("/")
