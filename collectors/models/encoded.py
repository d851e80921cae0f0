"""Keeping a frozen value in a text column."""

from typing import Any, Generic, TypeVar

import msgspec

Held = TypeVar("Held")


def encode(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()


class Decoded(Generic[Held]):
    """A descriptor that decodes a JSON column. Stored values outlive releases, so a new struct field
    needs a default.
    """

    def __init__(self, column: str, shape: type[Held]) -> None:
        self._column, self._decoder = column, msgspec.json.Decoder(shape)

    def __get__(self, row: Any, owner: type) -> Held:
        return self if row is None else self._decoder.decode(getattr(row, self._column))  # type: ignore[return-value]
