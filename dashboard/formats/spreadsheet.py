"""Writes CSV a few rows at a time, and safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Row = TypeVar("Row")
_PIECE = 64 * 1024
# Where a spreadsheet would start a formula. In many languages it splits cells at semicolons, whatever the quotes.
_FORMULA = re.compile(r"(?:^|[;\t\r\n])(?=[ \"]*[-=+@])|^(?=[\t\r\n])")


def table(rows: Iterable[Row], columns: Mapping[str, Callable[[Row], object]]) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    for row in rows:
        writer.writerow([cell(read(row)) for read in columns.values()])
        if buffer.tell() >= _PIECE:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return _FORMULA.sub(r"\g<0>'", value) if isinstance(value, str) else value
