"""Asking for work. The database is the queue, so nothing is lost with a broker or a worker, and nothing piles up."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from collectors.jobs import clock
from collectors.jobs.dispatch import dispatch_in_thread
from collectors.jobs.lease import work_added
from collectors.models import Job


def request(cluster: str, kind: str, key: str = "", *, delay: float = 0, priority: bool = False) -> None:
    """Has the job run within `delay` seconds, and from the start even if it is running now."""
    now = timezone.now()
    due = now + timedelta(seconds=delay)
    if priority:
        # A web process may run no job, and its clock would go unnoted.
        clock.note(now)
    with transaction.atomic():
        job, made = Job.objects.select_for_update().get_or_create(
            cluster=cluster, kind=kind, key=key, defaults={"due": due, "priority": priority}
        )
        # Only a person cuts short the pause after a failure, which the server may have asked for.
        if not made and (priority or not job.failures or job.due is None):
            job.due, job.priority = min(job.due or due, due), job.priority or priority
            job.save(update_fields=["due", "priority"])
    work_added.set()
    if priority and settings.CELERY_BROKER_URL:
        # A person is waiting, and a controller may not be running.
        dispatch_in_thread()


def ensure(cluster: str, kind: str, key: str = "", *, delay: float) -> None:
    """Schedules recurring work. A job's row goes when it is done, so the next run comes `delay` after that."""
    if not Job.objects.filter(cluster=cluster, kind=kind, **({"key": key} if key else {})).exists():
        job = Job(cluster=cluster, kind=kind, key=key, due=timezone.now() + timedelta(seconds=delay))
        Job.objects.bulk_create([job], ignore_conflicts=True)


def is_busy(clusters: list[str]) -> bool:
    """Whether something that a person asked for is still to be done."""
    return Job.objects.filter(Q(priority=True) | Q(run_has_priority=True, failures=0), cluster__in=clusters).exists()
