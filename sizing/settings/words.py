"""Reading the keywords, names and numbers that people type into settings."""

import re
from collections.abc import Sequence
from typing import TypeVar

from sizing.values import InvalidValue, quoted

Word = TypeVar("Word", bound=str)

MAX_CONTAINERS = 100
MAX_COMPARED = 3
MAX_INT32 = 2**31 - 1
MAX_TEXT = 32 * 1024

CONTAINER_NAME = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?")
LABEL_VALUE = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")


def keyword(value: object, allowed: Sequence[Word]) -> Word:
    for word in allowed:
        if isinstance(value, str) and value.strip().lower() == word.lower():
            return word
    yaml_trap = ' In YAML, put "Off" in quotes.' if str(value).lower() == "false" and "Off" in allowed else ""
    raise InvalidValue(f"{quoted(value)} is not one of {', '.join(allowed)}.{yaml_trap}".removesuffix("."))


def switch(value: object) -> bool:
    return keyword(str(value), ("true", "false", "1", "0", "t", "f")) in ("true", "1", "t")


def whole(value: object, least: int = 1) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"\+?[0-9]{1,10}", text) or not least <= int(text) <= MAX_INT32:
        raise InvalidValue(f"{quoted(value)} is not a whole number from {least} to {MAX_INT32}; write it like 2")
    return int(text)


def names(value: object) -> tuple[str, ...]:
    """Reads names from a list, or from text with commas, semicolons or spaces between them."""
    parts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise InvalidValue(f"{quoted(value)} is not a list of names; write it like app, proxy")
    text = ",".join(map(str, parts))
    if len(text) > MAX_TEXT:
        raise InvalidValue(f"the list is longer than the limit of {MAX_TEXT} characters")
    return tuple(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def container_name(value: object) -> str:
    name = str(value).strip().lower()
    if not isinstance(value, str) or not CONTAINER_NAME.fullmatch(name):
        raise InvalidValue(
            f"{quoted(value)} is not a container name: up to 63 letters, digits and dashes, like istio-proxy"
        )
    return name


def container_names(value: object) -> tuple[str, ...]:
    parsed = names(value)
    if len(parsed) > MAX_CONTAINERS:
        raise InvalidValue(f"{len(parsed)} names are more than the limit of {MAX_CONTAINERS}")
    return tuple(dict.fromkeys(map(container_name, parsed)))


def recommender(value: object) -> str:
    parsed = names(value)
    # Words separated only by spaces are more likely an invalid name than a list.
    listed = isinstance(value, list | tuple) or re.search("[,;]", str(value))
    if len(parsed) != 1 and listed:
        raise InvalidValue(
            f"{quoted(value)} names {len(parsed)} recommenders, and a VPA takes exactly one; "
            "to see others beside it, use compare_with"
        )
    if len(parsed) != 1 or not LABEL_VALUE.fullmatch(parsed[0]):
        raise InvalidValue(
            f"{quoted(value)} is not a recommender name: up to 63 letters, digits, '-', '_' and '.', without spaces"
        )
    # The names that Justright itself knows are case-insensitive.
    known = parsed[0].lower() == "default" or parsed[0].lower().startswith("justright-")
    return parsed[0].lower() if known else parsed[0]


def compared_recommenders(value: object) -> tuple[str, ...]:
    parsed = names(value)
    if len(parsed) > MAX_COMPARED:
        raise InvalidValue(f"{len(parsed)} recommenders are more than the limit of {MAX_COMPARED}")
    return tuple(map(recommender, parsed))
