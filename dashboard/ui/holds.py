"""The savings that are held back, summed by reason."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.conf import settings

from sizing.advice.hold_names import hold_name
from sizing.values import Resources


@dataclass(frozen=True)
class HeldBack:
    """The saving that one reason holds back."""

    code: str
    amounts: Resources

    @property
    def name(self) -> str:
        return hold_name(self.code)

    @property
    def monthly(self) -> float:
        return settings.JUSTRIGHT.prices.monthly(self.amounts.cpu or 0, self.amounts.memory or 0)


def held_back_in(namespaces: Iterable[Mapping[str, Resources]]) -> list[HeldBack]:
    """Sums the held-back savings by reason, the largest first."""
    cpu = defaultdict[str, int](int)
    memory = defaultdict[str, int](int)
    for by_code in namespaces:
        for code, amounts in by_code.items():
            cpu[code] += amounts.cpu or 0
            memory[code] += amounts.memory or 0
    reasons = (HeldBack(code, Resources(cpu[code], memory[code])) for code in cpu)
    return sorted(reasons, key=lambda held: (-held.monthly, held.code))
