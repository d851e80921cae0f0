"""Setting one value in YAML text, so that every other byte stays."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from collectors.gitops.editor.nodes import MERGE, BadYaml, Named, Node, Path, Step, inside, parse
from sizing.patches.yaml_text import scalar

REMOVE: Any = object()
_PROPERTIES = re.compile(r"(?:[&!]\S+\s+)*")
_LINE = 200  # enough characters to reach from one key of a block to the next
_EMPTIED = ("resources", "requests", "limits")  # these go when their last key does


class _Alias(str):
    """Text that is written as it is."""


class _Layout(NamedTuple):
    newline: str
    indent: int
    list_indent: int

    @classmethod
    def of(cls, text: str) -> "_Layout":
        nested = re.search(r"^( *)[^\s#-][^\n]*:\r?\n\1( +)[^\s#-]", text, re.MULTILINE)
        listed = re.search(r"^( *)[^\s#-][^\n]*:\r?\n\1( *)- ", text, re.MULTILINE)
        indent = len(nested[2]) if nested else 2
        return cls("\r\n" if "\r\n" in text else "\n", indent, len(listed[2]) if listed else indent)


def put(text: str, path: Path, value: Any, *, alone: bool = False) -> str:
    """Creates what is missing on the way. With `alone`, the aliases of an anchor on the way keep their old value.

    Raises BadYaml if the text has another shape than the path.
    """
    return put_all(text, [(path, value, alone)])


def put_all(text: str, edits: Sequence[tuple[Path, Any, bool]]) -> str:
    """Takes `put`'s path, value and `alone`. Edits that are far apart share one parse, since a text may be long."""
    pending = list(edits)
    while pending:
        hunks: list[_Hunk] = []
        later = []
        for edit in pending:
            new, is_done = _advance(text, *edit)
            hunk = _Hunk.between(text, new)
            if any(hunk.is_near(other) for other in hunks):
                # What follows it on the same lines must stay behind it.
                hunks.append(hunk._replace(text=None))
                later.append(edit)
                continue
            hunks.append(hunk)
            later += [] if is_done else [edit]
        for hunk in sorted((hunk for hunk in hunks if hunk.text is not None), reverse=True):
            text = f"{text[: hunk.start]}{hunk.text}{text[hunk.end :]}"
        pending = later
    return text


class _Hunk(NamedTuple):
    start: int
    end: int
    size: int
    text: str | None  # None if it waits for the next round

    @classmethod
    def between(cls, old: str, new: str) -> "_Hunk":
        shorter = min(len(old), len(new))
        start = bisect_left(range(1, shorter + 1), True, key=lambda length: old[:length] != new[:length])
        same_end = bisect_left(range(1, shorter - start + 1), True, key=lambda length: old[-length:] != new[-length:])
        return cls(
            start, len(old) - same_end, max(len(old), len(new)) - start - same_end, new[start : len(new) - same_end]
        )

    def is_near(self, other: "_Hunk") -> bool:
        """Where text repeats, a hunk may lie as far from the real place of its edit as it is long."""
        margin = self.size + other.size + _LINE
        return self.start - margin <= other.end and other.start - margin <= self.end


def block(value: Any) -> str:
    return "".join(f"{line}\n" for line in _lines(value, _Layout("\n", 2, 2)))


def replace_scalar(text: str, node: Node, value: object) -> str:
    """Keeps its anchor and its quotes. A number stays a number, and text stays text."""
    start = _content_start(text, node)
    if value is not None and node.style in ("'", '"'):
        written = f"{node.style}{value}{node.style}"
    elif isinstance(node.value(), int | float) and re.fullmatch(r"[0-9.]+", str(value)):
        written = str(value)
    else:
        written = _inline(value)
    return text[:start] + " " * (node.start == node.end) + written + text[node.end :]


def _content_start(text: str, node: Node) -> int:
    return _PROPERTIES.match(text, node.start, node.end).end()  # type: ignore[union-attr]


