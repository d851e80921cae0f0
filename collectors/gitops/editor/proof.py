"""What a set of edits does to the rendered output of every environment that uses their files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from collectors.gitops.editor.checkout import folder_of
from collectors.gitops.editor.environments import Environment, Environments
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.objects import Key, Objects, Pointer, differences, is_same, map_at, spelled
from collectors.gitops.values import Fleet

_HOOKS = {"helm.sh/hook", "argocd.argoproj.io/hook"}


class Leaf(NamedTuple):
    """One value in the rendered output."""

    environment: Environment
    key: Key | None  # None stands for all of an environment that can't be rendered
    pointer: Pointer = ()

    @property
    def block(self) -> "Leaf":
        """The `resources` that it is in."""
        return self._replace(pointer=self.pointer[:-2])


class Objection(NamedTuple):
    clause: str
    leaf: Leaf | None = None  # what would change, or can't be checked, and is not intended


def effects(
    environments: Environments, texts: Mapping[str, str], among: Sequence[Environment] | None = None
) -> list[tuple[Leaf, Any]]:
    """Returns each rendered value that these files' texts would change, with its new value or the failure."""
    affected = environments.affected_by(texts) if among is None else among
    after: dict[Environment, Objects | NotRendered] = {}
    environments.checkout.change(texts)
    try:
        environments.prefetch(affected, if_changed=True)
        for environment in affected:
            try:
                if environments.is_changed(environment):
                    after[environment] = environments.render(environment)
            except NotRendered as error:
                after[environment] = error
    finally:
        environments.checkout.change({})
    environments.prefetch(after)
    return [effect for environment in after for effect in _effects_on(environments, environment, after[environment])]


def _effects_on(
    environments: Environments, environment: Environment, after: Objects | NotRendered
) -> Iterator[tuple[Leaf, Any]]:
    try:
        before = environments.render(environment)
        if isinstance(after, NotRendered):
            raise after
    except NotRendered as error:
        yield Leaf(environment, None), error
        return
    links = [child.link for child in environment.children if child.link]
    passed_on = {(link.deployer, pointer) for link in links for pointer in link.passed_on}
    value_objects = _own_value_objects(environments, environment, before)
    for key, pointer, value in differences(before, after):
        is_passed_on = any((key, pointer[:length]) in passed_on for length in range(len(pointer) + 1))
        if not is_passed_on and _without_hash(key) not in value_objects:
            yield Leaf(environment, key, pointer), value


def _own_value_objects(environments: Environments, parent: Environment, objects: Objects) -> set[tuple[str, str]]:
    """Returns the ConfigMaps and Secrets that only its children's releases take values from."""
    own = {_without_hash(key) for child in parent.children if child.link for key in child.link.value_objects}
    for other in environments if own else ():
        if other.link and other.parent is not parent:
            own -= {_without_hash(key) for key in other.link.value_objects if key in objects}
    return own


def _without_hash(key: Key) -> tuple[str, str]:
    """A generator gives a ConfigMap a new name with each change."""
    name, _, suffix = key.ref.name.rpartition("-")
    return key.ref.kind, name if len(suffix) == 10 else key.ref.name


def objection(
    environments: Environments, changed: Mapping[Leaf, Any], intended: Mapping[Leaf, Any]
) -> Objection | None:
    """Returns None if exactly the intended values are among the effects. A hook may follow its release's value."""
    hooks = {hook for leaf, value in intended.items() for hook in hooks_following(environments, changed, leaf, value)}
    resized = {leaf[:2] for leaf in intended}
    for leaf, value in changed.items():
        if leaf in intended or leaf in hooks or (_is_checksum(leaf) and leaf[:2] in resized):
            continue
        if leaf.key is None:
            return Objection(f"{leaf.environment} could not be checked, since {value}", leaf)
        if not _is_nondeterministic(environments, leaf.environment, leaf.key, leaf.pointer):
            return Objection(f"it would also change {spelled(leaf.pointer)} of {leaf.key} in {leaf.environment}", leaf)
    for leaf, value in intended.items():
        if leaf.key and (leaf not in changed or not is_same(changed[leaf], value)):
            return Objection(f"{spelled(leaf.pointer)} would not become {'unset' if value is None else value}")
    return None


def _is_checksum(leaf: Leaf) -> bool:
    """Charts put one on a pod template only to restart its pods, which a resize does anyway."""
    return leaf.pointer[-4:-1] == ("template", "metadata", "annotations") and "checksum" in str(leaf.pointer[-1])


def is_hook(environments: Environments, leaf: Leaf) -> bool:
    """A hook runs once in each release, and so never has advice."""
    annotations = map_at(environments.render(leaf.environment), leaf.key, "metadata", "annotations") if leaf.key else {}
    return not _HOOKS.isdisjoint(annotations)


def hooks_following(environments: Environments, changed: Mapping[Leaf, Any], leaf: Leaf, value: Any) -> list[Leaf]:
    """Returns the same field of each hook of the leaf's own release that gets the same value."""
    return [
        other
        for other in changed
        if other.environment is leaf.environment
        and other.key != leaf.key
        and other.pointer[-3:] == leaf.pointer[-3:]
        and is_same(changed[other], value)
        and is_hook(environments, other)
    ]


def _is_nondeterministic(environments: Environments, environment: Environment, key: Key, pointer: Pointer) -> bool:
    varying = environments.nondeterministic(environment)
    if key in environments.render(environment):
        return (key, pointer) in varying
    # A hook often has a random name, and so is a new object each time.
    return any(other.ref.kind == key.ref.kind and place == ("kind",) for other, place in varying)


def coverage(environments: Environments, files: Mapping[str, str], fleet: Fleet) -> str:
    """Says what the proof of these files' texts covered."""
    rendered = [user for user in environments.affected_by(files) if not user.children]
    # The plain manifests of one folder are one deployment.
    names = {user: folder_of(user.recipe.path) if user.recipe.is_loose else user for user in rendered}
    count = len({(name, cluster) for user, name in names.items() for cluster in user.clusters() or [None]}) or 1
    users = "the one deployment" if count == 1 else f"the {count:,} deployments"
    clusters = "one cluster" if len(fleet.clusters) == 1 else f"{len(fleet.clusters):,} clusters"
    places = f"the repository or in {clusters}" if fleet.clusters else "the repository"
    return " ".join(
        [
            f"Only the listed values change in {users} that Justright knows to use these files.",
            f"A use that does not show in {places} was not checked.",
            *fleet.unchecked,
        ]
    )
