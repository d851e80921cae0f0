"""The parameters of the savings report and of the list of resizes."""

from collections.abc import Iterable, Sequence
from typing import Any

import django_filters
from django.db.models import Q, QuerySet
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field

from collectors.ledger.regressions import needing_attention
from collectors.ledger.savings import GROUPINGS
from collectors.models import Resize
from dashboard.filters import Keywords, Names, ParsedField, name_filter
from dashboard.ui.dates import DEFAULT_DAYS, read_moment, read_start
from sizing.ledger.resizes import OUTCOMES
from sizing.settings import words

NAMES = ("cluster", "namespace", "team")
Rows = QuerySet[Resize]


class _Parsed(django_filters.CharFilter):  # type: ignore[misc]
    field_class = ParsedField


class _Option(_Parsed):
    """A parameter that is checked with the filters, but leaves out no row."""

    def filter(self, rows: QuerySet[Any], value: object) -> QuerySet[Any]:
        return rows


class SavingsFilter(django_filters.FilterSet):  # type: ignore[misc]
    """Filters accounts and resizes alike."""

    group_by = extend_schema_field({"type": "string", "enum": list(GROUPINGS)})(
        _Option(read=lambda text: words.keyword(text, GROUPINGS), help_text="By default namespace.")
    )
    since = _Option(
        read=read_start, help_text=f"A day in UTC, as 2026-01-31, or days ago, as 30d. By default {DEFAULT_DAYS}d."
    )
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    team = Names("team")


def file_stem(subject: str, filters: Iterable[Sequence[str]]) -> str:
    """Names a download after what it is limited to, as in savings-retail."""
    names = [name.replace(",", " ") for values in filters for name in values]
    return slugify(" ".join([subject, *names]))[:100]


class ResizeFilter(django_filters.FilterSet):  # type: ignore[misc]
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    kind = Names("kind", "slug", any_case=True)
    workload = Names("workload")
    container = Names("container")
    team = Names("team")
    outcome = Keywords(OUTCOMES)
    since = _Parsed(
        "at", "gte", read=read_moment, help_text="A day in UTC, as 2026-01-31; a time; or days ago, as 30d."
    )
    needs_attention = extend_schema_field(OpenApiTypes.BOOL)(_Parsed(read=words.switch, method="by_attention"))
    search = name_filter(method="matching", help_text="Words, each a part of one of the names, or of the team.")
    total = extend_schema_field(OpenApiTypes.BOOL)(
        _Option(read=words.switch, help_text="Whether a CSV ends with a line that has the total saving.")
    )

    def by_attention(self, rows: Rows, name: str, wanted: bool) -> Rows:
        return needing_attention(rows) if wanted else rows.exclude(pk__in=needing_attention(rows).values("pk"))

    def matching(self, rows: Rows, name: str, text: str) -> Rows:
        """Also matches a pasted row label, such as `prod / shop / web · app`."""
        columns = ("cluster__name", "namespace", "workload", "container", "team")
        for word in set(text.replace("/", " ").replace("·", " ").split()):
            rows = rows.filter(Q(*((f"{column}__icontains", word) for column in columns), _connector=Q.OR))
        return rows
