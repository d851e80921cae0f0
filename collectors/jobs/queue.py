"""Asking for work. The database is the queue, so nothing is lost with a broker or a worker, and nothing piles up."""

import threading
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from collectors.models import Job

Task = Literal["cluster", "periodic", "namespace", "recommend"]
# Wakes a dispatcher in this process. One in another process finds the job on its next look.
work_added = threading.Event()


def request(cluster: str, task: Task, namespace: str = "", *, delay: float = 0, urgent: bool = False) -> None:
    """Has the job run within `delay` seconds, and from the start even if it is running now."""
    due = timezone.now() + timedelta(seconds=delay)
    with transaction.atomic():
        job, made = Job.objects.select_for_update().get_or_create(
            cluster=cluster, task=task, namespace=namespace, defaults={"due": due, "urgent": urgent}
        )
        # Only a person cuts short the pause after a failure, which the server may have asked for.
        if not made and (urgent or not job.failures or job.due is None):
            job.due, job.urgent = min(job.due or due, due), job.urgent or urgent
            job.save(update_fields=["due", "urgent"])
    work_added.set()
    if urgent and settings.CELERY_BROKER_URL:
        from collectors.jobs.dispatch import dispatch_aside

        # A person is waiting, and a controller may not be running.
        dispatch_aside()


def ensure(cluster: str, task: Task, *, delay: float) -> None:
    """For recurring work: the job's row goes when it is done, so the next run is `delay` after that."""
    if not Job.objects.filter(cluster=cluster, task=task).exists():
        job = Job(cluster=cluster, task=task, due=timezone.now() + timedelta(seconds=delay))
        Job.objects.bulk_create([job], ignore_conflicts=True)


def is_busy(clusters: list[str]) -> bool:
    """Whether something that a person asked for is still to be done."""
    return Job.objects.filter(Q(urgent=True) | Q(hurried=True, failures=0), cluster__in=clusters).exists()
