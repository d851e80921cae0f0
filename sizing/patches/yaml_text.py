"""Putting YAML together from pieces, since PyYAML can't write comments."""

import math
import re
from collections.abc import Mapping, Sequence
from textwrap import indent

import yaml

_PLAIN = re.compile(r"[A-Za-z/][A-Za-z0-9_./-]*|[0-9]+(?:[mkMG]|[KMGTP]i|\.[0-9]+Gi)")
# PyYAML would leave `y` and `1e3` bare, which kubectl and Helm read as true and 1000.
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def one_line(text: str) -> str:
    """Replaces line breaks and control characters, which could end a comment or control a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def comment(*lines: str) -> str:
    return "".join(f"# {one_line(line)}".rstrip() + "\n" for line in lines)


def scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT:
        return text
    return yaml.safe_dump(text, default_style='"', width=math.inf).rstrip()


def fields(values: Mapping[str, str]) -> str:
    return "".join(f"{scalar(key)}: {scalar(value)}\n" for key, value in values.items())


def under(path: Sequence[str], text: str) -> str:
    for key in reversed(path):
        text = f"{scalar(key)}:\n{indent(text, '  ')}"
    return text


def item(text: str) -> str:
    return "- " + indent(text, "  ")[2:]


def literal(text: str) -> str:
    """Formats text of several lines as a literal block scalar."""
    return "|\n" + indent(text, "  ")


def json_patch(operations: Sequence[Mapping[str, str | int]]) -> str:
    def line(key: str, value: str | int) -> str:
        return f"{key}: {scalar(value) if isinstance(value, str) else value}\n"

    return "".join(item("".join(line(*pair) for pair in operation.items())) for operation in operations)
