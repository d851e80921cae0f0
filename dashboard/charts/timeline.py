"""Values over time, with a band behind them and events above."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

from django.utils.safestring import SafeString

from dashboard.charts import labels
from dashboard.ui.macros import macro

NARROWEST = 230
# Heights, in pixels. The top has lanes for two kinds of event, and grows for more.
LANE, TOP, PLOT, AXIS = 11, 24, 120, 20


class Line(NamedTuple):
    kind: str  # its class in justright.css
    name: str
    points: Sequence[tuple[datetime, float | None]]  # None breaks the line


class Span(NamedTuple):
    """The band from this moment until the next. None is unbounded."""

    at: datetime
    low: float
    high: float | None


class TimelineEvent(NamedTuple):
    kind: str
    name: str
    at: datetime
    text: str


class Axis(NamedTuple):
    """The values to cover, and how to write one. Ticks are round multiples of `unit`."""

    low: float
    high: float
    text: Callable[[float], str]
    unit: float = 1


def timeline_chart(
    lines: Sequence[Line],
    period: tuple[datetime, datetime],
    axis: Axis,
    description: str,
    *,
    stepped: bool = False,
    band: Sequence[Span] = (),
    events: Sequence[TimelineEvent] = (),
) -> SafeString:
    """A `stepped` value holds until the next, and the last one to the end. Values off the axis are clipped."""
    (start, end), levels = period, _levels(axis)
    length, top, height = end - start, levels[-1], levels[-1] - levels[0]

    def x(at: datetime) -> float:
        return 0 if at <= start else 100 if at >= end else round((at - start) / length * 100, 2)

    def y(value: float) -> float:
        down = (top - value) / height
        return round((-0.1 if down < -0.1 else 1.1 if down > 1.1 else down) * PLOT, 1)

    def path(line: Line) -> str:
        points = [(x(at), value) for at, value in line.points]
        if stepped:
            points = [(at, a[1]) for a, b in pairwise([*points, (100, None)]) for at in (a[0], b[0])]
        runs = (list(run) for known, run in groupby(points, key=lambda point: point[1] is not None) if known)
        # The closing step of no length makes a lone point visible.
        return "".join("M" + " ".join([f"{at:g},{y(value or 0):g}" for at, value in run]) + "h0" for run in runs)

    def box(span: Span, stop: datetime) -> str:
        upper = max(y(math.inf if span.high is None else span.high), 0)
        return f"M{x(span.at):g},{max(y(span.low), 0):g}H{x(stop):g}V{upper:g}H{x(span.at):g}z"

    area = "".join(map(box, band, [*(span.at for span in band[1:]), end]))
    drawn = [(line, data) for line in lines if (data := path(line))]
    shown = [event for event in events if start <= event.at <= end]
    kinds = list(dict.fromkeys((event.kind, event.name) for event in shown))
    head = TOP + LANE * max(len(kinds) - 2, 0)
    texts = [axis.text(level) for level in levels]
    context = {
        "description": description,
        "levels": [(head + y(level), text) for level, text in zip(levels, texts, strict=True)],
        "wide_gutter": max(map(len, texts)) > 8,
        "area": area,
        "lines": drawn,
        "events": [(event, x(event.at), head - 7 - LANE * kinds.index((event.kind, event.name))) for event in shown],
        "legend": [(line.kind, line.name) for line, _ in drawn] + [("bounds", "Bounds")] * bool(area),
        "event_legend": kinds,
        "ticks": labels.ticks(((x(at), text) for at, text in _moments(start, end)), NARROWEST),
        "top": head,
        "plot": PLOT,
        "base": head + PLOT,
        "height": head + PLOT + AXIS,
    }
    return macro("charts.timeline", **context)


def _levels(axis: Axis) -> list[float]:
    low, high = min(axis.low, 0) / axis.unit, max(axis.high, 0) / axis.unit
    rough = max(high - low, 4) / 4
    size = 10 ** math.floor(math.log10(rough))
    step = next(size * factor for factor in (1, 2, 2.5 if size > 1 else 3, 5, 10) if size * factor >= rough)
    first = math.floor(low / step)
    return [count * step * axis.unit for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _moments(start: datetime, end: datetime) -> Iterator[tuple[datetime, str]]:
    """Yields evenly spaced ticks, every other one first, since a narrow chart has room for only those."""
    hours = (end - start) / timedelta(hours=1)
    steps = (1, 2, 3, 6, 12, 24, 48, 72, 96, 7 * 24, 14 * 24, 28 * 24, 56 * 24)
    step = timedelta(hours=next((size for size in steps if hours / size <= 7), hours // (7 * 24) * 24))
    last = end.replace(hour=0, minute=0, second=0, microsecond=0)
    last += (end - last) // step * step
    moments = [last - count * step for count in range((last - start) // step + 1)]
    for at in moments[1::2] + moments[::2]:
        yield at, f"{at:%H:%M}" if at.hour else f"{at:%b %Y}" if hours > 300 * 24 else f"{at.day} {at:%b}"
