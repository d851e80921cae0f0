"""Which files a deployer takes from a folder that has no kustomization."""

from typing import NamedTuple

from pathspec import GitIgnoreSpec

from collectors.gitops.editor import globs
from collectors.gitops.editor.checkout import Checkout, folder_of, is_within, name_of
from collectors.gitops.editor.formats import kustomizations, manifests
from sizing.values import Value

_SKIPPED_BY_ARGO_CD = "+argocd:skip-file-rendering"


class Scan(Value, frozen=True, kw_only=True):
    is_deep: bool = True
    is_plain: bool = False  # as Argo CD reads a directory: a kustomization there means nothing
    include: str = ""
    exclude: str = ""
    ignore_file: str = ""  # the name of the files that list, as .gitignore does, what the deployer never gets


class FolderContents(NamedTuple):
    manifests: list[str]
    bases: list[str]  # folders with a kustomization
    jsonnet: list[str]


def contents(checkout: Checkout, folder: str, scan: Scan) -> FolderContents:
    if not scan.is_plain and kustomizations.file_in(checkout, folder):
        return FolderContents([], [folder], [])
    files = _not_ignored(checkout, checkout.under(folder, deep=scan.is_deep), scan.ignore_file)
    marked = {folder_of(file) for file in files if name_of(file) in kustomizations.NAMES and not scan.is_plain}
    bases = [base for base in sorted(marked) if not any(base != other and is_within(base, other) for other in marked)]
    loose = [file for file in files if not any(is_within(file, base) for base in bases)]
    chosen = [file for file in loose if _is_chosen(checkout, folder, file, scan)]
    jsonnet = [file for file in chosen if scan.is_plain and file.endswith(".jsonnet")]
    written = [file for file in chosen if manifests.is_manifest(checkout, file)]
    if scan.is_plain:
        written = [file for file in written if _SKIPPED_BY_ARGO_CD not in checkout.original(file)]
    return FolderContents(written, bases, jsonnet)


def _is_chosen(checkout: Checkout, folder: str, file: str, scan: Scan) -> bool:
    links = (link for link, real in checkout.links.items() if real == file and is_within(link, folder))
    path = file if is_within(file, folder) else next(links, file)
    name = path.removeprefix(f"{folder}/")
    is_included = not scan.include or globs.matches(scan.include, name)
    return is_included and not (scan.exclude and globs.matches(scan.exclude, name))


def _not_ignored(checkout: Checkout, files: list[str], ignore_file: str) -> list[str]:
    """The last pattern that matches decides, and a deeper file's patterns come later."""
    ignored: dict[str, bool] = {}
    for path in sorted(checkout.named(ignore_file), key=len) if ignore_file else ():
        folder = folder_of(path)
        try:
            patterns = GitIgnoreSpec.from_lines(checkout.original(path).splitlines())
        except ValueError:
            continue
        for file in (file for file in files if is_within(file, folder)):
            if (is_ignored := patterns.check_file(file.removeprefix(f"{folder}/")).include) is not None:
                ignored[file] = is_ignored
    return [file for file in files if not ignored.get(file)]
