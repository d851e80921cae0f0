"""The realised saving, summed up from a report's first day."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time
from itertools import accumulate

from django.utils import timezone
from django.utils.safestring import SafeString

from collectors.ledger.savings import Amount
from dashboard.charts.timeline import Axis, Line, timeline_chart
from dashboard.ui.dates import written
from dashboard.ui.macros import macro
from dashboard.ui.wording import money
from sizing.quantities import GI

_Panels = Mapping[str, Callable[[Amount], float]]
_MONEY: _Panels = {"Saving a month": lambda amount: amount.monthly}
_RESOURCES: _Panels = {"CPU, in cores": lambda a: a.cpu / 1000, "Memory, in GiB": lambda a: a.memory / GI}


def savings_chart(by_day: Mapping[date, Amount], start: date, currency: str | None) -> SafeString | None:
    """Charts money or, without a currency, cores and GiB. Returns None if nothing was realised."""
    if not by_day:
        return None
    moments = [datetime.combine(day, time(), UTC) for day in (start, *by_day)]
    sums = list(accumulate(by_day.values(), initial=Amount()))

    def text(value: float, places: int = 0) -> str:
        return money(value, currency, places) if currency else f"{value:,.{places}f}"

    charts = []
    for title, read in (_MONEY if currency else _RESOURCES).items():
        values = list(map(read, sums))
        line = Line("saving", "Realised", list(zip(moments, values, strict=True)))
        about = f"{title}, realised since {written(start)}: {text(values[-1], 2)} now."
        axis = Axis(min(values), max(values), text)
        charts.append((title, timeline_chart([line], (moments[0], timezone.now()), axis, about, stepped=True)))
    return macro("charts.figures", charts)
