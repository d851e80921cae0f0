"""The request in force, judged against the target."""

from collections.abc import Iterable
from typing import Literal, get_args

from sizing.quantities import MI
from sizing.values import Resource

# In the order in which they need attention.
Verdict = Literal["unset", "under", "over", "right"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
NEGLIGIBLE: dict[Resource, int] = {"cpu": 10, "memory": 16 * MI}


def verdict(resource: Resource, request: int | None, target: int | None, *, at_floor: bool) -> Verdict | None:
    if target is None:
        return None
    if not request:
        return "unset"
    if abs(request - target) < NEGLIGIBLE[resource]:
        return "right"
    if request * 100 < target * 90:
        return "right" if at_floor else "under"
    return "over" if request * 100 > target * 125 else "right"


def worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=VERDICTS.index, default=None)
