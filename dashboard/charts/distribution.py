"""A usage histogram, with amounts marked on it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.safestring import SafeString

from dashboard.charts import labels
from dashboard.ui.macros import macro
from sizing.quantities import MI, shown
from sizing.usage.histogram import Bucket
from sizing.values import Resource

NARROWEST = 290
LANE, PLOT, AXIS = 15, 84, 20  # heights, in pixels
# The axis follows the histogram's buckets, each 5% wider than the last, so all bars have the same width.
_KNEE: dict[Resource, float] = {"cpu": 200, "memory": 2e8}
_BUCKET = math.log(1.05)


class Mark(NamedTuple):
    kind: str  # its class in justright.css
    name: str
    amount: int


def share_text(share: float) -> str:
    """Formats a share as a percentage, without rounding it to 0% or 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1 - 1e-9:
        return "over 99.9%"
    return f"{share * 100:.{0 if 0.1 <= share <= 0.99 else 1}f}".removesuffix(".0") + "%"


def distribution_chart(
    resource: Resource, buckets: Sequence[Bucket], marks: Sequence[Mark], request: int | None, description: str
) -> SafeString:
    """Draws the histogram, with usage above the request in another colour."""

    def scaled(amount: float) -> float:
        return math.log1p(amount / _KNEE[resource])

    ends = [bucket.end or bucket.start * 1.05 for bucket in buckets]
    low = scaled(min(buckets[0].start, *(mark.amount for mark in marks), ends[0]))
    high = scaled(max(ends[-1], *(mark.amount for mark in marks), 0))
    padding = max((high - low) * 0.06, (16 * _BUCKET - (high - low)) / 2)
    low, high = max(low - padding, 0), high + padding

    def x(amount: float) -> float:
        return (scaled(amount) - low) / (high - low) * 100

    flags = labels.flags([(x(m.amount), f"{m.name} {shown(resource, m.amount)}") for m in marks], NARROWEST)
    top = LANE * (max((flag.lane for flag in flags), default=-1) + 1) + 6
    base, tallest, bars = top + PLOT, max(bucket.share for bucket in buckets), []
    for bucket, end in zip(buckets, ends, strict=True):
        height = max(bucket.share / tallest * PLOT, 1.5)
        cut = min(max(request or end, bucket.start), end)
        title = f"{shown(resource, bucket.start)} to {shown(resource, int(end))}: {share_text(bucket.share)}"
        bars += [
            (f"{x(left):.2f}", f"{x(right) - x(left):.2f}", f"{base - height:.1f}", f"{height:.1f}", kind, title)
            for left, right, kind in ((bucket.start, cut, "within"), (cut, end, "beyond"))
            if right > left
        ]
    amounts = (amount for amount in _round_amounts(resource) if low <= scaled(amount) <= high)
    context = {
        "description": description,
        "bars": bars,
        "flags": [
            (mark.kind, flag, flag.lane * LANE + 2, flag.lane * LANE + 11)
            for mark, flag in zip(marks, flags, strict=True)
        ],
        "ticks": labels.ticks(
            ((x(amount), shown(resource, amount) if amount else "0") for amount in amounts), NARROWEST
        ),
        "base": base,
        "height": base + AXIS,
    }
    return macro("charts.distribution", **context)


def _round_amounts(resource: Resource) -> Iterator[int]:
    """Yields candidates for the axis ticks, the roundest first."""
    yield 0
    if resource == "cpu":
        yield from (int(step * 10**power) for step in (1, 5, 2, 3, 4, 1.5, 7) for power in range(9, 0, -1))
    else:
        yield from (int(step * 2**power) * MI for step in (1, 1.5, 1.25) for power in range(26, 4, -1))
