"""The Celery tasks. Each reads what is there, and is safe to repeat or to run twice at once."""

import logging

from celery import shared_task
from django.db import DatabaseError, InterfaceError

from collectors.cluster.gateway import Unreachable
from collectors.jobs import lease
from collectors.models import Cluster, Job
from collectors.sync import cluster as clusters
from collectors.sync import namespace as namespaces
from collectors.sync.periodic import sync_periodically

log = logging.getLogger(__name__)


@shared_task
def sync_cluster(name: str, deep: bool = False) -> None:
    clusters.sync_cluster(name, deep=deep)


@shared_task
def sync_namespace(cluster: str, name: str, retry: bool = False) -> None:
    # Only a read of the whole cluster shows whether something else manages it.
    surveyed = Cluster.objects.filter(name=cluster).exclude(survey_json="{}").first()
    if surveyed is None:
        raise Unreachable(f"{cluster} has not had its first sync yet.")
    namespaces.sync_namespace(surveyed, name, retry=retry)


@shared_task
def run_job(job_id: int) -> None:
    try:
        lease.run(job_id, _work)
    except (DatabaseError, InterfaceError) as error:
        log.warning("The database failed, and the job is tried again later: %s", error)


@shared_task
def tick() -> None:
    """For `celery beat` in place of `justright controller`."""
    from collectors.jobs import controller, dispatch

    controller.schedule()
    dispatch.dispatch()


def _work(job: Job) -> None:
    if job.task == "namespace":
        sync_namespace(job.cluster, job.namespace, retry=job.urgent)
    elif job.task == "periodic":
        sync_periodically(job.cluster)
    else:
        sync_cluster(job.cluster, deep=job.urgent)
