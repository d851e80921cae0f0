"""The Celery tasks. Each reads what is there, and is safe to repeat or to run twice at once."""

import logging
import time
from contextlib import nullcontext

from celery import shared_task

from collectors import options
from collectors.cluster.connect import gateway_to
from collectors.cluster.gateway import ClusterError, Unreachable
from collectors.jobs import lease, queue
from collectors.models import Cluster, Job, Namespace
from collectors.models.encoded import encode
from collectors.priority import in_front
from collectors.reading.survey import with_standby_afresh
from collectors.recommend import round as rounds
from collectors.sync import cluster as clusters
from collectors.sync import namespace as namespaces
from collectors.sync.periodic import sync_periodically

log = logging.getLogger(__name__)
ROUND_SECONDS = 60
QUICK_RETRIES = 3


@shared_task
def sync_cluster(name: str, deep: bool = False) -> None:
    clusters.sync_cluster(name, deep=deep)


@shared_task
def sync_namespace(cluster: str, name: str, retry: bool = False) -> None:
    surveyed = _surveyed(cluster)
    if surveyed.overdue:
        # Goldilocks may have been started since. The full sync finds out, and covers this namespace too.
        queue.request(cluster, "cluster")
        if not retry:
            return
        # A person is waiting, so it reads just enough to find that out itself.
        surveyed.survey_json = encode(with_standby_afresh(gateway_to(cluster), surveyed.survey, options.current()))
    with clusters.noting_failure(cluster, unless=ClusterError):
        namespaces.sync_namespace(surveyed, name, retry=retry)


@shared_task
def recommend(name: str) -> None:
    """A round of the built-in recommenders. It asks for the next one, for as long as a VPA names them."""
    started, cluster = time.monotonic(), _surveyed(name)
    if rounds.is_wanted(cluster):
        with clusters.noting_failure(name, unless=ClusterError):
            rounds.run(cluster)
        queue.request(name, "recommend", delay=max(ROUND_SECONDS - (time.monotonic() - started), 1))


@shared_task
def run_job(job_id: int) -> None:
    try:
        lease.run(job_id, _work)
    except lease.OUTAGES as error:
        log.warning("The database failed, and the job is tried again later: %s", error)


@shared_task
def tick() -> None:
    """For `celery beat` in place of `justright controller`."""
    from collectors.jobs import controller, dispatch

    controller.schedule()
    dispatch.dispatch()


def _work(job: Job) -> None:
    if job.task == "recommend":
        recommend(job.cluster)
        return
    if job.task == "namespace":
        with in_front() if job.hurried else nullcontext():
            sync_namespace(job.cluster, job.namespace, retry=job.hurried)
        _retry_soon_after_fault(job)
    elif job.task == "periodic":
        sync_periodically(job.cluster)
    else:
        sync_cluster(job.cluster, deep=job.hurried)
    if (job.hurried or job.task != "namespace") and rounds.is_wanted(_surveyed(job.cluster)):
        (queue.request if job.hurried else queue.ensure)(job.cluster, "recommend", delay=0)


def _retry_soon_after_fault(job: Job) -> None:
    """One that lasts is left to the periodic sync."""
    stored = Namespace.objects.filter(cluster__name=job.cluster, name=job.namespace).only("refusals_json").first()
    if stored and (fault := stored.refusals.fault) and job.failures < QUICK_RETRIES:
        raise Unreachable(fault)


def _surveyed(name: str) -> Cluster:
    """Only a read of the whole cluster shows whether something else manages it."""
    cluster = Cluster.objects.filter(name=name).exclude(survey_json="{}").first()
    if cluster is None:
        raise Unreachable(f"{name} has not had its first sync yet.")
    return cluster
