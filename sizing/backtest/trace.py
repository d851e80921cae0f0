"""Reading a usage trace: a CSV with a row for each job and minute, as a program or a spreadsheet saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from sizing.backtest.numbers import decimal_mark, number
from sizing.values import InvalidValue, quoted

MINUTES_A_DAY = 1440
COLUMNS = ("job", "minute", "cpu_millicores", "memory_bytes")
_MAXIMUMS = {"minute": 10**9, "cpu_millicores": 10**7, "memory_bytes": 10**13}
_HEADER_WITHIN = 50
MAX_LINES, MAX_JOBS, MAX_COLUMNS = 3_000_000, 20_000, 1000

Point = tuple[float, float, float]  # minute, millicores, bytes


def read_trace(text: str) -> dict[str, list[Point]]:
    """Returns each job's points, in order of time."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InvalidValue(f"it has more than the limit of {MAX_LINES:,} lines; split it by job")
    delimiter, header_line, header = _header(text)
    mark = decimal_mark(cell for _, cells in _rows(text, delimiter, header_line, header) for cell in cells[1:])
    # In a comma-separated file, a point is the decimal mark unless a cell shows otherwise.
    usual = mark or ("." if delimiter == "," else None)
    jobs: dict[str, dict[float, Point]] = defaultdict(dict)
    for line, (job, *cells) in _rows(text, delimiter, header_line, header):
        if not job:
            raise InvalidValue(f"line {line}: the job is empty; name it on every row")
        if job not in jobs and re.search(r"[\x00-\x1f]", job):
            raise InvalidValue(f"line {line}: the job {quoted(job)} holds a control character; remove it")
        values = []
        for (column, most), cell in zip(_MAXIMUMS.items(), cells, strict=True):
            try:
                values.append(number(cell, mark if "," in cell else usual))
                if values[-1] > most:
                    raise InvalidValue(f"is above the limit of {most:,}; check its unit")
            except InvalidValue as error:
                raise InvalidValue(f"line {line}: {column}{f' {quoted(cell)}' if cell else ''} {error}") from None
        minute, cpu, memory = values
        if jobs[job].setdefault(minute, (minute, cpu, memory)) != (minute, cpu, memory):
            raise InvalidValue(
                f"line {line}: {quoted(job)} already has other values for minute {cells[0]}; "
                "give each replica a name of its own"
            )
    if not jobs:
        raise InvalidValue(f"line {header_line}: no samples follow the header")
    return {job: sorted(points.values()) for job, points in jobs.items()}


def _header(text: str) -> tuple[str, int, list[str]]:
    """Returns the delimiter, the header's line number and the column names. A title may precede the header."""
    closest: tuple[int, list[str]] = (1, list(COLUMNS))
    for line, written in enumerate(islice(io.StringIO(text[:100_000], newline=None), _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            names = list(map(_name, written.split(delimiter)))
            if twice := [column for column in COLUMNS if names.count(column) > 1]:
                raise InvalidValue(f"line {line}: the header has {twice[0]} twice; remove one")
            missing = [column for column in COLUMNS if column not in names]
            if not missing:
                return delimiter, line, list(map(_name, next(csv.reader([written], delimiter=delimiter))))
            closest = min(closest, (line, missing), key=lambda pair: len(pair[1]))
    raise InvalidValue(f"line {closest[0]}: the header lacks {', '.join(closest[1])}; it must be {','.join(COLUMNS)}")


def _name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _rows(text: str, delimiter: str, header_line: int, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields each sample's line number, and its cells in the order of COLUMNS."""
    if missing := [column for column in COLUMNS if column not in header]:
        raise InvalidValue(f"line {header_line}: the header lacks {missing[0]}; check its quotes")
    places = [header.index(column) for column in COLUMNS]
    lines = islice(io.StringIO(text, newline=None), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = header_line + 1
    jobs: set[str] = set()
    try:
        for row in reader:
            line, start = start, header_line + reader.line_num + 1
            if len(row) > MAX_COLUMNS:
                raise InvalidValue(f"line {line}: it has more than the limit of {MAX_COLUMNS:,} columns")
            if "".join(row[len(header) :]).strip():
                raise InvalidValue(
                    f"line {line}: it has {len(row)} cells and the header {len(header)}; "
                    f"put quotes around a value that holds {delimiter!r}"
                )
            cells = [row[place].strip() if place < len(row) else "" for place in places]
            # Files that were joined repeat their header.
            if any(cells) and (cells[1].isdigit() or tuple(map(_name, cells)) != COLUMNS):
                jobs.add(cells[0])
                if len(jobs) > MAX_JOBS:
                    raise InvalidValue(
                        f"line {line}: it has more than the limit of {MAX_JOBS:,} jobs; "
                        "give a job the same name on all its rows, or split the file"
                    )
                yield line, cells
    except csv.Error as error:
        raise InvalidValue(f"line {start}: {error}; check its quotes") from None
