"""Storing how a sync ended: the cluster's status, its problems, and the time."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.db import InterfaceError, OperationalError
from django.db.models import F
from msgspec.structs import replace

from collectors.kube.reading import problems
from collectors.kube.reading.problems import Problem
from collectors.models import Cluster, Recommendation
from collectors.models.encoded import encode
from collectors.usage import histories as prometheus
from collectors.usage import rounds

log = logging.getLogger(__name__)


@contextmanager
def noting_failure(name: str, unless: type[Exception] = OperationalError) -> Iterator[None]:
    """Shows any error as the cluster's problem. Only an outage of the database can't be stored in it."""
    try:
        yield
    except (unless, InterfaceError, OperationalError):
        raise
    except Exception as error:
        cluster, _ = Cluster.objects.get_or_create(name=name)
        problem = replace(problems.of_error(error), source="failure")
        if cluster.problems != [problem]:
            log.warning("%s %s", problem.message, problem.fix)
        Cluster.objects.filter(pk=cluster.pk).update(
            status=Cluster.Status.UNREACHABLE if problem.code == "unreachable" else Cluster.Status.DEGRADED,
            problems_json=encode([problem]),
            sync_errors=F("sync_errors") + 1,
            observed_at=None,
        )
        raise


def note_success(
    cluster: Cluster,
    noticed: Sequence[Problem],
    sequence: int,
    now: datetime,
    *,
    deep: bool = False,
    seconds: float | None = None,
) -> None:
    """Adds the problems that other jobs have met. It stores nothing if a later read of the cluster has been stored."""
    current = [*noticed, *(replace(problem, source="jobs") for problem in _met_by_jobs(cluster, noticed))]
    known = cluster.problems
    for problem in current:
        if problem not in known:
            log.warning("%s: %s %s", cluster.name, problem.message, problem.fix)
    is_degraded = any(problem.hinders_sync for problem in current)
    outcome = {
        "problems_json": encode(current),
        "status": Cluster.Status.DEGRADED if is_degraded else Cluster.Status.OK,
        "last_sync": now,
        "observed_seconds": cluster.observed(now),
        "observed_at": now,
        **({"last_deep_sync": now} if deep else {}),
        **({"sync_seconds": seconds} if seconds else {}),
    }
    vars(cluster).update(outcome)
    Cluster.objects.filter(pk=cluster.pk, info_sequence__lte=sequence).update(**outcome)


def _met_by_jobs(cluster: Cluster, noticed: Sequence[Problem]) -> list[Problem]:
    """Leaves out what would only repeat a problem that the sync has noticed."""
    codes = {problem.code for problem in noticed}
    met = rounds.problems(cluster)
    if "metrics_unavailable" in codes:
        met = [problem for problem in met if problem.code != "metrics_unavailable"]
    met = [*met, *prometheus.problems(cluster)]
    if "vpa_crd_missing" not in codes:
        met += _settings_without_vpa(cluster)
    return met + _denied_writes(cluster)


def _denied_writes(cluster: Cluster) -> list[Problem]:
    rejections = (found for refusals in cluster.refusals().values() for found in refusals.rejected.values())
    return [
        Problem("forbidden", f"{reason}.", "Grant that permission, or run with --read-only.")
        for reason in sorted({found.reason for found in rejections if found.cause == "permission"})
    ]


def _settings_without_vpa(cluster: Cluster) -> list[Problem]:
    """Prometheus advises without the VPA, but it can't stand in for Auto or for a comparison."""
    asking = Recommendation.objects.filter(cluster=cluster, finding_codes__contains=",field_unsupported,")
    if cluster.info.support.is_installed or not asking.exists():
        return []
    message = "The VerticalPodAutoscaler is not installed, so the settings for Auto or a comparison have no effect."
    return [Problem("vpa_crd_missing", message, "Install it, or clear them. Each has the finding `field_unsupported`.")]
