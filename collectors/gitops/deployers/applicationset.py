"""Which files an Argo CD ApplicationSet may send to several clusters or namespaces.

Its generators are not run. The names of its Applications must differ, so a path is one Application's own if it has the
variables that the name has, or others that decide those. Any other path is shared.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from collectors.gitops.deployers import argocd, named_files, templates
from collectors.gitops.editor import nodes
from collectors.gitops.editor.checkout import Checkout, folder_of
from collectors.gitops.editor.environments import Deployer, Environment, Environments, PossibleUse
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.objects import at, leaves, list_at, map_at, text_at
from sizing.values import Json

_CLUSTER_KEYS = {"name", "nameNormalized", "server"}
_OF_A_CLUSTER = re.compile(r"name|nameNormalized|server|project|(?:metadata|values)\b.*")
_OF_A_PATH = re.compile(r"path\b.*")
_PATH_KEYS = {"path", "path.path"}


class ApplicationSet(Deployer):
    group = "argoproj.io"
    kind = "ApplicationSet"
    sign = r"kind\W+ApplicationSet\b"

    def possible_uses(self, environments: Environments) -> Iterator[PossibleUse]:
        files = environments.checkout.mentioning(self.kind)
        unrendered = set(files)
        for holder in dict.fromkeys(user for file in files for user in environments.users(file)):
            with suppress(NotRendered):
                for manifest in environments.render(holder).values():
                    if manifest.get("kind") == self.kind:
                        yield from _Set(environments, manifest, holder).uses()
                        unrendered -= environments.files(holder)
        for file in sorted(unrendered):
            with suppress(nodes.BadYaml):
                for manifest in templates.documents(environments.checkout.original(file)):
                    if at(manifest, "kind") == self.kind:
                        yield from _Set(environments, manifest, None).uses()


class _Set:
    def __init__(self, environments: Environments, manifest: Json, holder: Environment | None) -> None:
        self._environments = environments
        self._checkout = environments.checkout
        self._spec = map_at(manifest, "spec")
        self._generators = list(_generators(self._spec))
        leaf_generators = [generator for generator in self._generators if not {"matrix", "merge"} & generator.keys()]
        elements = [
            _elements(self._checkout, generator) for generator in leaf_generators if "clusters" not in generator
        ]
        self._lists = list(filter(None, elements))
        self._has_unknown = not all(elements)
        self._has_clusters = len(elements) < len(leaf_generators)
        self._name = f"The ApplicationSet {text_at(manifest, 'metadata', 'name')}".rstrip()
        # One that deploys to its own cluster does so in each cluster that it is applied in.
        is_local = not argocd.Application().destination(map_at(self._spec, "template", "spec"))
        self._is_replicated = bool(is_local and holder and len(holder.clusters()) > 1)
        if is_local and holder:
            self._name += f" in {holder}"
        self._is_local = is_local
        self._own_name = text_at(manifest, "metadata", "name")

    def uses(self) -> Iterator[PossibleUse]:
        if self._is_listed():
            return
        for source in self._sources():
            for pattern in argocd.paths_in(source):
                yield from self._uses_of(pattern)

    def _is_listed(self) -> bool:
        """Whether a central Argo CD was read that has the set's Applications, so that all of them are known."""
        deployments = [deployment for environment in self._environments for deployment in environment.deployments]
        clusters = {deployment.cluster for deployment in deployments if deployment.generated_by == self._own_name != ""}
        return len(clusters) > 1 and not self._is_local

    def _sources(self) -> Iterator[Json]:
        overrides = [map_at(options, "template") for generator in self._generators for options in generator.values()]
        with suppress(nodes.BadYaml):
            overrides += templates.documents(text_at(self._spec, "templatePatch"))
        base = list(argocd.sources_in(map_at(self._spec, "template", "spec")).values())
        yield from base
        for override in filter(None, overrides):
            yield from (base[0] | source for source in argocd.sources_in(map_at(override, "spec")).values())

    def _uses_of(self, pattern: str) -> Iterator[PossibleUse]:
        environments = self._environments
        kind = argocd.Application.kind
        globs = templates.globs(pattern, self._values_of)
        paths = named_files.matching(environments, globs)
        if not pattern.endswith((".yaml", ".yml", ".json")):
            # A * matches the files in a folder too.
            paths = [path for path in paths if not self._is_file(path)] or paths
        if self._is_replicated or not self._is_one_each(templates.variables(pattern)):
            yield PossibleUse(self._name, named_files.files_of(environments, paths), is_several=True, makes=kind)
            return
        depths = {glob.count("/") for glob in globs if glob.strip("*/")}
        for path in (path for path in paths if path.count("/") in depths):
            # One Application's folder may be another's base.
            name = self._name if self._is_file(path) else f"{self._name}, for {path},"
            yield PossibleUse(name, named_files.files_of(environments, [path]), is_several=False, makes=kind)

    def _is_file(self, path: str) -> bool:
        return not self._checkout.is_folder(path)

    def _values_of(self, variable: str) -> list[str]:
        """Returns nothing if a generator that can't be read may give it too."""
        if self._has_unknown or (self._has_clusters and _OF_A_CLUSTER.fullmatch(variable)):
            return []
        return sorted({element[variable] for elements in self._lists for element in elements if variable in element})

    def _is_one_each(self, variables: set[str]) -> bool:
        decided = set(variables)
        for own in [] if self._has_unknown else self._lists:
            # Lists with the same fields are alternatives, and those with other fields are a matrix's other side.
            elements = [element for other in self._lists if other[0].keys() & own[0].keys() for element in other]
            known = [variable for variable in variables if variable in own[0]]
            if len({tuple(element.get(variable) for variable in known) for element in elements}) == len(elements):
                decided.update(*own)
        in_name = templates.variables(text_at(self._spec, "template", "metadata", "name"))
        if variables & _PATH_KEYS:
            decided |= set(filter(_OF_A_PATH.fullmatch, in_name))
        if variables & _CLUSTER_KEYS and self._has_clusters:
            decided |= set(filter(_OF_A_CLUSTER.fullmatch, in_name))
        return bool(in_name) and in_name <= decided


