"""A folder with a kustomization, or with manifests and kustomizations that a deployer puts together."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from collectors.gitops.editor.checkout import Checkout, folder_of, is_within, name_of
from collectors.gitops.editor.environments import Environment
from collectors.gitops.editor.formats import kustomizations, manifests, patches
from collectors.gitops.editor.nodes import Step
from collectors.gitops.editor.objects import Key, Objects, at, key_of, keyed, list_at, read, text_at
from collectors.gitops.editor.rendering import Likelihood, Recipe, Renderer, Tree
from collectors.gitops.editor.suggesting import CandidateEdit, Format, Suggester, Values, YamlEdit
from sizing.values import Json

_VARIABLE = re.compile(r"(?<!\$)\$\{(\w+)(?::?[=-]([^}]*))?\}")
_SIGNS_OF_A_REMOTE_BASE = ("://", ".git", "github.com")


class _Parts(NamedTuple):
    manifests: list[str]
    bases: list[str]
    components: list[str]


class Folder(Recipe, frozen=True, kw_only=True):
    is_deep: bool = True
    overlay: Json = {}  # fields of a kustomization that the deployer puts on top
    variables: dict[str, str] = {}

    @property
    def inputs(self) -> object:
        return self.is_deep, self.overlay.get("components")

    def tree(self, renderer: Renderer, *, fetch: bool) -> Tree:
        checkout = renderer.checkout
        tree = Tree(entry=kustomizations.file_in(checkout, self.path) or self.path)
        parts = self._parts(checkout)
        for folder in (*parts.bases, *parts.components):
            kustomizations.add(tree, checkout, folder, renderer.fetcher if fetch else None)
        for file in parts.manifests:
            tree.use_manifest(file)
        return tree

    def _parts(self, checkout: Checkout) -> _Parts:
        components = [
            checkout.find(self.path, component) or f"{self.path}/(a missing component)"
            for component in list_at(self.overlay, "components")
        ]
        if kustomizations.file_in(checkout, self.path):
            return _Parts([], [self.path], components)
        files = checkout.under(self.path, deep=self.is_deep)
        marked = sorted({folder_of(file) for file in files if name_of(file) in kustomizations.NAMES})
        bases = [
            folder for folder in marked if not any(folder != other and is_within(folder, other) for other in marked)
        ]
        loose = [file for file in files if not any(is_within(file, base) for base in bases)]
        return _Parts([file for file in loose if manifests.is_manifest(checkout, file)], bases, components)

    def render(self, renderer: Renderer) -> Objects:
        checkout = renderer.checkout
        tree = renderer.tree(self, fetch=True)
        if tree.fault:
            raise tree.fault
        parts = self._parts(checkout)
        documents = [
            document for file in parts.manifests for document in checkout.documents(file) if at(document, "kind")
        ]
        if not (parts.bases or self.overlay or self.variables):
            return keyed(documents, self.namespace)
        output = "".join(f"---\n{json.dumps(document)}\n" for document in documents)
        if len(parts.bases) == 1 and not (documents or self.overlay):
            output = renderer.tools.kustomize(checkout.root / parts.bases[0], reaches_out=tree.reaches_out)
        elif parts.bases or self.overlay:
            output = build(renderer, self.overlay, output, parts.bases, parts.components, reaches_out=tree.reaches_out)
        if self.variables:
            output = _VARIABLE.sub(lambda match: self.variables.get(match[1], match[2] or match[0]), output)
        return read(output, self.namespace)

    def likelihood(self, renderer: Renderer, key: Key, releases: Collection[str]) -> Likelihood:
        signs = (key.ref.kind, *_SIGNS_OF_A_REMOTE_BASE)
        is_likely = any(sign in text for text in renderer.texts(self) for sign in signs)
        return Likelihood.LIKELY if is_likely else Likelihood.UNLIKELY

    def only_gathers(self, renderer: Renderer) -> bool:
        fields = renderer.checkout.first_object(kustomizations.file_in(renderer.checkout, self.path))
        is_inside = not any(".." in str(entry) for entry in list_at(fields, "resources"))
        return bool(fields) and is_inside and fields.keys() <= {"apiVersion", "kind", "resources"}

    def has_manifest_for(self, renderer: Renderer, key: Key) -> bool:
        checkout = renderer.checkout
        top = checkout.first_object(kustomizations.file_in(checkout, self.path))
        imposed = self.overlay.get("namespace") or text_at(top, "namespace")
        written = (key_of(document) for file in renderer.tree(self).manifests for _, document in checkout.objects(file))
        return any(
            other.ref.kind == key.ref.kind
            and other.ref.name in key.ref.name
            and (imposed or other.namespace or self.namespace) in ("", key.namespace)
            for other in written
        )


def build(
    renderer: Renderer,
    fields: Json,
    documents: str,
    bases: Sequence[str] = (),
    components: Sequence[str] = (),
    *,
    reaches_out: bool = False,
) -> str:
    """Runs kustomize on a kustomization with these fields, as a deployer would."""
    with renderer.scratch() as folder:

        def relative(paths: Sequence[str]) -> list[str]:
            return [os.path.relpath(renderer.checkout.root / path, folder) for path in paths]

        # A deployer's patches are inline, and so can name no file.
        inline = [
            {key: patch[key] for key in ("patch", "target", "options") if at(patch, key)}
            for patch in list_at(fields, "patches")
        ]
        parts = {
            "resources": [*relative(bases), "manifests.yaml"],
            "components": relative(components),
            "patches": inline,
        }
        (folder / "manifests.yaml").write_text(documents)
        (folder / "kustomization.yaml").write_text(json.dumps(fields | parts))
        return renderer.tools.kustomize(folder, reaches_out=reaches_out)


def discover(renderer: Renderer, folder: str, accounted_for: set[str]) -> Iterator[Recipe]:
    checkout = renderer.checkout
    files = [
        file for file in checkout.under(folder) if name_of(file) in kustomizations.NAMES and file not in accounted_for
    ]
    recipes = {file: Folder(path=folder_of(file)) for file in files}
    used = {path for file, recipe in recipes.items() for path in renderer.tree(recipe).files - {file}}
    accounted_for.update(used, files)
    for file, recipe in recipes.items():
        if file not in used and checkout.first_object(file).get("kind") != "Component":
            yield recipe


def suggest(suggester: Suggester, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
    """Sets the values in the object's manifest, or else in a patch that is there, or else in a new one."""
    objects = suggester.environments.render(environment)
    tree = suggester.environments.renderer.tree(environment.recipe)
    yield from manifests.suggest(suggester, environment, key, values)

    own = [patch for patch in reversed(tree.patches) if suggester.is_own(patch.place.file)]
    existing = [*patches.of_deployer(suggester, environment), *own]
    related, unrelated = patches.in_existing(suggester.checkout, existing, key, objects[key], values)
    yield from related

    top = kustomizations.file_in(suggester.checkout, environment.recipe.path)
    is_unique = sum(other.ref == key.ref for other in objects) == 1
    # A patch applies before its own kustomization's prefix, and after a base's.
    for name in dict.fromkeys([*suggester.definitions(environment, key).values(), key.ref.name]):
        for entry in patches.new_entries(key, name, objects[key], values, is_unique=is_unique):
            if top and suggester.is_own(top):
                yield [YamlEdit(top, (0, "patches", Step.APPEND), entry)]
            if environment.link and environment.link.patches:
                yield from suggester.in_deployer(environment, [((*environment.link.patches, Step.APPEND), entry)])
    yield from unrelated


FORMAT = Format(Folder, discover, suggest)
