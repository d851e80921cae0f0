"""The parameters of the savings report."""

from collections.abc import Iterable, Sequence
from typing import Any

import django_filters
from django.db.models import QuerySet
from django.utils.text import slugify
from drf_spectacular.utils import extend_schema_field

from collectors.ledger.savings import GROUPINGS
from dashboard.filters import Names, ParsedField
from dashboard.ui.dates import DEFAULT_DAYS, read_start
from sizing.settings import words

NAMES = ("cluster", "namespace", "team")


class Option(django_filters.CharFilter):  # type: ignore[misc]
    """A parameter that is checked with the filters, but leaves out no row."""

    field_class = ParsedField

    def filter(self, rows: QuerySet[Any], value: object) -> QuerySet[Any]:
        return rows


class SavingsFilter(django_filters.FilterSet):  # type: ignore[misc]
    """Filters accounts and resizes alike."""

    group_by = extend_schema_field({"type": "string", "enum": list(GROUPINGS)})(
        Option(read=lambda text: words.keyword(text, GROUPINGS), help_text="By default namespace.")
    )
    since = Option(
        read=read_start, help_text=f"A day in UTC, as 2026-01-31, or days ago, as 30d. By default {DEFAULT_DAYS}d."
    )
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    team = Names("team")


def file_stem(subject: str, filters: Iterable[Sequence[str]]) -> str:
    """Names a download after what it is limited to, as in savings-retail."""
    names = [name.replace(",", " ") for values in filters for name in values]
    return slugify(" ".join([subject, *names]))[:100]