def _generators(holder: Any) -> Iterator[Json]:
    for generator in map(map_at, list_at(holder, "generators")):
        yield generator
        yield from _generators(generator.get("matrix") or generator.get("merge"))


def _elements(checkout: Checkout, generator: Json) -> list[dict[str, str]]:
    """Returns the variables of each element, where the generator lists them or takes them from this checkout."""
    elements = [_flat(element) for element in list_at(generator, "list", "elements")]
    for folder in templates.matching(checkout.folders, _paths(generator, "directories")):
        if any(folder.count("/") == glob.count("/") or "**" in glob for glob in _paths(generator, "directories")):
            elements.append(_of_folder(folder))
    for file in templates.matching(checkout.files, _paths(generator, "files")):
        with suppress(NotRendered):
            for document in checkout.documents(file):
                entries = document if isinstance(document, list) else [document]
                elements += [_flat(entry) | _of_folder(folder_of(file)) for entry in entries]
    return elements


def _paths(generator: Json, field: str) -> list[str]:
    entries = [entry for entry in list_at(generator, "git", field) if not at(entry, "exclude")]
    return [glob for entry in entries for glob in templates.globs(text_at(entry, "path"), lambda variable: ())]


def _flat(element: Any) -> dict[str, str]:
    return {".".join(map(str, pointer)): str(value) for pointer, value in leaves(element)}


def _of_folder(folder: str) -> dict[str, str]:
    name = posixpath.basename(folder)
    return dict.fromkeys(_PATH_KEYS, folder) | {"path.basename": name, "path.basenameNormalized": name}
