"""Candidate edits, and what every format needs to suggest them. Only the proof tells if one works."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from collectors.gitops.editor.environments import Discover, Environment, Environments
from collectors.gitops.editor.nodes import Path
from collectors.gitops.editor.objects import Key, key_of, list_at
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


class Suggester:
    def __init__(self, environments: Environments, formats: Sequence[Format], intended: Mapping[Leaf, Any]) -> None:
        self.environments = environments
        self.checkout = environments.checkout
        self.intended = intended  # of all workloads
        self._formats = {format.recipe: format for format in formats}

    def candidates(self, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
        return self._formats[type(environment.recipe)].suggest(self, environment, key, values)

    def in_deployer(self, environment: Environment, values: Values) -> Iterator[CandidateEdit]:
        """No key of a chart is known to lead into a deployer that the chart renders."""
        parent = environment.parent
        if parent and environment.deployer and not parent.recipe.takes_values:
            yield from self.candidates(parent, environment.deployer, values)

    def is_own(self, file: str) -> bool:
        return len(self.environments.readers(file)) <= 1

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
