"""A VPA's `resourcePolicy`, validated as the VPA's webhook does it, because many clusters don't run the webhook."""

import difflib
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from sizing import quantities
from sizing.settings import words
from sizing.values import RESOURCES, InvalidValue, Json, Resource, quoted

EXAMPLE = '{"containerPolicies": [{"containerName": "*", "maxAllowed": {"memory": "2Gi"}}]}'
Reader = Callable[[Any], object]


class InvalidPolicy(InvalidValue):
    """`path` leads to the field at fault, so that a form can show the reason beside it."""

    def __init__(self, path: tuple[str | int, ...], reason: str) -> None:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        super().__init__(f"{where.removeprefix('.')}: {reason}")
        self.path, self.reason = path, reason


def read_policy(value: object) -> Json:
    """Parses a policy from JSON text or a decoded value, and returns it in the spelling that the CRD accepts."""
    try:
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        if len(text) > words.MAX_TEXT:
            raise InvalidValue(f"the policy is longer than the limit of {words.MAX_TEXT} characters")
        decoded = msgspec.json.decode(text)
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        raise InvalidValue(
            f"{quoted(value if isinstance(value, str) else '…')} is not JSON; write it like {EXAMPLE}"
        ) from None
    if not isinstance(decoded, dict):
        raise InvalidValue(f"{quoted(text)} is not a JSON object; write it like {EXAMPLE}")
    return _fields({"containerPolicies": _entries}, decoded)


def _at(step: str | int, read: Reader, value: object) -> object:
    try:
        return read(value)
    except InvalidPolicy as error:
        raise InvalidPolicy((step, *error.path), error.reason) from None
    except InvalidValue as error:
        raise InvalidPolicy((step,), str(error)) from None


def _fields(readers: Mapping[str, Reader], value: object) -> Json:
    if not isinstance(value, dict):
        raise InvalidValue(f"must be an object with {', '.join(readers)}")
    spelling = {name.lower(): name for name in readers}
    result = {}
    for key, item in value.items():
        name = spelling.get(key.strip().lower())
        if name is None:
            known = difflib.get_close_matches(key, readers, n=1) or readers
            raise InvalidValue(f"{quoted(key)} is not a field here; use {', '.join(known)}")
        if item is not None:
            result[name] = _at(name, readers[name], item)
    return result


def _entries(value: object) -> list[object]:
    if not isinstance(value, list) or len(value) > words.MAX_CONTAINERS:
        raise InvalidValue(f"must be a list of at most {words.MAX_CONTAINERS} entries, like {EXAMPLE}")
    return [_at(index, _entry, item) for index, item in enumerate(value)]


def _entry(value: object) -> Json:
    entry = _fields(_ENTRY, value)
    if "containerName" not in entry:
        raise InvalidPolicy(("containerName",), "is required: a container's name, or * for all")
    least, most = (quantities.resources(entry.get(key)) for key in ("minAllowed", "maxAllowed"))
    for resource in RESOURCES:
        low, high = least[resource], most[resource]
        if low is not None and high is not None and high < low:
            raise InvalidPolicy(
                ("maxAllowed", resource),
                f"{entry['maxAllowed'][resource]} is below minAllowed, {entry['minAllowed'][resource]}",
            )
    if entry.get("mode") == "Off" and entry.get("controlledValues") == "RequestsAndLimits":
        raise InvalidPolicy(("controlledValues",), "can't be RequestsAndLimits while mode is Off; leave it out")
    return entry


def _amounts(value: object) -> Json:
    readers: dict[str, Reader] = {resource: partial(quantities.typed, resource) for resource in RESOURCES}
    if isinstance(value, dict):
        others = (key for key in value if "/" in key or key.startswith(("hugepages-", "ephemeral-")))
        readers |= dict.fromkeys(others, _quantity)
    return _fields(readers, value)


def _quantity(value: object) -> str:
    text = str(value).strip()
    if quantities.parse(text) is None:
        raise InvalidValue(f"{quoted(value)} is not a number; write it like 1.5, with a point")
    return text


def oom_ratio(value: object) -> str:
    text = _quantity(value)
    if not 1000 <= math.ceil((quantities.parse(text) or 0) * 1000) <= 100_000:
        raise InvalidValue(f"{text} is not from 1 to 100; 1.2 adds a fifth")
    return text


def _controlled(value: object) -> list[Resource]:
    return list(dict.fromkeys(words.keyword(name, RESOURCES) for name in words.names(value)))


def _cpu_boost(value: object) -> Json:
    boost = _fields(_BOOST, value)
    member = boost.get("type", "").lower()
    if boost.keys() & {"factor", "quantity"} != {member}:
        raise InvalidValue('needs "type": "Factor" with a factor, or "type": "Quantity" with a quantity')
    return boost


_BOOST: dict[str, Reader] = {
    "type": partial(words.keyword, allowed=("Factor", "Quantity")),
    "factor": words.whole,
    "quantity": partial(quantities.typed, "cpu"),
    "durationSeconds": partial(words.whole, least=0),
}
_ENTRY: dict[str, Reader] = {
    "containerName": lambda name: "*" if str(name).strip() == "*" else words.container_name(name),
    "mode": partial(words.keyword, allowed=("Auto", "Off")),
    "minAllowed": _amounts,
    "maxAllowed": _amounts,
    "controlledResources": _controlled,
    "controlledValues": partial(words.keyword, allowed=("RequestsAndLimits", "RequestsOnly")),
    "oomBumpUpRatio": oom_ratio,
    "oomMinBumpUp": partial(quantities.typed, "memory"),
    "memoryAggregationIntervalSeconds": words.whole,
    "memoryAggregationIntervalCount": words.whole,
    "startupBoost": partial(_fields, {"cpu": _cpu_boost}),
}
