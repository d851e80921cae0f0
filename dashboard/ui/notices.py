"""What the reader of any page must know before trusting it: that data is old, or that nothing will be written."""

from collections.abc import Iterator, Sequence
from typing import Literal

from django.conf import settings
from msgspec.structs import replace

from collectors.models import Cluster
from dashboard.access.scope import Scope
from dashboard.ui.wording import ago
from sizing.values import Value

# These leave the advice as it is, so only the health page tells of them.
_QUIET = ("webhook_missing", "webhook_reviews_updates", "notification_failed", "repository_unavailable")


class Notice(Value, frozen=True):
    tone: Literal["info", "warning", "error"]
    message: str
    fix: str = ""
    cluster: str | None = None


def notices(scope: Scope, clusters: Sequence[Cluster]) -> list[Notice]:
    """A notice that applies to several clusters is shown once, with all their names."""
    names: dict[Notice, list[str]] = {}
    for cluster in clusters:
        for notice in _of_cluster(scope, cluster):
            names.setdefault(replace(notice, cluster=None), []).append(str(cluster.name))
    return [
        *_of_installation(scope, clusters),
        *(replace(merged, cluster=", ".join(names[merged])) for merged in names),
    ]


def _of_installation(scope: Scope, clusters: Sequence[Cluster]) -> Iterator[Notice]:
    options = settings.JUSTRIGHT
    if not clusters and not scope.sees_all:
        yield Notice("info", "You have no role in any cluster here.", "Ask whoever runs Justright for a grant.")
    elif not clusters:
        fix = "If this lasts, check that `justright serve` or `justright controller` runs with a kubeconfig."
        yield Notice("info", "Waiting for the first sync.", fix)
    if options.read_only:
        fix = "Each control shows the kubectl command that makes its change."
        yield Notice("info", "Justright runs with `--read-only`, and writes nothing to a cluster.", fix)
    elif options.dry_run:
        fix = "Settings are saved, but the VPA writes are only logged. Start it without the flag to get VPAs."
        yield Notice("info", "Justright runs with `--dry-run`.", fix)


def _of_cluster(scope: Scope, cluster: Cluster) -> Iterator[Notice]:
    if cluster.status == Cluster.Status.SYNCING:
        yield Notice("info", "The first sync is under way.", "Namespaces appear as they are read.", cluster.name)
    if cluster.stale and cluster.last_sync:
        fix = (
            "Justright keeps trying."
            if cluster.status == Cluster.Status.UNREACHABLE
            else "Check that the controller and its workers are running."
        )
        yield Notice(
            "warning", f"This data is not being updated. The last sync was {ago(cluster.last_sync)}.", fix, cluster.name
        )
    for problem in scope.problems(cluster):
        if problem.code not in _QUIET:
            yield Notice("error" if problem.hinders_sync else "warning", problem.message, problem.fix, cluster.name)
