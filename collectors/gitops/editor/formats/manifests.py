"""Plain manifests, each a file that nothing else is known to use."""

from collections.abc import Collection, Iterator
from typing import ClassVar

from collectors.gitops.editor.checkout import Checkout, is_within
from collectors.gitops.editor.copying import MANIFESTS
from collectors.gitops.editor.environments import Environment
from collectors.gitops.editor.formats.patches import by_name
from collectors.gitops.editor.objects import Key, Objects, keyed
from collectors.gitops.editor.rendering import Likelihood, Recipe, Renderer, Tree
from collectors.gitops.editor.splicing import REMOVE
from collectors.gitops.editor.suggesting import CandidateEdit, Format, Suggester, Values, YamlEdit


class ManifestFile(Recipe, frozen=True, kw_only=True):
    is_loose: ClassVar[bool] = True

    def tree(self, renderer: Renderer, *, fetch: bool) -> Tree:
        tree = Tree(entry=renderer.checkout.links.get(self.path, self.path))
        tree.use_manifest(tree.entry)
        return tree

    def render(self, renderer: Renderer) -> Objects:
        return keyed(renderer.checkout.documents(renderer.tree(self).entry), self.namespace)

    def likelihood(self, renderer: Renderer, key: Key, releases: Collection[str]) -> Likelihood:
        text = renderer.checkout.original(renderer.tree(self).entry)
        return Likelihood.LIKELY if key.ref.kind in text and key.ref.name in text else Likelihood.UNLIKELY


def is_manifest(checkout: Checkout, file: str) -> bool:
    return file.endswith(MANIFESTS) and "apiVersion" in checkout.original(file)


def discover(renderer: Renderer, folder: str, accounted_for: set[str]) -> Iterator[Recipe]:
    checkout = renderer.checkout
    files = {file: file for file in checkout.under(folder) if is_within(file, folder)}
    links = {link: real for link, real in checkout.links.items() if is_within(link, folder)}
    for path, real in (files | links).items():
        if real not in accounted_for and not checkout.is_folder(real) and is_manifest(checkout, real):
            yield ManifestFile(path=path)


def suggest(suggester: Suggester, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
    """Sets the values in the object's own manifest."""
    rendered = suggester.environments.render(environment)[key]
    for file, start in suggester.definitions(environment, key):
        if suggester.is_own(file):
            yield [
                YamlEdit(file, (*start, *by_name(rendered, path)), REMOVE if value is None else value)
                for path, value in values
            ]


FORMAT = Format(ManifestFile, discover, suggest)
