"""Rounding amounts to what a person would type, by at most 5%, or for small ones by under 5m or 8Mi."""

from sizing.quantities import LARGEST, MI
from sizing.values import Resource

_UNITS: dict[Resource, int] = {"cpu": 1, "memory": MI}
# In millicores and Mi, the roundest first. The last one is taken where no other is close enough.
_STEPS: dict[Resource, tuple[int, ...]] = {
    "cpu": (1000, 500, 250, 100, 50, 25, 10, 5),
    "memory": (1024, 512, 256, 128, 100, 64, 50, 32, 10, 8),
}


def round_up(resource: Resource, amount: int) -> int:
    return min(_rounded(resource, amount, 1), LARGEST)


def round_down(resource: Resource, amount: int) -> int:
    return _rounded(resource, amount, -1)


def _rounded(resource: Resource, amount: int, direction: int) -> int:
    unit = _UNITS[resource]
    if amount % unit == 0 and len(str(amount // unit).rstrip("0")) <= 2:
        return amount
    for step in _STEPS[resource]:
        distance = (-direction * amount) % (step * unit)
        if distance * 20 <= amount:
            break
    return amount + direction * distance
