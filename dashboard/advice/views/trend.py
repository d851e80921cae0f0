"""The chart of daily totals: in money, unless money is hidden."""

from django.conf import settings
from django.db.models import QuerySet
from django.utils.safestring import SafeString

from collectors.models import DailyTotal
from dashboard.charts import totals_chart


def trend(totals: QuerySet[DailyTotal]) -> SafeString | None:
    return totals_chart(totals, settings.JUSTRIGHT.prices.currency if settings.SITE.enable_cost else None)
