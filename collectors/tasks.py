"""The one Celery task. A message only points at a job's row, so it may be lost, or come twice."""

from celery import shared_task

from collectors.jobs import lease


@shared_task
def run_job(job_id: int) -> None:
    lease.run(job_id)
