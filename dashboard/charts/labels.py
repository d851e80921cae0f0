"""Placing labels so that none overlaps another. What fits a narrow chart fits a wider one, for text does not grow."""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import Literal, NamedTuple

Anchor = Literal["start", "middle", "end"]
LETTER = 7  # pixels, in the widest of the usual fonts
GAP = 10
ROOMY = 1.9  # justright.css shows the spare ticks of a chart that is this many times as wide as the narrowest


class Label(NamedTuple):
    x: float  # percent
    text: str
    anchor: Anchor = "middle"
    lane: int = 0
    spare: bool = False

    def span(self, width: float) -> tuple[float, float]:
        """Returns the label's start and end in pixels, on a chart of that width."""
        length = len(self.text) * LETTER + (0 if self.anchor == "middle" else GAP / 2)
        start = self.x / 100 * width - {"start": 0, "middle": length / 2, "end": length}[self.anchor]
        return start, start + length

    def touches(self, other: "Label", width: float) -> bool:
        (start, end), (other_start, other_end) = self.span(width), other.span(width)
        return self.lane == other.lane and start < other_end + GAP and other_start < end + GAP


def ticks(candidates: Iterable[tuple[float, str]], narrowest: float) -> list[Label]:
    """Chooses as many labels as fit, and prefers earlier candidates."""
    labels, chosen = [Label(round(x, 2), text) for x, text in candidates], list[Label]()
    for width, spare in ((narrowest, False), (narrowest * ROOMY, True)):
        for label in labels:
            start, end = label.span(width)
            if start >= -GAP and end <= width + GAP and not any(label.touches(other, width) for other in chosen):
                chosen.append(label._replace(spare=spare))
    return sorted(chosen)


def flags(marks: Sequence[tuple[float, str]], narrowest: float) -> list[Label]:
    """Labels for a few upright lines. Each line drops from its label's lane, and should cross no label below it."""

    def inside(label: Label) -> bool:
        start, end = label.span(narrowest)
        return start >= 0 and end <= narrowest

    def crosses(line: Label, label: Label) -> bool:
        start, end = label.span(narrowest)
        return line.lane < label.lane and line.x != label.x and start < line.x / 100 * narrowest < end

    def cost(labels: Sequence[Label]) -> tuple[int, int, int]:
        pairs = list(combinations(labels, 2))
        return (
            sum(a.touches(b, narrowest) for a, b in pairs),
            sum(crosses(a, b) or crosses(b, a) for a, b in pairs),
            max((label.lane for label in labels), default=0),
        )

    def options(x: float, text: str) -> list[Label]:
        sides = [Label(round(x, 2), text, "start"), Label(round(x, 2), text, "end")]
        fitting = [label for label in sides if inside(label)] or [sides[x > 50]]
        return [label._replace(lane=lane) for lane in range(len(marks)) for label in fitting]

    # The search ends early in all but crowded charts.
    best: tuple[tuple[int, int, int], Sequence[Label]] | None = None
    choices = [options(*mark) for mark in marks]
    for lanes in range(1, len(marks) + 1):
        for labels in product(*([label for label in choice if label.lane < lanes] for choice in choices)):
            if best is None or cost(labels) < best[0]:
                best = cost(labels), labels
        if best and best[0][:2] == (0, 0):
            break
    return list(best[1]) if best else []
