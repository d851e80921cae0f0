"""A fragment of Helm values, and the annotation that says where a chart takes each container's resources."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations

from sizing.advice.case import Case
from sizing.advice.presets import Preset
from sizing.patches.blocks import NoPatch, amounts, heading, proposals_of, resources_block
from sizing.patches.yaml_text import comment, under
from sizing.settings.keys import VALUES_PATH
from sizing.values import InvalidValue, quoted

Path = tuple[str, ...]
LONGEST = 4096
DEEPEST = 20
_KEY = r"(?:[\w/-]|\\\.)+"
_EXAMPLE = "write one path, like server.resources, or one for each container, like app=resources, proxy=proxy.resources"


def values(case: Case, namespace: str, preset: Preset = "recommended") -> str:
    """Raises NoPatch."""
    proposals, marks = proposals_of(case, preset), case.workload.marks
    names = [container.name for container in case.workload.containers]
    written = (marks.labels | marks.annotations).get(VALUES_PATH, "")
    try:
        paths = read_paths(written.strip() or "resources", names, _main_container(case))
    except InvalidValue as error:
        raise NoPatch(f"Correct {VALUES_PATH} on {case.workload.ref}: {error}.", proposals) from None
    placed = {
        paths[p.container]: (comment(f"container {p.container}") if len(names) > 1 else "") + amounts(p)
        for p in proposals
        if p.container in paths
    }
    unplaced = [proposal for proposal in proposals if proposal.container not in paths]
    if not unplaced:
        return heading(case, namespace, preset) + _tree(placed)
    guessed = paths | {p.container: (p.container, "resources") for p in unplaced}
    example = ", ".join(f"{name}={_spelled(path)}" for name, path in guessed.items())
    ask = f"Say where the chart takes each container's values, in an annotation like {VALUES_PATH}: {example}"
    if not placed:
        raise NoPatch(ask, proposals)
    rest = "".join(under([proposal.container], resources_block(proposal)) for proposal in unplaced)
    return heading(case, namespace, preset) + _tree(placed) + comment("Left out:", *rest.splitlines(), ask)


def read_paths(text: str, containers: Sequence[str], main: str) -> dict[str, Path]:
    """By container. A path without a name is that of `main`."""
    if len(text) > LONGEST:
        raise InvalidValue(f"it is longer than the limit of {LONGEST} characters")
    paths: dict[str, Path] = {}
    for entry in filter(None, map(str.strip, re.split(r"[,;\n]", text))):
        named, _, written = entry.rpartition("=")
        path, name = _path(written.strip(), entry), named.strip().lower() or main
        if name not in containers:
            raise InvalidValue(f"there is no container {quoted(name)}, only {', '.join(containers)}; {_EXAMPLE}")
        if name in paths:
            raise InvalidValue(f"{name} has two paths; {_EXAMPLE}")
        paths[name] = path
    for (name, path), (other, longer) in permutations(paths.items(), 2):
        if longer[: len(path)] == path:
            raise InvalidValue(f"{name} and {other} would both be written under {_spelled(path)}; give each its own")
    return paths


def _path(text: str, entry: str) -> Path:
    text = text.removeprefix(".Values.").removeprefix(".")
    if "[" in text:
        raise InvalidValue(f"{quoted(entry)} leads into a list, and Helm would replace that list whole; {_EXAMPLE}")
    if not re.fullmatch(rf"{_KEY}(?:\.{_KEY})*", text):
        raise InvalidValue(f"{quoted(entry)} is not a path; {_EXAMPLE}")
    path = tuple(key.replace("\\.", ".") for key in re.findall(_KEY, text))
    if len(path) > DEEPEST:
        raise InvalidValue(f"{quoted(entry)} is deeper than the limit of {DEEPEST} keys")
    return path


def _spelled(path: Path) -> str:
    return ".".join(key.replace(".", "\\.") for key in path)


def _main_container(case: Case) -> str:
    """The one named after the workload, else the first. Hiding a container does not give its place to another."""
    names = [container.name for container in case.workload.containers if container.role == "main"]
    return case.workload.ref.name if case.workload.ref.name in names else next(iter(names), "")


def _tree(leaves: Mapping[Path, str]) -> str:
    branches: dict[str, dict[Path, str]] = defaultdict(dict)
    for path, text in leaves.items():
        if not path:
            return text
        branches[path[0]][path[1:]] = text
    return "".join(under([key], _tree(branch)) for key, branch in branches.items())
