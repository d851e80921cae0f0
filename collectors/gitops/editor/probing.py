"""Finding where a rendered value comes from: write a different, unlikely number in each place, and see which shows."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from collectors.gitops.editor import nodes, proof
from collectors.gitops.editor.copying import FETCHED, MANIFESTS, MAX_FILE_BYTES
from collectors.gitops.editor.environments import Environment, Environments
from collectors.gitops.editor.proof import Leaf
from collectors.gitops.editor.rendering import Place
from collectors.gitops.editor.splicing import replace_scalar

FIRST_MARK = 700_001  # helm prints a number of seven digits with an exponent
_MARK = re.compile(r"([7-9][0-9]{5})[a-zA-Z]{0,2}")
_NAME = re.compile(r"(?:cpu|memory|utilization)[a-z-]*$", re.IGNORECASE)
_AMOUNT = re.compile(r"[0-9.]+([a-zA-Z]{0,2})|.*\$[{(A-Z].*")


class Origin(NamedTuple):
    """A value in a file, and everything that shows it."""

    place: Place
    text: str
    has_aliases: bool  # so it may stand under other keys too
    reach: list[Leaf]


def origins(environments: Environments, chosen: Collection[Environment]) -> dict[Leaf, Origin]:
    """Marks the amounts in the files of these environments and of their deployers."""
    marks: dict[int, Origin] = {}
    marked: dict[str, str] = {}
    files = {file for environment in chosen for above in environment.lineage() for file in environments.files(above)}
    for file in filter(_is_yaml, sorted(files)):
        text = environments.checkout.original(file)
        amounts, anchors = _amounts(text)
        for path, node, unit in reversed(amounts):
            number = FIRST_MARK + len(marks)
            has_aliases = any(anchor.start <= node.start < anchor.end for anchor in anchors)
            marks[number] = Origin(Place(file, path), node.text, has_aliases, [])
            marked[file] = text = replace_scalar(text, node, f"{number}{unit}")
    # Others who read a chart's defaults are many, and those are not changed where they stand unless all are asked.
    inherited = {file for environment in chosen for file in environments.renderer.tree(environment.recipe).inherited}
    among = dict.fromkeys([*chosen, *environments.affected_by(marked.keys() - inherited)])
    by_leaf = {}
    for leaf, value in proof.effects(environments, marked, list(among)):
        if origin := marks.get(mark_in(value)):
            origin.reach.append(leaf)
            by_leaf[leaf] = origin
    return by_leaf


def mark_in(value: object) -> int:
    return int(match[1]) if (match := _MARK.fullmatch(str(value))) else 0


def _is_yaml(file: str) -> bool:
    is_template = "/templates/" in f"/{file}"
    return file.endswith((*MANIFESTS, "Kustomization")) and not file.startswith(FETCHED) and not is_template


def _amounts(text: str) -> tuple[list[tuple[nodes.Path, nodes.Node, str]], list[nodes.Node]]:
    """Returns each amount's path, its node and the unit that a mark in its place needs, and the anchors in use."""
    if len(text) > MAX_FILE_BYTES or not re.search("cpu|memory", text, re.IGNORECASE):
        return [], []
    try:
        root = nodes.parse(text)
    except (nodes.BadYaml, UnicodeError):
        return [], []
    amounts = []
    for path, node, parent in nodes.scalars(text, root):
        amount = _AMOUNT.fullmatch(node.text)
        if amount and node.style not in ("|", ">") and _NAME.search(_name_of(path, parent)):
            amounts.append((path, node, "m" if amount[1] is None else amount[1]))
    return amounts, list(_anchors(text, root))


def _anchors(text: str, node: nodes.Node) -> Iterator[nodes.Node]:
    if node.aliases:
        yield node
    inner = nodes.inside(text, node) if "&" in node.text else None
    for child in inner.children if inner else node.children:
        yield from _anchors(text, child)


def _name_of(path: nodes.Path, parent: nodes.Node) -> str:
    """A JSON patch and a Helm parameter name their value in the field beside it."""
    beside = (parent.get("path") or parent.get("name")) if path[-1] == "value" else None
    return beside.text if beside and re.search("[./]", beside.text) else str(path[-1])
