"""The metrics of each cluster's sync."""

from collections.abc import Sequence
from datetime import datetime

from collectors.models import Cluster
from dashboard.formats.exposition import Metric, labels


def of_syncs(clusters: Sequence[Cluster], now: datetime) -> list[Metric]:
    named = [(labels(cluster=str(cluster.name)), cluster) for cluster in clusters]
    return [
        Metric(
            "sync_age_seconds",
            "Time since the last sync that succeeded began.",
            [(series, (now - c.last_sync).total_seconds()) for series, c in named if c.last_sync],
        ),
        Metric(
            "sync_duration_seconds",
            "How long the last full sync took.",
            [(series, c.sync_seconds) for series, c in named],
        ),
        Metric(
            "sync_errors_total",
            "Syncs that failed, because of the cluster or of an unexpected error.",
            [(series, c.sync_errors) for series, c in named],
            "counter",
        ),
        Metric(
            "sync_stale",
            "1 if the cluster is unreachable, its sync is overdue, or it has never synced.",
            [(series, int(c.stale or c.last_sync is None)) for series, c in named],
        ),
        Metric(
            "cluster_problem",
            "1 for each sort of problem that the cluster has.",
            [
                (f"{series},{labels(code=code)}", 1)
                for series, c in named
                for code in sorted({problem.code for problem in c.problems})
            ],
        ),
    ]
