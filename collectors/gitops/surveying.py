"""Learning, for a proposal, of every deployment of its repository in the clusters that the server reads."""

from collectors import options
from collectors.gitops import repositories
from collectors.gitops.deployers import fleet
from collectors.gitops.deployers.following import SourceFinder
from collectors.gitops.values import Deployment, Fleet
from collectors.kube.connect import gateway_to
from collectors.kube.gateway import ClusterError, Unreachable
from collectors.models import Cluster, Workload
from collectors.options import Repository

_UNREAD = "One cluster could not be read. It did not use this repository when it last could."


def fleet_of(url: str) -> Fleet:
    """Raises ClusterError while a cluster that may use the repository can't be read. No message names the cluster."""
    configured = options.current()
    repository = repositories.find(configured.repositories, url) or Repository(url)
    deployments = list(fleet.of_paths(repository, configured))
    clusters: list[str] = []
    unchecked: list[str] = []
    for name in (cluster.name for cluster in configured.sources):
        try:
            live = fleet.of_cluster(SourceFinder(gateway_to(name), configured.deployer_namespaces), name, configured)
        except ClusterError:
            if _may_use(name, repository):
                raise Unreachable(
                    "One of the clusters can't be read, so Justright can't tell whether it uses these files too."
                ) from None
            unchecked.append(_UNREAD)
        else:
            deployments += [deployment for deployment in live.deployments if _is_of(deployment, repository)]
            clusters.append(name)
            unchecked += live.unchecked
    return Fleet(tuple(deployments), tuple(clusters), tuple(dict.fromkeys(unchecked)))


def _is_of(deployment: Deployment, repository: Repository) -> bool:
    url = deployment.location.url
    return not url or repositories.find(options.current().repositories, url) == repository


def _may_use(cluster: str, repository: Repository) -> bool:
    """Goes by what the last sync stored of its workloads' sources."""
    if not Cluster.objects.filter(name=cluster, last_sync__isnull=False).exists():
        return True
    listed = options.current().repositories
    rows = Workload.objects.filter(namespace__cluster__name=cluster).only("source_json")
    sources = (row.source for row in rows.iterator())
    return any(not source.url or repositories.find(listed, source.url) == repository for source in sources if source)
