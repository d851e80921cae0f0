"""YAML as a tree that knows where each value stands in the text. Unlike a loader's, it keeps aliases apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

import yaml

from sizing.values import Value

MAX_DEPTH = 100
MAX_VALUES = 2_000_000  # in one file, with its aliases written out
MERGE = "<<"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# As Kubernetes' tools read them, which follow YAML 1.1.
_WORDS: dict[str, bool | None] = {
    spelled: meaning
    for meaning, words in ((None, " ~ null"), (True, "true yes y on"), (False, "false no n off"))
    for word in words.split(" ")
    for spelled in (word, word.title(), word.upper())
}


class Step(Enum):
    INSIDE = "inside"  # the YAML that a literal block holds
    APPEND = "append"  # a new item of a list


class Named(Value, frozen=True):
    """The item of a list that has this name."""

    key: str
    name: str


# In a file, or after INSIDE, the first step is the number of a document.
Path = tuple[str | int | Step | Named, ...]


class BadYaml(Exception):
    pass


@dataclass(eq=False, slots=True)
class Node:
    kind: Literal["scalar", "map", "list", "alias"]
    start: int  # with its anchor
    end: int
    text: str = ""
    style: str = ""  # a scalar's quote or block sign, or `flow`
    anchor: str | None = None
    children: list["Node"] = field(default_factory=list)  # a map's keys and values take turns
    target: "Node | None" = None
    aliases: list["Node"] = field(default_factory=list)
    size: int = 1

    @property
    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True)) if self.kind == "map" else []

    def get(self, key: str) -> "Node | None":
        """Leaves out what a merge key brings."""
        return next((value for name, value in reversed(self.pairs) if name.text == key), None)

    def value(self) -> Any:
        if self.target:
            return self.target.value()
        if self.kind == "scalar":
            return self.text if self.style else _typed(self.text)
        if self.kind == "list":
            return [child.value() for child in self.children]
        own = {(key.target or key).text: value.value() for key, value in self.pairs}
        merged = own.pop(MERGE, None)
        for inherited in merged if isinstance(merged, list) else [merged]:
            own = (inherited if isinstance(inherited, dict) else {}) | own
        return own


def _typed(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if re.fullmatch(r"-?(?:0|[1-9][0-9]{0,17})", text):
        return int(text)
    if re.fullmatch(r"0[0-7]{1,9}", text):
        return int(text, 8)
    return float(text) if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]+", text) else text


def parse(text: str, start: int = 0, end: int | None = None) -> Node:
    """Returns the list of documents in that part of the text. Raises BadYaml."""
    start += text.startswith("\ufeff", start)
    open_nodes, anchors = [Node("list", start, len(text) if end is None else end)], dict[str, Node]()
    try:
        for event in yaml.parse(text[start:end], _LOADER):
            if isinstance(event, yaml.NodeEvent):
                node = _node(event, text, start, anchors)
                open_nodes[-1].children.append(node)
                open_nodes.append(node)
            if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent | yaml.CollectionEndEvent):
                node = open_nodes.pop()
                if node.children or node.style == "flow":
                    node.end = start + event.end_mark.index if node.style == "flow" else node.children[-1].end  # type: ignore[union-attr]
                if node.anchor:
                    anchors[node.anchor] = node
                open_nodes[-1].size += node.size
            if len(open_nodes) > MAX_DEPTH or open_nodes[-1].size > MAX_VALUES:
                raise BadYaml(f"it is above the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise BadYaml(f"line {mark.line + 1} is not valid YAML" if mark else "it is not text") from None
    return open_nodes[0]


def _node(event: Any, text: str, offset: int, anchors: dict[str, Node]) -> Node:
    start, end = offset + event.start_mark.index, offset + event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        if (target := anchors.get(str(event.anchor))) is None:
            # The name is not quoted, since it may be a password that starts with a star.
            raise BadYaml(f"line {text.count(chr(10), 0, start) + 1} has an alias with no anchor above it")
        target.aliases.append(alias := Node("alias", start, end, target=target, size=target.size))
        return alias
    if isinstance(event, yaml.ScalarEvent):
        end = start + len(text[start:end].rstrip()) if event.style in ("|", ">") else end
        return Node("scalar", start, end, event.value, event.style or "", event.anchor)
    kind: Literal["map", "list"] = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
    return Node(kind, start, end, style="flow" if event.flow_style else "", anchor=event.anchor)


def inside(text: str, node: Node) -> Node | None:
    """Returns the documents in a literal block, such as an inline patch, with their positions in the whole text."""
    if node.style != "|" or not node.text.strip():
        return None
    try:
        return parse(text, text.index("\n", node.start) + 1, node.end)
    except BadYaml:
        return None


def scalars(text: str, node: Node, path: Path = ()) -> Iterator[tuple[Path, Node, Node]]:
    """Yields each scalar where it is written, with its path and its parent."""
    steps = [(key.text, value) for key, value in node.pairs] if node.kind == "map" else enumerate(node.children)
    for step, child in steps:
        if documents := inside(text, child):
            yield from scalars(text, documents, (*path, step, Step.INSIDE))
        elif child.kind == "scalar":
            yield (*path, step), child, node
        else:
            yield from scalars(text, child, (*path, step))


def documents(text: str) -> list[Any]:
    return [node.value() for node in parse(text).children]
