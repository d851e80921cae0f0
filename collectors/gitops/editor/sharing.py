"""Who else an edit would reach, where rendering can't show it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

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

    def of_environment(self, environment: Environment, key: Key, wanted: Wanted) -> list[Mention]:
        """Returns the other deployments of this very rendering. No edit can tell them apart."""
        # A chart that nothing is known to deploy was given the workload's namespace, but may have any.
        namespace = "" if environment.is_guess else key.namespace
        own_namespace = key.namespace or wanted.namespace

        def is_other(deployment: Deployment) -> bool:
            if deployment.location.kind or not deployment.namespace:
                return deployment.cluster != wanted.cluster
            is_own = (deployment.cluster, deployment.namespace) == (wanted.cluster, own_namespace)
            return not is_own and namespace in ("", deployment.namespace)

        # A cluster's own deployer comes before the parents that apply it.
        others = {(d.cluster, d.namespace): d for d in reversed(environment.all_deployments()) if is_other(d)}
        return [_mention(deployment) for deployment in reversed(others.values())]

    def of_file(self, environment: Environment, file: str, wanted: Wanted) -> list[Mention]:
        """Returns the signs that deployments which can't be checked use the file."""
        uses = self._possible_uses.get(file, [])
        is_several = len({use.name for use in uses}) > 1 or any(use.is_several for use in uses)
        # One use of a file may be this very deployment, unless that has a deployer which the use does not make.
        kinds = {holder.deployer.ref.kind for holder in environment.lineage() if holder.deployer}
        if is_several or any(kinds and use.makes not in kinds for use in uses):
            return [Mention(f"{name} may deploy it elsewhere too.") for name in sorted({use.name for use in uses})]
        for holder in environment.lineage():
            if file in self._environments.renderer.tree(holder.recipe).inherited:
                return list(self._of_inherited(holder, file, wanted))
        return []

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

    def _of_inherited(self, holder: Environment, file: str, wanted: Wanted) -> Iterator[Mention]:
        """A chart's defaults, and every value file but the last, are shared unless their one user is known."""
        yield from self.other_users(holder, file)
        yield from (Mention(f"{stray} looks like another deployment's values.") for stray in self.strays(holder))
        if not holder.link:
            yield from (Mention(f"{use.name} deploys it.") for use in self._possible_uses.get(file, ()))
        if holder.recipe.has_own_values and not holder.parent:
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


def mentions_of(environment: Environment) -> list[Mention]:
    return list(map(_mention, environment.deployments)) or [Mention(f"It is used by {environment}.")]


def _mention(deployment: Deployment) -> Mention:
    return Mention(f"It is used by {deployment}.", deployment.cluster, deployment.namespace)
