"""Listing the deployments that clusters and `paths` show."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from posixpath import basename

from msgspec.structs import replace

from collectors.gitops import repositories
from collectors.gitops.deployers.following import SourceFinder
from collectors.gitops.deployers.live import MayNotList, NoSource
from collectors.gitops.deployers.registry import LIVE_DEPLOYERS
from collectors.gitops.values import Deployment, Fleet, GitLocation, Wanted
from collectors.kube.kubeconfig import find_context
from collectors.options import Options, Repository
from sizing.values import InvalidValue


def of_cluster(finder: SourceFinder, name: str, options: Options) -> Fleet:
    """Returns all that the cluster's deployers apply, from any repository. Raises ClusterError."""
    deployments = []
    unchecked = []
    destinations = _destinations(options) | {"": name}
    for kind, tool in LIVE_DEPLOYERS.items():
        try:
            deployers = finder.cluster.all(kind)
        except MayNotList as error:
            unchecked.append(f"Justright may not list all {error.resource}, so it does not know what those deploy.")
            continue
        for deployer in deployers:
            destination = tool.destination(deployer.spec)
            cluster = destinations.get(destination, destination)
            namespace = tool.target_namespace(deployer)
            with suppress(NoSource):
                for location in tool.locations(finder.cluster, deployer):
                    deployments.append(
                        Deployment(cluster, namespace, location, finder.is_trusted(deployer), deployer.owner_name)
                    )
    # Without its address, only a path tells a repository, and every one has a top folder.
    known = (deployment for deployment in deployments if deployment.location.url or deployment.location.path)
    return Fleet(tuple(known), (name,), tuple(unchecked))


def joined(fleets: Sequence[Fleet]) -> Fleet:
    return Fleet(
        deployments=tuple(deployment for fleet in fleets for deployment in fleet.deployments),
        clusters=tuple(cluster for fleet in fleets for cluster in fleet.clusters),
        unchecked=tuple(dict.fromkeys(sentence for fleet in fleets for sentence in fleet.unchecked)),
    )


def of_paths(repository: Repository, options: Options) -> Iterator[Deployment]:
    only_cluster = options.sources[0].name if len(options.sources) == 1 else None
    for place in repository.paths:
        cluster, _, namespace = place.rpartition("/")
        if cluster or f"{only_cluster}/{namespace}" not in repository.paths:
            yield from (
                Deployment(cluster or only_cluster, namespace, location) for location in locations_of(repository, place)
            )


def locations_of(repository: Repository, place: str) -> list[GitLocation]:
    """`place` is a key of its paths."""
    return [
        GitLocation(repository.url, entry.path, repository.branch, values=entry.values)
        for entry in repository.paths[place]
    ]


def of_checkout(remotes: Sequence[str], live: Fleet, wanted: Sequence[Wanted], options: Options) -> Fleet:
    """Keeps the deployments of the repository that has these remotes, and adds its `paths`.

    A cluster may know a repository under another host. Where nothing tells which one is meant, only the paths do.
    """
    listed = [deployment for repository in options.repositories.git for deployment in of_paths(repository, options)]
    deployments = [*live.deployments, *listed]
    projects = {*map(_project, remotes), *(_project(workload.source.url) for workload in wanted if workload.source)}
    for repository in options.repositories.git:
        if not projects.isdisjoint(spellings := set(map(_project, (repository.url, *repository.aliases)))):
            projects |= spellings
    has_match = any(_project(deployment.location.url) in projects for deployment in deployments)

    def is_of_checkout(location: GitLocation) -> bool:
        project = _project(location.url)
        if has_match or not project:
            return project in {"", *projects}
        # A fork or a mirror has another owner.
        return basename(project) in map(basename, projects) if projects else bool(location.path)

    return replace(live, deployments=tuple(d for d in deployments if is_of_checkout(d.location)))


def _project(url: str) -> str:
    location = repositories.locate(url)
    return location.project.lower() if location else url


def _destinations(options: Options) -> dict[str, str]:
    """Returns each cluster's name by the address of its API server."""
    names = {}
    for cluster in options.sources:
        with suppress(InvalidValue, OSError):
            if cluster.context:
                server = find_context(options.kubeconfig, cluster.context)[0].server
                names[server.rstrip("/").removesuffix(":443")] = cluster.name
    return names
