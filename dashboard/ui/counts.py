"""A number of containers, split into parts that add up to it."""

from collections.abc import Mapping
from dataclasses import dataclass

from dashboard.ui.wording import finding_name
from sizing.advice.verdicts import VERDICTS
from sizing.values import TROUBLES, FindingCode


@dataclass(frozen=True)
class Counts:
    verdicts: list[tuple[str, int]]
    rest: int
    troubles: list[tuple[FindingCode, str, int]]  # code, name and count; these are also in one of the parts above


def counts_of(totals: Mapping[str, int | None], whole: int, verdicts: tuple[str, ...] = VERDICTS) -> Counts:
    parts = [(verdict, count) for verdict in verdicts if (count := totals[verdict])]
    troubles = [(code, _in_a_sentence(finding_name(code)), count) for code in TROUBLES if (count := totals.get(code))]
    # A sync may be stored between reading the whole and its parts.
    return Counts(parts, max(whole - sum(count for _, count in parts), 0), troubles)


def _in_a_sentence(name: str) -> str:
    return name.lower() if name.istitle() else name
