"""Learning, for a proposal, of every deployment of its repository in the clusters that the server reads."""

from msgspec.structs import replace

from collectors import options
from collectors.gitops import repositories
from collectors.gitops.deployers import fleet
from collectors.gitops.deployers.clusters import HubUnreadable, LiveClusters
from collectors.gitops.values import Deployment, Fleet
from collectors.kube.connect import gateway_to_hub
from collectors.kube.gateway import ClusterError, Unreachable
from collectors.models import Workload
from collectors.options import Repository


def live_clusters() -> LiveClusters:
    return LiveClusters(options.current(), gateway_to_hub, _was_hub)


def fleet_of(url: str) -> Fleet:
    """Raises ClusterError while any cluster can't be read, since it may deploy these files. No message names it."""
    configured = options.current()
    repository = repositories.find(configured.repositories, url) or Repository(url)
    clusters = live_clusters()
    fleets = [Fleet(tuple(fleet.of_paths(repository, configured)))]
    for name in clusters.names:
        try:
            live = fleet.of_cluster(clusters, name)
        except HubUnreadable:
            raise
        except ClusterError:
            raise Unreachable(
                "One of the clusters can't be read, so Justright can't tell whether it uses these files too."
            ) from None
        deployments = tuple(deployment for deployment in live.deployments if _is_of(deployment, repository))
        fleets.append(replace(live, deployments=deployments))
    return fleet.joined(fleets, clusters.destinations)


def _was_hub(cluster: str) -> bool:
    """Goes by what the last syncs stored of the other clusters' sources."""
    rows = Workload.objects.exclude(namespace__cluster__name=cluster).only("source_json")
    return any(row.source and row.source.hub == cluster for row in rows.iterator())


def _is_of(deployment: Deployment, repository: Repository) -> bool:
    url = deployment.location.url
    return not url or repositories.find(options.current().repositories, url) == repository
