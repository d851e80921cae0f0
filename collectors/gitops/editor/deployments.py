"""Matching the deployments that clusters and `paths` show with the environments of a checkout.

Where it is not clear that two are the same, both count. That can leave a value as shared, but never resizes another's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from collectors.gitops.editor.checkout import is_within, name_of
from collectors.gitops.editor.environments import Environment, Environments
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.objects import Key, leaves
from collectors.gitops.editor.rendering import Recipe, Unrenderable
from collectors.gitops.values import Deployment, Destinations, GitLocation
from sizing.values import digest
from sizing.workloads import Ref

# An edit changes these, so a manifest in Git may be ahead of its cluster's copy.
_EDITED = re.compile("resources|patches|parameters|post_renderers|fingerprint", re.IGNORECASE)


def bind(environments: Environments, deployments: Sequence[Deployment], destinations: Destinations) -> None:
    """Adds each deployment to the environment that it uses, and adds an environment where there is none."""
    live = [root for deployment in deployments for root in _live_environments(environments, deployment)]
    _bind_deployers(environments, live)
    _bind_destinations(environments, {deployment.cluster for deployment in deployments}, destinations)
    for deployment in deployments:
        if deployment.location.values:
            _bind_release(environments, deployment)
        elif not deployment.location.kind:
            _bind_path(environments, deployment)
    _split_lists(environments)


def _live_environments(environments: Environments, deployment: Deployment) -> Iterator[Environment]:
    location = deployment.location
    for deployer in environments.deployers:
        if location.kind and deployer.kind == location.kind:
            key = Key(Ref(deployer.group, deployer.kind, location.name), location.namespace)
            for link, recipe in deployer.applied(key, {key: {"spec": location.spec}}, environments.checkout, location):
                if recipe.is_fetched and not deployment.is_trusted:
                    recipe = _not_fetched(environments, recipe)
                yield Environment(recipe, link, is_live=True, deployments=[deployment])


def _not_fetched(environments: Environments, recipe: Recipe) -> Unrenderable:
    return Unrenderable(
        path=recipe.path,
        namespace=recipe.namespace,
        reason="a team may have made its deployer itself, so the chart that it names is not fetched",
        fingerprint=digest(recipe),
        uses=tuple(sorted(environments.renderer.tree(recipe).files)),
    )


def _bind_deployers(environments: Environments, live: list[Environment]) -> None:
    """A deployer's manifest in the checkout comes before the cluster's copy, since only the manifest can be edited."""
    written = _Manifests(environments)
    roots = dict.fromkeys(copy for copy in live if not written.like(copy))
    environments.add(*roots)

    written = _Manifests(environments)
    matched = [(copy, written.like(copy)) for copy in live if copy not in roots]
    # A parent's cluster tells which of two like manifests is meant, so parents go first.
    for copy, manifests in sorted(matched, key=lambda pair: min((len(m.lineage()) for m in pair[1]), default=0)):
        here = [manifest for manifest in manifests if _homes(copy) <= _homes(manifest)]
        unclaimed = [manifest for manifest in manifests if not _homes(manifest)]
        for manifest in here or unclaimed or manifests:
            manifest.deployments += copy.deployments
    environments.add(*(copy for copy, manifests in matched if not manifests))

    # One of the roots may have turned out to render another's manifest.
    removed: set[Environment] = set()
    for root in roots:
        manifests = [m for m in written.of(root) if m.lineage()[-1] is not root and m.lineage()[-1] not in removed]
        if manifests:
            environments.remove(root)
            removed.add(root)
        for manifest in manifests:
            manifest.deployments += root.deployments


class _Manifests:
    """The environments whose deployers are written in the checkout. Its methods take a cluster's copy of one."""

    def __init__(self, environments: Environments) -> None:
        self._by_name: dict[object, list[Environment]] = defaultdict(list)
        for environment in environments:
            if environment.link and not environment.is_live:
                self._by_name[_name(environment)].append(environment)

    def like(self, copy: Environment) -> list[Environment]:
        alike = [manifest for manifest in self._named(copy) if _unedited(manifest.recipe) == _unedited(copy.recipe)]
        return [manifest for manifest in alike if manifest.recipe == copy.recipe] or alike

    def of(self, copy: Environment) -> list[Environment]:
        """Returns those that its cluster is known to apply, or else those like it that no cluster is."""
        applied = [manifest for manifest in self._named(copy) if _homes(copy) <= _homes(manifest)]
        return applied or [manifest for manifest in self.like(copy) if not manifest.clusters()]

    def _named(self, copy: Environment) -> list[Environment]:
        namespaces = ("", copy.deployer.namespace if copy.deployer else "")
        return [m for m in self._by_name.get(_name(copy), ()) if m.deployer and m.deployer.namespace in namespaces]


def _homes(environment: Environment) -> set[str | None]:
    """Returns the clusters that have its deployer, which with a central Argo CD are not those that it deploys to."""
    homes = {deployment.location.cluster or deployment.cluster for deployment in environment.deployments}
    return homes | (environment.parent.clusters() if environment.parent else set())


