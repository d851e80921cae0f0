"""Argo CD's two kinds of glob patterns, which both know `{a,b}`."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from collectors.gitops.editor.checkout import Checkout, folder_of

_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_ALTERNATIVES = 256


def is_glob(path: str) -> bool:
    return any(sign in path for sign in "*?[")


def matches(pattern: str, path: str) -> bool:
    """As in `directory.include`, where `*` also matches a slash."""
    return any(fnmatchcase(path, alternative) for alternative in _alternatives(pattern))


def expand(checkout: Checkout, pattern: str) -> list[str]:
    """As in `valueFiles`, where only `**` matches folders. A folder's files come before those of its subfolders."""
    files = []
    for alternative in _alternatives(pattern):
        top = folder_of(re.split(r"[*?\[]", alternative)[0])
        paths = {*checkout.under(top), *checkout.links}
        files += [path for path in paths if _matches_parts(alternative.split("/"), path.split("/"))]
    files.sort(key=lambda file: (file.split("/")[:-1], file))
    return [real for file in files if not checkout.is_folder(real := checkout.links.get(file, file))]


def _alternatives(pattern: str) -> Iterator[str]:
    def expanded(text: str) -> Iterator[str]:
        if (braces := _BRACES.search(text)) is None:
            yield text
            return
        for choice in braces[1].split(","):
            yield from expanded(text[: braces.start()] + choice + text[braces.end() :])

    if pattern.count("{") > _MOST_ALTERNATIVES:
        return iter([pattern])
    return islice(expanded(pattern), _MOST_ALTERNATIVES)


def _matches_parts(pattern: Sequence[str], names: Sequence[str]) -> bool:
    matched = {0}  # how many of the names the pattern so far can stand for
    for part in pattern:
        if part == "**" and matched:
            matched = set(range(min(matched), len(names) + 1))
        else:
            matched = {count + 1 for count in matched if count < len(names) and fnmatchcase(names[count], part)}
    return len(names) in matched