def _advance(text: str, path: Path, value: Any, alone: bool) -> tuple[str, bool]:
    """Either sets the value, or removes one obstacle. Returns the text, and whether it has set the value."""
    node = _parsed(text)
    if not node.children or (len(node.children) == 1 and _is_empty(node.children[0]) and not node.children[0].style):
        lines = _lines(nested(path[1:], value), layout := _Layout.of(text))
        gap = layout.newline * bool(text.lstrip("\ufeff") and not text.endswith("\n"))
        return text + gap + "".join(line + layout.newline for line in lines), True
    parents: list[Node] = []
    for index, step in enumerate(path):
        if alone and node.aliases:
            return _move_anchor(text, node), False
        if target := node.target:
            copy = {MERGE: _Alias(f"*{target.anchor}")} if target.kind == "map" else target.value()
            return _replace(text, parents[-1], node, copy), False
        if _is_empty(node):
            return text if value is REMOVE else _replace(text, parents[-1], node, nested(path[index:], value)), True
        if (child := _child(text, node, step)) is None:
            if isinstance(step, str) and (inherited := node.value().get(step)) and index < len(path) - 1:
                return _add(text, node, {step: inherited}), False
            return text if value is REMOVE else _add(text, node, nested(path[index:], value)), True
        parents.append(node)
        node = child
    if alone and node.aliases and node.value() != value:
        return _move_anchor(text, node), False
    if value is REMOVE:
        return _remove(text, parents, node), True
    return text if node.value() == value else _replace(text, parents[-1], node, value), True


@lru_cache(maxsize=1)
def _parsed(text: str) -> Node:
    return parse(text)


def _is_empty(node: Node) -> bool:
    return node.value() is None if node.kind == "scalar" else not node.children


def _child(text: str, node: Node, step: str | int | Step | Named) -> Node | None:
    if step is Step.INSIDE and (documents := inside(text, node)):
        return documents
    if isinstance(step, str) and node.kind == "map":
        return node.get(step)
    if node.kind == "list" and isinstance(step, Named):
        named = (
            one for one in node.children if isinstance(item := one.value(), dict) and item.get(step.key) == step.name
        )
        return next(named, None)
    if node.kind == "list" and (step is Step.APPEND or (isinstance(step, int) and step < len(node.children))):
        return node.children[step] if isinstance(step, int) else None
    raise BadYaml("it does not have the shape that the edit needs")


def nested(path: Path, value: Any) -> Any:
    for step in reversed(path):
        if isinstance(step, str):
            value = {step: value}
        elif isinstance(step, Named):
            value = [{step.key: step.name} | value]
        elif step is Step.APPEND:
            value = [value]
        else:
            raise BadYaml("it lacks the list that the edit needs")
    return value


def _move_anchor(text: str, node: Node) -> str:
    """The first alias gets the anchor, with the old value."""
    first, value = node.aliases[0], node.value()
    text = f"{text[: first.start]}&{node.anchor} {_inline(value)}{text[first.end :]}"
    end = node.start + len(f"&{node.anchor}")
    if not text.startswith(f"&{node.anchor}", node.start):
        raise BadYaml("it has a tag before an anchor")
    has_space = text[node.start - 1] == " "
    return text[: node.start - has_space] + text[end + (not has_space and text[end] == " ") :]


def _replace(text: str, parent: Node, node: Node, value: Any) -> str:
    if node.kind == "scalar" and not isinstance(value, dict | list) and (node.style or not _is_json(parent)):
        return replace_scalar(text, node, value)
    if parent.style == "flow" or not isinstance(value, dict | list):
        written = _inline(value, as_json=_is_json(parent))
        return text[: node.start] + " " * (node.start == node.end) + written + text[node.end :]
    layout = _Layout.of(text)
    key = parent.children[parent.children.index(node) - 1] if parent.kind == "map" else None
    if key and "\n" not in text[key.end : node.start]:
        column = _column(text, key.start) + (layout.indent if isinstance(value, dict) else layout.list_indent)
        start = len(text[: node.start].rstrip(" "))
        return _below(text[:start] + text[node.end :], start, _lines(value, layout), column)
    first, *rest = _lines(value, layout)
    text, end = text[: node.start] + first + text[node.end :], node.start + len(first)
    return _below(text, end, rest, _column(text, node.start))


