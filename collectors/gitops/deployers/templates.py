"""Reading files that have Go templates in them without running those, to learn which paths they may name."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from typing import Any

from collectors.gitops.editor import nodes

MOST_GLOBS = 1000
_ACTION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.DOTALL)
_ESCAPED = re.compile(r"\{\{-?\s*(?:`([^`]*)`|\"([^\"]*)\")\s*-?\}\}")
_TOKEN = re.compile(r"xTEMPLATE(\d+)x")
_LINE_OF_TOKENS = re.compile(r"^[ \t]*(?:xTEMPLATE\d+x[ \t]*)+\r?$", re.MULTILINE)


def documents(text: str) -> list[Any]:
    """Keeps the actions inside values, and drops those that have a line to themselves. Raises BadYaml."""
    actions: list[str] = []

    def hide(match: re.Match[str]) -> str:
        actions.append(match[0])
        return f"xTEMPLATE{len(actions) - 1}x"

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {restored(key): restored(child) for key, child in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        return (
            _TOKEN.sub(lambda match: "".join(actions[int(match[1]) :][:1]), value) if isinstance(value, str) else value
        )

    hidden = _ACTION.sub(hide, _ESCAPED.sub(lambda match: match[1] or match[2] or "", text))
    try:
        return list(map(restored, nodes.documents(_LINE_OF_TOKENS.sub("", hidden))))
    except UnicodeError:
        raise nodes.BadYaml("it is not text") from None


def variables(text: str) -> set[str]:
    """Returns the names in `{{name}}` and in `{{ .name | lower }}`."""
    names = set()
    for action in _ACTION.findall(text):
        names.update(re.findall(r"(?<![\w)])\.([\w.]+)", action) if re.search(r"^\.|\s", action) else [action])
    return names


def globs(text: str, values_of: Callable[[str], Sequence[str]]) -> list[str]:
    """Returns normalised paths, with each plain variable replaced by its known values, and any other action by *."""
    parts = _ACTION.split(text)
    choices = [
        (values_of(part.removeprefix(".")) or ["*"]) if index % 2 else [part] for index, part in enumerate(parts)
    ]
    paths = list(map("".join, islice(product(*choices), MOST_GLOBS + 1)))
    if len(paths) > MOST_GLOBS:
        paths = [_ACTION.sub("*", text)]
    return [posixpath.normpath(_ACTION.sub("*", path)).lstrip("/") for path in paths]


def matching(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """A * matches slashes too, so that a doubt counts as a match."""
    expression = re.compile("|".join(fnmatch.translate(pattern.replace("**/", "*")) for pattern in patterns) or "(?!)")
    return list(filter(expression.match, paths))
