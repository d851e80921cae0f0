"""The jobs that need no cache: a namespace's sync, a round of the built-in recommenders, and reading Prometheus."""

import time
from collections.abc import Collection
from contextlib import nullcontext

from collectors import options
from collectors.jobs import queue
from collectors.jobs.registry import Group, JobKind, Run, register
from collectors.kube.gateway import ClusterError, Unreachable
from collectors.models import Cluster, Namespace
from collectors.priority import foreground
from collectors.sync.info import check_standby
from collectors.sync.namespace import sync_namespace
from collectors.sync.status import noting_failure
from collectors.usage import histories as prometheus
from collectors.usage import rounds

ROUND_SECONDS = 60
QUICK_RETRIES = 3
EVERYTHING = "everything"


def sync_namespace_if_safe(cluster_name: str, name: str, *, for_person: bool = False) -> None:
    """After a long pause it leaves the namespace to a full sync, unless a person is waiting."""
    cluster = _synced(cluster_name)
    if cluster.overdue:
        queue.request(cluster_name, "cluster")
        if not for_person:
            return
    with noting_failure(cluster_name, unless=ClusterError):
        check_standby(cluster)
        sync_namespace(cluster, name, retry=for_person)


def schedule_rounds(name: str, *, at_once: bool) -> None:
    cluster = _synced(name)
    if rounds.is_wanted(cluster):
        (queue.request if at_once else queue.ensure)(name, "recommend", delay=0)
    schedule_prometheus(cluster)


def schedule_prometheus(cluster: Cluster, *, everything: bool = False) -> None:
    if everything and prometheus.server_of(cluster):
        queue.request(str(cluster.name), "prometheus", EVERYTHING)
    elif prometheus.is_due(cluster):
        queue.request(str(cluster.name), "prometheus")


def _namespace_job(run: Run) -> None:
    with foreground() if run.priority else nullcontext():
        sync_namespace_if_safe(run.cluster, run.key, for_person=run.priority)
    stored = Namespace.objects.filter(cluster__name=run.cluster, name=run.key).only("refusals_json").first()
    # A server error that lasts is left to the periodic job.
    if stored and (fault := stored.refusals.fault) and run.failures < QUICK_RETRIES:
        raise Unreachable(fault)
    if run.priority:
        schedule_rounds(run.cluster, at_once=True)
    elif run.cluster in options.current().prometheus:
        schedule_prometheus(_synced(run.cluster))


def _recommend_job(run: Run) -> None:
    """It asks for the next round, for as long as a VPA names a built-in recommender."""
    started, cluster = time.monotonic(), _synced(run.cluster)
    if rounds.is_wanted(cluster):
        with noting_failure(run.cluster, unless=ClusterError):
            check_standby(cluster)
            if rounds.run(cluster).written and not cluster.is_watched:
                # No watch will report the answers.
                queue.request(run.cluster, "periodic")
        queue.request(run.cluster, "recommend", delay=max(ROUND_SECONDS - (time.monotonic() - started), 1))


def _prometheus_job(run: Run) -> None:
    cluster, changed = _synced(run.cluster), set[str]()

    def store_advice(namespaces: Collection[str]) -> None:
        changed.update(namespaces)
        for name in namespaces:
            queue.request(run.cluster, "refresh", name)

    with noting_failure(run.cluster, unless=ClusterError):
        if prometheus.refresh(cluster, store_advice, everything=run.key == EVERYTHING):
            # That job stores the cluster's problems.
            queue.request(run.cluster, "periodic")
    if changed and rounds.is_wanted(cluster):
        queue.request(run.cluster, "recommend")


def _synced(name: str) -> Cluster:
    """Only a read of the whole cluster shows whether something else manages it."""
    cluster = Cluster.objects.filter(name=name).first()
    if cluster is None or not cluster.has_info:
        raise Unreachable(f"{name} has not had its first sync yet.")
    return cluster


register(
    JobKind("namespace", _namespace_job, Group("namespaces", 2), priority_group=Group("people", 4)),
    JobKind("recommend", _recommend_job, Group("recommenders", 1)),
    JobKind("prometheus", _prometheus_job, Group("prometheus", 1)),
)
