"""The Celery tasks. Each reads what is there, and is safe to repeat or to run twice at once."""

from celery import shared_task

from collectors.jobs import lease
from collectors.models import Cluster, Job
from collectors.sync import cluster as clusters
from collectors.sync import namespace as namespaces


@shared_task
def sync_cluster(name: str, deep: bool = False) -> None:
    clusters.sync_cluster(name, deep=deep)


@shared_task
def sync_namespace(cluster: str, name: str, retry: bool = False) -> None:
    # Only a read of the whole cluster shows whether something else manages it.
    surveyed = Cluster.objects.filter(name=cluster).exclude(survey_json="{}").first()
    namespaces.sync_namespace(surveyed or clusters.sync_cluster(cluster), name, retry=retry)


@shared_task
def run_job(job_id: int) -> None:
    lease.run(job_id, _work)


@shared_task
def tick() -> None:
    """For `celery beat` in place of `justright controller`."""
    from collectors.jobs import controller

    controller.tick()


def _work(job: Job) -> None:
    if job.task == "namespace":
        sync_namespace(job.cluster, job.namespace, retry=job.urgent)
    else:
        sync_cluster(job.cluster, deep=job.urgent)