def _name(environment: Environment) -> object:
    link = environment.link
    return link and (link.deployer.ref, link.destination, environment.recipe.path)


def _unedited(recipe: Recipe) -> dict[object, object]:
    values = leaves(msgspec.json.decode(msgspec.json.encode(recipe)))
    return {pointer: value for pointer, value in values if not _EDITED.search(str(pointer))}


def _bind_destinations(environments: Environments, clusters: set[str | None], destinations: Destinations) -> None:
    """A manifest that names a known cluster as its destination is that cluster's.

    Where a live deployer applies the manifest, any other destination is a cluster that Justright does not watch.
    """
    for environment in environments:
        link = environment.link
        if not (link and link.destination) or environment.deployments:
            continue
        above = environment.parent.all_deployments() if environment.parent else []
        hubs = sorted({deployment.cluster or "" for deployment in above if deployment.location.kind})
        is_deployed = bool(hubs) or link.destination in clusters
        for hub in hubs or [""]:
            cluster = destinations.cluster(hub, link.destination)
            if cluster or is_deployed:
                key = link.deployer
                location = GitLocation("", kind=key.ref.kind, namespace=key.namespace, name=key.ref.name, cluster=hub)
                deployment = Deployment(cluster or link.destination, environment.recipe.namespace, location)
                environment.deployments.append(deployment)


def _split_lists(environments: Environments) -> None:
    """A kustomization that only lists folders which are deployed one by one is no deployment itself."""
    renderer = environments.renderer
    for top in environments:
        if not environments.is_top(top) or top.deployments or not top.recipe.only_gathers(renderer):
            continue
        parts = environments.discover(top.recipe.path, without=[renderer.tree(top.recipe).entry])
        readers = [
            [reader for reader in environments.readers(renderer.tree(part).entry) if reader is not top]
            for part in parts
        ]
        if any(reader.all_deployments() or reader.link for some in readers for reader in some):
            environments.remove(top)
            environments.add(*(Environment(part) for part, some in zip(parts, readers, strict=True) if not some))


def _bind_release(environments: Environments, entry: Deployment) -> None:
    """The entry names a chart with its value files."""
    checkout = environments.checkout
    path = checkout.find(".", entry.location.path)
    values = [checkout.find(".", file) or checkout.reserve(".", file) or "" for file in entry.location.values]
    charts = [recipe for recipe in environments.discover(path) if recipe.path == path] if path and all(values) else []
    for recipe in (
        release
        for chart in charts[:1]
        for release in chart.as_release(checkout, name_of(chart.path), entry.namespace, values)
    ):
        readers = environments.readers(environments.renderer.tree(recipe).entry)
        same = [
            reader
            for reader in readers
            if reader.link
            and environments.files(reader) == environments.renderer.tree(recipe).files
            and _serves(environments, reader, entry, recipe)
        ]
        for reader in same:
            reader.deployments.append(entry)
        if not same:
            environments.add(Environment(recipe, is_named=True, deployments=[entry]))


def _bind_path(environments: Environments, entry: Deployment) -> None:
    path = environments.checkout.find(".", entry.location.path.lstrip("/"))
    recipes = environments.discover(path) if path else []
    recipes = [recipe for recipe in recipes if recipe.path == path] or recipes
    serving: dict[Environment, None] = {}
    unserved: list[tuple[Recipe, list[Environment]]] = []
    for recipe in recipes:
        readers = environments.readers(environments.renderer.tree(recipe).entry)
        own = [reader for reader in readers if _serves(environments, reader, entry, recipe)]
        serving |= dict.fromkeys(own)
        if not own:
            unserved.append((recipe, readers))
    served_paths = {environment.recipe.path for environment in serving}
    added = [
        Environment(recipe)
        for recipe, readers in unserved
        if recipe.path not in served_paths
        # A folder further down that another cluster's deployer applies is that cluster's.
        and (recipe.path == path or all(reader.recipe.path != recipe.path for reader in readers))
    ]
    environments.add(*added)
    for environment in (*serving, *added):
        environment.deployments.append(entry)
        environment.is_named |= environment.recipe.path == path


def _serves(environments: Environments, reader: Environment, entry: Deployment, recipe: Recipe) -> bool:
    """Whether an environment that reads the recipe's files is the one that the entry means."""
    is_same_path = reader.recipe.path == recipe.path
    if is_same_path and not reader.link:
        return True
    clusters = reader.clusters()
    if clusters and entry.cluster not in clusters:
        return False
    if is_same_path and reader.recipe.namespace in ("", entry.namespace):
        return True
    holds_the_file = recipe.is_loose and is_within(recipe.path, reader.recipe.path)
    return bool(is_same_path or holds_the_file or clusters) and _reaches(environments, reader, entry.namespace)


def _reaches(environments: Environments, environment: Environment, namespace: str) -> bool:
    if not namespace:
        return True
    try:
        namespaces = {key.namespace for key in environments.render(environment)}
    except NotRendered:
        return environment.recipe.namespace in ("", namespace)
    namespaces |= {member.recipe.namespace for member in environment.family()}
    return namespace in namespaces or (namespaces == {""} and not environment.deployments)
