"""The metrics of pull requests, by namespace, and of the listed repositories."""

from collections.abc import Sequence

from django.db.models import Count, Q

from collectors import options
from collectors.models import Cluster, Proposal, RepositoryStatus
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST
from dashboard.formats.exposition import Metric, labels


def of_proposals(clusters: Sequence[Cluster]) -> list[Metric]:
    names = {cluster.pk: str(cluster.name) for cluster in clusters}
    places = Proposal.objects.filter(cluster__in=clusters).order_by().values_list("cluster", "namespace")
    counted = places.annotate(
        open=Count("pk", filter=HAS_OPEN_PULL_REQUEST), stalled=Count("pk", filter=Q(stalled_at__isnull=False))
    )
    rows = [(labels(cluster=names[pk], namespace=name), is_open, stalled) for pk, name, is_open, stalled in counted]
    checked = RepositoryStatus.objects.filter(url__in=[listed.url for listed in options.current().repositories.git])
    return [
        Metric(
            "repository_failing",
            "1 if the repository or its forge was out of reach, or refused the token, at the last check.",
            [(labels(repository=status.url), int(status.fault is not None)) for status in checked],
        ),
        Metric("namespace_open_pull_requests", "Justright's open pull requests.", [(s, n) for s, n, _ in rows]),
        Metric(
            "namespace_stalled_pull_requests",
            "Pull requests that were merged, and whose values are overdue in the cluster.",
            [(s, n) for s, _, n in rows],
        ),
    ]
