"""The files that a deployer would take from some paths, found without rendering them."""

from collections.abc import Iterable, Iterator

from collectors.gitops.deployers import templates
from collectors.gitops.editor.environments import Environment, Environments
from collectors.gitops.editor.formats import helm
from collectors.gitops.editor.formats.kustomize import Folder


def matching(environments: Environments, globs: Iterable[str]) -> list[str]:
    """Returns the files and folders. Every repository has a top folder, so that counts only if it can be rendered."""
    checkout = environments.checkout
    paths: list[str] = []
    for glob in globs:
        if "*" in glob:
            paths += templates.matching((*checkout.files, *checkout.folders), [glob])
        elif path := checkout.find(".", glob):
            paths.append(path)
    has_top = any(checkout.find(".", name) for name in ("Chart.yaml", "kustomization.yaml", "kustomization.yml"))
    return [path for path in dict.fromkeys(paths) if has_top or path != "."]


def files_of(environments: Environments, paths: Iterable[str]) -> frozenset[str]:
    """A chart stands for its defaults, and another folder for all that it and its deployers read."""
    return frozenset(file for path in paths for file in _files(environments, path))


def _files(environments: Environments, path: str) -> Iterator[str]:
    checkout = environments.checkout
    if not checkout.is_folder(path):
        yield path
    elif checkout.find(path, "Chart.yaml"):
        yield from helm.defaults_among(set(helm.chart_files(checkout, path)))
    else:
        stand_in = Environment(Folder(path=path))
        environments.expand([stand_in])
        for environment in stand_in.family():
            yield from environments.renderer.tree(environment.recipe).sources
