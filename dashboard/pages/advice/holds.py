"""What a workload's page says about the values that its patch holds back."""

from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from dashboard.ui.holds import HeldBack
from sizing.advice.assess import Assessment, Row, assess
from sizing.advice.case import Case
from sizing.values import RESOURCES, Resources


@dataclass(frozen=True)
class Hold:
    """One reason, for one container."""

    held: HeldBack  # without amounts if it holds back an increase, or a stronger reason holds the same value
    why: str
    release: str


@dataclass(frozen=True)
class Gain:
    amounts: Resources
    monthly: float


def holds_of(row: Row) -> list[Hold]:
    strongest = {resource: row.held_back(resource) for resource in RESOURCES}
    order: list[str | None] = [*row.held_back_by]
    found = []
    for code, group in groupby(sorted(row.holds, key=lambda note: order.index(note.code)), lambda note: note.code):
        notes = list(group)
        amounts = Resources(*(amount if reason == code else None for reason, amount in strongest.values()))
        release = " ".join(dict.fromkeys(note.release for note in notes))
        found.append(Hold(HeldBack(str(code), amounts), _joined([note.message for note in notes]), release))
    return found


def _joined(messages: list[str]) -> str:
    """Sentences that differ only in their resource become one."""
    rest = messages[0].removeprefix("The CPU request stays")
    if messages[1:] == [f"The memory request stays{rest}"]:
        return f"The CPU and memory requests stay{rest}"
    return " ".join(messages)


def gain_if_burstable(case: Case, assessment: Assessment) -> Gain | None:
    """What allow_burstable would add to the patch's saving. Other rules may hold back some or all of that."""
    if not any("guaranteed" in row.held_back_by for row in assessment.rows):
        return None
    allowed = assess(replace(case, settings=replace(case.settings, allow_burstable=True)))
    pairs = list(zip(allowed.rows, assessment.rows, strict=True))
    amounts = Resources.each(
        lambda r: sum((new.safe_amounts[r] or 0) - (old.safe_amounts[r] or 0) for new, old in pairs)
    )
    if not any((amounts[resource] or 0) > 0 for resource in RESOURCES):
        return None
    return Gain(amounts, allowed.safe_saving - assessment.safe_saving)