def _add(text: str, node: Node, entry: Any) -> str:
    """Adds a map's one key, or a list's one item."""
    first, last = node.children[0], node.children[-1]
    if node.style == "flow":
        written = _inline(entry, as_json=_is_json(node))[1:-1]
        is_tall = "\n" in text[node.start : first.start]
        gap = _Layout.of(text).newline + text[text.rfind("\n", 0, first.start) + 1 : first.start] if is_tall else " "
        return f"{text[: last.end]},{gap}{written}{text[last.end :]}"
    start = text.index("-", _content_start(text, node)) if node.kind == "list" else first.start
    return _below(text, node.end, _lines(entry, _Layout.of(text)), _column(text, start))


def _remove(text: str, parents: list[Node], node: Node) -> str:
    parent = parents[-1]
    if parent.kind != "map":
        raise BadYaml("it does not have the shape that the edit needs")
    index = parent.children.index(node) - 1
    key = parent.children[index]
    if len(parent.children) == 2:
        above = next((name for name, value in parents[-2].pairs if value is parent), None)
        if above and above.text in _EMPTIED and "#" not in text[above.end : key.start]:
            return _remove(text, parents[:-1], parent)
        return text[: _content_start(text, parent)] + "{}" + text[parent.end :]
    line_start = text.rfind("\n", 0, key.start)
    if parent.style != "flow" and line_start >= 0 and not text[line_start : key.start].strip():
        return text[:line_start].removesuffix("\r") + text[_line_end(text, node.end) :]
    if index:
        return text[: parent.children[index - 1].end] + text[node.end :]
    return text[: key.start] + text[parent.children[2].start :]


def _below(text: str, position: int, lines: list[str], column: int) -> str:
    """Puts the lines after the one that has the position, so that its comment stays with it."""
    end, newline = _line_end(text, position), _Layout.of(text).newline
    return text[:end] + "".join(f"{newline}{' ' * column}{line}" for line in lines) + text[end:]


def _line_end(text: str, position: int) -> int:
    return re.compile(r"\r?\n|\Z").search(text, position).start()  # type: ignore[union-attr]


def _column(text: str, position: int) -> int:
    return len(text[text.rfind("\n", 0, position) + 1 : position].lstrip("\ufeff"))


def _is_json(node: Node) -> bool:
    return node.style == "flow" and any(key.style == '"' for key, _ in node.pairs or node.children[0].pairs)


def _lines(value: Any, layout: _Layout) -> list[str]:
    if isinstance(value, list) and value:
        return [f"{'  ' if n else '- '}{line}" for item in value for n, line in enumerate(_lines(item, layout))]
    if not (isinstance(value, dict) and value):
        return [_inline(value)]
    lines = []
    for key, item in value.items():
        if isinstance(item, str) and item.endswith("\n"):
            lines += [f"{_key(key)}: |", *(" " * layout.indent + line for line in item.splitlines())]
        elif isinstance(item, dict | list) and item:
            indent = " " * (layout.indent if isinstance(item, dict) else layout.list_indent)
            lines += [f"{_key(key)}:", *(indent + line for line in _lines(item, layout))]
        else:
            lines.append(f"{_key(key)}: {_inline(item)}")
    return lines


def _inline(value: Any, *, as_json: bool = False) -> str:
    if isinstance(value, _Alias):
        return value
    if isinstance(value, dict) and not as_json:
        return "{" + ", ".join(f"{_key(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list) and not as_json:
        return f"[{', '.join(map(_inline, value))}]"
    return scalar(value) if isinstance(value, str) and not as_json else json.dumps(value)


def _key(key: str) -> str:
    return key if key == MERGE else scalar(key)
