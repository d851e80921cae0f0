"""Candidate edits, and what every format needs to suggest them. Only the proof tells if one works."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.environments import Discover, Environment, Environments
from collectors.gitops.editor.nodes import Path
from collectors.gitops.editor.objects import Key, key_of, list_at
from collectors.gitops.editor.probing import Origin
from collectors.gitops.editor.proof import Leaf
from collectors.gitops.editor.rendering import Place, Recipe

Values = Sequence[tuple[Path, Any]]  # within one object, where None removes a value


class YamlEdit(NamedTuple):
    file: str
    path: Path
    value: Any
    alone: bool = True  # the aliases of an anchor on the path keep their old value


CandidateEdit = list[YamlEdit]


@dataclass(frozen=True)
class Format:
    """A way to write manifests. Its recipe renders them."""

    recipe: type[Recipe]
    discover: Discover
    # Yields the ways to set values of one rendered object, best first. It may raise SkipWorkload.
    suggest: Callable[["Suggester", Environment, Key, Values], Iterator[CandidateEdit]]


class Reach(IntEnum):
    """How much an edit may change beside what is intended."""

    OWN = 0  # only the hooks of its release
    DEPLOYMENT = 1  # other containers of the same deployment
    SHARED = 2  # other deployments


@dataclass(frozen=True)
class Suggester:
    environments: Environments
    formats: Sequence[Format]
    origins: Mapping[Leaf, Origin]
    intended: Mapping[Leaf, Any]  # of all workloads
    reach: Reach = Reach.OWN

    @property
    def checkout(self) -> Checkout:
        return self.environments.checkout

    def candidates(self, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
        [format] = [format for format in self.formats if format.recipe is type(environment.recipe)]
        return format.suggest(self, environment, key, values)

    def in_deployer(self, environment: Environment, values: Values) -> Iterator[CandidateEdit]:
        if environment.parent and environment.deployer:
            yield from self.candidates(environment.parent, environment.deployer, values)

    def is_own(self, file: str) -> bool:
        return self.reach is Reach.SHARED or len(self.environments.readers(file)) <= 1

    def definition(self, environment: Environment, key: Key) -> Place | None:
        return next(iter(self.definitions(environment, key)), None)

    def definitions(self, environment: Environment, key: Key) -> dict[Place, str]:
        """Returns the likeliest manifests, each with its name, which a prefix, a suffix or a variable can change."""
        ranked = []
        for place, manifest in self._manifests(environment):
            written = key_of(manifest)
            name = written.ref.name
            if written.ref.kind == key.ref.kind and (name in key.ref.name or "${" in name):
                rank = name == key.ref.name, written.namespace == key.namespace, len(name)
                ranked.append((rank, place, name))
        ranked.sort(key=lambda entry: entry[0], reverse=True)
        return {place: name for _, place, name in ranked[:3]}

    def _manifests(self, environment: Environment) -> Iterator[tuple[Place, Any]]:
        for file in self.environments.renderer.tree(environment.recipe).manifests:
            for index, document in self.checkout.objects(file):
                items = list_at(document, "items")
                yield from ((Place(file, (index, "items", number)), item) for number, item in enumerate(items))
                if not items:
                    yield Place(file, (index,)), document
