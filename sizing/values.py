"""The small values that every rule shares."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

Json = dict[str, Any]
Resource = Literal["cpu", "memory"]
RESOURCES: tuple[Resource, ...] = ("cpu", "memory")
RESOURCE_NAMES: dict[Resource, str] = {"cpu": "CPU", "memory": "memory"}

FindingCode = Literal[
    "bad_setting",
    "field_unsupported",
    "vpa_rejected",
    "unknown_recommender",
    "multiple_vpas",
    "oom_killed",
    "hpa_conflict",
    "at_floor",
    "capped",
    "pods_differ",
    "odd_quantity",
    "evicted",
    "unhealthy",
    "placeholder",
    "exceeds_quota",
    "exceeds_node",
    "selector_overlap",
    "throttled",
]
TROUBLES: tuple[FindingCode, ...] = ("oom_killed", "evicted", "unhealthy")


class Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Values never form cycles, so the garbage collector need not walk the many that a large cluster has."""


class Resources(Value, frozen=True):
    """CPU in millicores and memory in bytes; None where there is no value."""

    cpu: int | None = None
    memory: int | None = None

    def __getitem__(self, resource: Resource) -> int | None:
        return self.cpu if resource == "cpu" else self.memory

    def __bool__(self) -> bool:
        return self.cpu is not None or self.memory is not None

    @classmethod
    def each(cls, amount: Callable[[Resource], int | None]) -> "Resources":
        return cls(amount("cpu"), amount("memory"))


NOTHING = Resources()


class Finding(Value, frozen=True):
    code: FindingCode
    message: str


class InvalidValue(ValueError):
    """Something that a person typed can't be used. The message says why, and shows the right spelling."""


def digest(value: object, size: int = 16) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="deterministic"), digest_size=size).hexdigest()


def listed(names: Sequence[str]) -> str:
    """Joins names for a sentence: a, b and c."""
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def quoted(value: object) -> str:
    """A value as it is shown in a message: short, on one line, and printable."""
    text = value if isinstance(value, str) else repr(value)
    return repr(text if len(text) <= 80 else text[:79] + "…")


def abridged(names: Sequence[str]) -> str:
    """Lists a few names, and counts the rest."""
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} others"])
