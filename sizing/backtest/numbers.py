"""Numbers as spreadsheets write them, where a point or a comma can mark either decimals or thousands."""

import re
from collections.abc import Iterable
from decimal import Decimal

from sizing.values import InvalidValue

_SPACES = "[ '’\u00a0\u202f\u2009]"
_FORMS = {
    mark: re.compile(
        rf"\+?(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}]|{_SPACES})[0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})"  # in lakhs
        rf"(?:[{mark}](?P<part>[0-9]*))?(?P<power>[eE][+-]?[0-9]{{1,2}})?"
    )
    for mark, other in (".,", ",.")
}
_MAX_LENGTH = 40
# A number with an exponent and fewer digits than this was rounded by a spreadsheet to fit its column.
_EXACT_DIGITS = 7


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Returns the decimal mark of the first cell that is unambiguous."""
    for cell in cells:
        if not cell.isdigit() and len(marks := [mark for mark in _FORMS if _read(cell, mark) is not None]) == 1:
            return marks[0]
    return None


def number(cell: str, mark: str | None) -> float:
    if cell.isascii() and cell.isdigit() and len(cell) <= _MAX_LENGTH:
        return float(cell)
    candidates = {parsed for tried in mark or _FORMS if (parsed := _read(cell, tried)) is not None}
    if len(candidates) > 1:
        raise InvalidValue("can be read as decimals or as thousands; save the file without thousands separators")
    if not candidates:
        if cell.startswith(("-", "−")) and len(cell) > 1:
            raise InvalidValue("is negative")
        if any(_read(cell, other) is not None for other in _FORMS):
            raise InvalidValue(f"does not use {mark!r} for decimals, as other lines do")
        raise InvalidValue("is not a number; write digits, without a unit" if cell else "is empty")
    [value] = candidates
    _, digits, exponent = value.as_tuple()
    if int(exponent) > 0 and len(digits) < _EXACT_DIGITS:
        raise InvalidValue("has been rounded; format the column as a number with all its digits, and save it again")
    return float(value)


def _read(cell: str, mark: str) -> Decimal | None:
    match = _FORMS[mark].fullmatch(cell) if len(cell) <= _MAX_LENGTH else None
    if not match or not (match["whole"] or match["part"]):
        return None
    return Decimal(f"{re.sub('[^0-9]', '', match['whole']) or 0}.{match['part'] or ''}{match['power'] or ''}")
