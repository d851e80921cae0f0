"""A change of requests and limits, in words."""

from dataclasses import dataclass

from dashboard.ui.wording import cpu_and_memory
from sizing.ledger.resizes import Field, Size
from sizing.quantities import shown
from sizing.values import RESOURCE_NAMES, Resources


@dataclass(frozen=True)
class SizeStep:
    """One value's change, like: CPU request, 500m, 200m."""

    name: str
    before: str
    after: str


def freed_and_added(saving: Resources) -> tuple[str, str]:
    """Words the two directions of a saving apart. Either may be empty."""
    freed = Resources.each(lambda resource: max(saving[resource] or 0, 0))
    added = Resources.each(lambda resource: max(-(saving[resource] or 0), 0))
    return cpu_and_memory(freed), cpu_and_memory(added)


def steps(before: Size, after: Size) -> list[SizeStep]:
    return [
        SizeStep(
            field_name((side, resource)),
            *("unset" if (n := size[side, resource]) is None else shown(resource, n) for size in (before, after)),
        )
        for side, resource in before.differences(after)
    ]


def field_name(field: Field) -> str:
    return f"{RESOURCE_NAMES[field[1]]} {field[0].removesuffix('s')}"
