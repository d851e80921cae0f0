"""What Argo CD's repo-server makes of a source before it renders it: files of overrides, and variables."""

import re
from typing import Any

from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.objects import Key, map_at, text_at
from sizing.values import Json

FOR_ALL = ".argocd-source.yaml"
_FIXED = ("chart", "path", "repoURL", "targetRevision")
_VARIABLE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))")


def files_in(checkout: Checkout, folder: str, application: Key) -> tuple[str, ...]:
    """An Application outside Argo CD's own namespace has its namespace in its name."""
    names = (f"{application.namespace}_{application.ref.name}", application.ref.name)
    own = next(filter(None, (checkout.find(folder, f".argocd-source-{name}.yaml") for name in names)), None)
    return tuple(file for file in (checkout.find(folder, FOR_ALL), own) if file and not checkout.is_folder(file))


def overridden(source: Json, checkout: Checkout, files: tuple[str, ...]) -> Json:
    """Raises Unreadable."""
    for file in files:
        overrides = map_at(checkout.documents(file), 0)
        source = _patched(source, {key: value for key, value in overrides.items() if key not in _FIXED})
    return source


def _patched(value: Any, patch: Any) -> Any:
    """A JSON merge patch, in which a list replaces the whole list."""
    if not isinstance(patch, dict):
        return patch
    old = map_at(value)
    new = old | {key: _patched(old.get(key), change) for key, change in patch.items()}
    return {key: child for key, child in new.items() if key not in patch or patch[key] is not None}


def variables(name: str, spec: Json, source: Json) -> dict[str, str]:
    return {
        "ARGOCD_APP_NAME": name,
        "ARGOCD_APP_NAMESPACE": text_at(spec, "destination", "namespace"),
        "ARGOCD_APP_PROJECT_NAME": text_at(spec, "project"),
        "ARGOCD_APP_SOURCE_REPO_URL": text_at(source, "repoURL"),
        "ARGOCD_APP_SOURCE_PATH": text_at(source, "path"),
        "ARGOCD_APP_SOURCE_TARGET_REVISION": text_at(source, "targetRevision"),
    }


def substituted(text: str, known: dict[str, str]) -> str:
    """Any other variable stays as it is, such as a `$ref`, or the commit."""
    return _VARIABLE.sub(lambda match: "$" if match[0] == "$$" else known.get(match[1] or match[2], match[0]), text)
