"""Daily totals, for the overview and a namespace's page."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import QuerySet, Sum
from django.utils import timezone
from django.utils.safestring import SafeString

from collectors.models import DailyTotal
from dashboard.charts.timeline import Axis, Line, timeline_chart
from dashboard.ui.macros import macro
from dashboard.ui.wording import money
from sizing.quantities import GI

DAYS = 90
_Series = Mapping[str, tuple[str, str]]  # by column, its class and its name
_SAVINGS: _Series = {"monthly_saving": ("request", "Full potential"), "safe_saving": ("saving", "Safe")}
_CPU: _Series = {"cpu_request": ("request", "Requested"), "cpu_target": ("aim", "Target")}
_MEMORY: _Series = {"memory_request": ("request", "Requested"), "memory_target": ("aim", "Target")}


def totals_chart(totals: QuerySet[DailyTotal], currency: str | None) -> SafeString | None:
    """Charts the savings or, without a currency, cores and GiB. Returns None until two days have figures."""
    panels = (
        [("Saving a month", _SAVINGS, 1)]
        if currency
        else [("CPU, in cores", _CPU, 1000), ("Memory, in GiB", _MEMORY, GI)]
    )
    columns = [column for _, series, _ in panels for column in series]
    recent = totals.filter(day__gt=timezone.now().date() - timedelta(days=DAYS)).order_by("day").values("day")
    sums = recent.annotate(**{f"sum_{c}": Sum(c) for c in columns}).values_list("day", *(f"sum_{c}" for c in columns))
    known: dict[date, dict[str, float | None]] = {
        day: dict(zip(columns, values, strict=True)) for day, *values in sums if any(v is not None for v in values)
    }
    if len(known) < 2:
        return None
    first = datetime.combine(min(known), time(), UTC)
    days = [first + timedelta(days=count) for count in range((max(known) - min(known)).days + 1)]

    def text(value: float, places: int = 0) -> str:
        return money(value, currency, places) if currency else f"{value:,.{places}f}"

    charts = []
    for title, series, unit in panels:
        lines = []
        for column, (kind, name) in series.items():
            values = (known.get(day.date(), {}).get(column) for day in days)
            lines.append(Line(kind, name, [(day, v and v / unit) for day, v in zip(days, values, strict=True)]))
        amounts = {line.name: [value for _, value in line.points if value is not None] for line in lines}
        if all_values := [value for values in amounts.values() for value in values]:
            places = 1 if not currency else 0 if max(map(abs, all_values)) >= 100 else 2
            trend = "; ".join(
                f"{name} from {text(figures[0], places)} to {text(figures[-1], places)}"
                for name, figures in amounts.items()
                if figures
            )
            about = f"{title}, since {first.day} {first:%B}. {trend}."
            charts.append(
                (title, timeline_chart(lines, (first, days[-1]), Axis(min(all_values), max(all_values), text), about))
            )
    return macro("charts.figures", charts)
