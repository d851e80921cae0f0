"""Figures, their targets, and the table of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    measure: str
    shown: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        return self.shown + {None: "", True: ": met", False: ": MISSED"}[self.met]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def compared(measure: str, seconds: float, basis: float, most: float | None = None, of: str = "") -> Figure:
    """A time that may be at `most` so many times the `basis`."""
    shown = f"{duration(seconds)}, {seconds / basis:.2f} × {duration(basis)}"
    return Figure(measure, shown, f"{most:g} × {of}", seconds <= most * basis) if most else Figure(measure, shown)


def within(measure: str, seconds: float, most: float) -> Figure:
    return Figure(measure, duration(seconds), f"{most:g} s", seconds <= most)


def memory(measure: str, megabytes: float, most: float) -> Figure:
    return Figure(measure, f"{megabytes:.0f} MB", f"{most:g} MB", megabytes <= most)


def none(measure: str, count: int) -> Figure:
    return Figure(measure, str(count), "0", count == 0)


def table(columns: Mapping[str, Sequence[Figure]]) -> str:
    """As Markdown, with a column for each database."""
    rows = [["Measure", "Target, at most", *columns]]
    rows += [[same[0].measure, same[0].target, *map(str, same)] for same in zip(*columns.values(), strict=True)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
