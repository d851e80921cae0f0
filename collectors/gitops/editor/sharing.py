"""Who else an edit would reach, where rendering can't show it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from collectors.gitops.editor.environments import Environment, Environments, PossibleUse
from collectors.gitops.editor.objects import Key
from collectors.gitops.editor.rendering import Unrenderable
from collectors.gitops.values import Deployment, Wanted
from sizing.mentions import Mention

_NEVER_DEPLOYED = re.compile(r"(?:^|/)(?:\.[^/]+|(?:ci|\w*tests?|examples?|docs?|templates|crds)/)")


class Sharing:
    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self._strays_by_environment: dict[Environment, list[str]] = {}

    def deployments_of(self, environment: Environment, key: Key) -> list[Deployment]:
        """Returns one for each cluster and namespace that is known to get this rendered object."""
        # A chart that nothing is known to deploy was given the workload's namespace, but may have any.
        namespace = "" if environment.is_guess else key.namespace
        by_place: dict[tuple[str | None, str], Deployment] = {}
        for deployment in environment.all_deployments():
            is_entry = bool(deployment.namespace) and not deployment.location.kind
            if not is_entry:
                deployment = replace(deployment, namespace=key.namespace or deployment.namespace)
            if not is_entry or namespace in ("", deployment.namespace):
                by_place.setdefault((deployment.cluster, deployment.namespace), deployment)
        named = {cluster for cluster, name in by_place if name}
        return [deployment for (cluster, name), deployment in by_place.items() if name or cluster not in named]

    def unknown_users(self, environment: Environment, file: str, wanted: Wanted) -> list[Mention]:
        """Returns the signs that deployments which can't be rendered use the file."""
        uses = self._possible_uses.get(file, [])
        is_several = len({use.name for use in uses}) > 1 or any(use.is_several for use in uses)
        if is_several or not all(_may_be(use, environment) for use in uses):
            return [Mention(f"{name} may deploy it elsewhere too.") for name in sorted({use.name for use in uses})]
        holder = self._inheritor(environment, file)
        return list(self._signs_of_siblings(holder, file, wanted)) if holder else []

    def is_inherited_by_others(self, environment: Environment, file: str) -> bool:
        """A chart's defaults, and every value file but the last, are shared even with a user that overrides them."""
        return bool(self._inheritor(environment, file) and self.other_users(environment, file))

    def _inheritor(self, environment: Environment, file: str) -> Environment | None:
        tree = self._environments.renderer.tree
        return next((holder for holder in environment.lineage() if file in tree(holder.recipe).inherited), None)

    def other_users(self, environment: Environment, file: str) -> list[Mention]:
        readers = self._environments.readers(file)
        unrenderable = [user for user in self._environments.users(file) if isinstance(user.recipe, Unrenderable)]
        others = [user for user in (*readers, *unrenderable) if user not in environment.lineage()]
        return [mention for other in others for mention in mentions_of(other)]

    def strays(self, environment: Environment) -> list[str]:
        """Returns the files that look like values for its chart, and that nothing is known to use."""
        if environment not in self._strays_by_environment:
            renderer = self._environments.renderer
            strays = [file for file in self._unused if environment.recipe.may_take(renderer, file)]
            self._strays_by_environment[environment] = strays
        return [file for file in self._strays_by_environment[environment] if not self._environments.readers(file)]

    def _signs_of_siblings(self, holder: Environment, file: str, wanted: Wanted) -> Iterator[Mention]:
        yield from (Mention(f"{stray} looks like another deployment's values.") for stray in self.strays(holder))
        if not holder.link:
            yield from (Mention(f"{use.name} deploys it.") for use in self._possible_uses.get(file, ()))
        if holder.recipe.has_own_values and not holder.parent and not self.other_users(holder, file):
            advice = "Only the last of a deployment's value files counts as its own."
            yield Mention(advice, wanted.cluster, wanted.namespace)
        elif holder.is_guess and not holder.is_named:
            advice = "Nothing shows who uses the chart. If this is its only release, name the chart with --path."
            yield Mention(advice, wanted.cluster, wanted.namespace)

    @cached_property
    def _possible_uses(self) -> dict[str, list[PossibleUse]]:
        by_file = defaultdict(list)
        for deployer in self._environments.deployers:
            for use in deployer.possible_uses(self._environments):
                for file in use.files:
                    by_file[file].append(use)
        return by_file

    @cached_property
    def _unused(self) -> list[str]:
        checkout = self._environments.checkout
        files = (file for file in checkout.files if file.endswith((".yaml", ".yml")))
        return [file for file in files if not (_NEVER_DEPLOYED.search(file) or self._environments.readers(file))]


def _may_be(use: PossibleUse, environment: Environment) -> bool:
    """Whether a file's only possible use may be this very deployment."""
    deployed = [holder for holder in environment.lineage() if holder.deployer]
    return not deployed or any(
        holder.deployer
        and holder.deployer.ref.kind == use.makes
        # A deployer whose manifest was found elsewhere is not the one in this manifest.
        and (not use.deployer_name or (holder.is_live and holder.deployer.ref.name == use.deployer_name))
        for holder in deployed
    )


def mentions_of(environment: Environment) -> list[Mention]:
    return list(map(mention_of, environment.deployments)) or [Mention(f"It is used by {environment}.")]


def mention_of(deployment: Deployment) -> Mention:
    return Mention(f"It is used by {deployment}.", deployment.cluster, deployment.namespace)
