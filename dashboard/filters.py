"""Filtering and sorting the table of recommendations, the same for pages, API and CSV."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, get_args

import django_filters
from django import forms
from django.conf import settings
from django.db.models import Case, Expression, F, Q, QuerySet, When
from django.db.models.functions import Lower
from django.utils.choices import BaseChoiceIterator

from collectors.models import Recommendation
from collectors.models.workloads import AT_RISK, VPA_ACTIVE
from sizing.advice.containers import Source, State
from sizing.advice.presets import HoldCode
from sizing.advice.snapshot import Confidence
from sizing.advice.verdicts import VERDICTS
from sizing.values import RESOURCES, FindingCode, InvalidValue, quoted
from sizing.workloads import Role, Tool

Rows = QuerySet[Recommendation]
MAX_NAME_LENGTH = 320  # a kind with its group
MAX_LIST_LENGTH = 4096
BY_URGENCY = "urgency,-impact"


def _ranked(column: str, order: Sequence[str]) -> Expression:
    return Case(*(When(**{column: word}, then=rank) for rank, word in enumerate(order)))


_FIGURES = ("request", "limit", "running_request", "in_force", "target", "lower", "upper", "uncapped", "suggested")
ORDERINGS: dict[str, Expression | F] = {
    "cluster": F("cluster__name"),
    "namespace": F("namespace_name"),
    "workload": F("workload_name"),
    **{name: F(name) for name in ("kind", "container", "role", "replicas", "recommender", "state", "urgency", "team")},
    "managed_by": F("manager_tool"),
    "verdict": _ranked("verdict", VERDICTS),
    "confidence": _ranked("confidence", get_args(Confidence)),
    "monthly_saving": F("monthly_saving"),
    "safe_saving": F("safe_saving"),
    "impact": Case(When(AT_RISK, then=-F("monthly_saving")), default=F("monthly_saving")),
    **{f"{resource}_{name}": F(f"{resource}_{name}") for resource in RESOURCES for name in _FIGURES},
}
# A sync replaces a workload's rows, so their primary keys would not keep a row on its page.
_BY_NAME = ("namespace_name", "workload_name", "slug", "container")


class KeywordsField(forms.MultipleChoiceField):
    """Accepts keywords that are repeated, comma-separated or both, in any letter case."""

    def to_python(self, value: Any) -> list[str]:
        texts = [value] if isinstance(value, str) else value or ()
        return list(dict.fromkeys(word for text in texts for word in text.lower().replace(",", " ").split()))

    def validate(self, value: list[str]) -> None:
        allowed = [word for word, _ in self.choices]  # type: ignore[union-attr, misc]
        for word in value:
            if word not in allowed:
                plain = [word for word in allowed if not word.startswith("-")]
                reverse = "; a leading - reverses it" if plain != allowed else ""
                raise forms.ValidationError(f"{quoted(word)} is not one of {', '.join(plain)}{reverse}.")


class _Choices(BaseChoiceIterator):
    """Choices that are never copied. Django and django-filter would each deep-copy a list for every request."""

    def __init__(self, words: Iterable[str]) -> None:
        self._pairs = [(word, word) for word in words]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._pairs)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Keywords(django_filters.MultipleChoiceFilter):  # type: ignore[misc]
    field_class = KeywordsField

    def __init__(self, words: Iterable[str], **options: Any) -> None:
        super().__init__(choices=_Choices(words), distinct=False, **options)


class _Repeatable(forms.TextInput):
    """Joins the values of a repeated parameter, one on each line."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return "\n".join(filter(None, data.getlist(name))) if hasattr(data, "getlist") else data.get(name, "")


class Names(django_filters.CharFilter):  # type: ignore[misc]
    """Whole names, repeated or separated by commas. A row matches by any of the columns."""

    def __init__(self, *columns: str, any_case: bool = False, help_text: str = "One or more names, as a,b.") -> None:
        super().__init__(max_length=MAX_LIST_LENGTH, widget=_Repeatable, help_text=help_text)
        self.columns, self.any_case = columns, any_case

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        names = {name for part in re.split("[,\n]", text) if (name := part.strip())}
        if not names:
            return rows
        # A team's or a cluster's name may itself have a comma.
        names.update(map(str.strip, text.split("\n")))
        if self.any_case:
            lowered = {f"{column}_lower": Lower(column) for column in self.columns}
            rows, columns, names = rows.alias(**lowered), tuple(lowered), {name.lower() for name in names}
        else:
            columns = self.columns
        return rows.filter(Q(*((f"{column}__in", sorted(names)) for column in columns), _connector=Q.OR))


class ParsedField(forms.Field):
    """Is read by a function that raises InvalidValue. It may be repeated with the same value."""

    widget = forms.MultipleHiddenInput

    def __init__(self, read: Callable[[str], Any], **options: Any) -> None:
        super().__init__(**options)
        self._read = read

    def to_python(self, value: Any) -> Any:
        try:
            values = {self._read(text) for text in value or () if text.strip()}
        except InvalidValue as error:
            raise forms.ValidationError(f"{error}.") from None
        if len(values) > 1:
            raise forms.ValidationError("is given more than once, with different values.")
        return values.pop() if values else None


def name_filter(column: str | None = None, **options: Any) -> django_filters.CharFilter:
    return django_filters.CharFilter(column, **{"max_length": MAX_NAME_LENGTH} | options)


class RecommendationFilter(django_filters.FilterSet):  # type: ignore[misc]
    """Without `ordering`, rows keep the order of the given queryset, and then go by name."""

    base_filters: dict[str, Any]

    cluster = Names("cluster__name")
    namespace = Names("namespace_name")
    kind = Names("kind", "slug", any_case=True, help_text="One or more, such as Deployment or rollout.argoproj.io.")
    workload = Names("workload_name")
    container = Names("container")
    recommender = Names("recommender")
    team = Names("team")
    managed_by = Keywords(get_args(Tool), field_name="manager_tool")
    verdict = Keywords(VERDICTS)
    state = Keywords(get_args(State))
    source = Keywords(get_args(Source))
    confidence = Keywords(get_args(Confidence))
    role = Keywords(get_args(Role))
    finding = Keywords(get_args(FindingCode), method="with_finding")
    held_back_by = Keywords(get_args(HoldCode), method="with_hold")
    vpa_active = Keywords(("true", "false"), method="with_active_vpa", help_text="Whether a VPA sets the pods.")
    search = name_filter(method="matching", help_text="Words, each a part of the namespace, workload or container.")
    ordering = Keywords(
        [sign + name for name in ORDERINGS for sign in ("", "-")],
        method="sorted_by",
        help_text="A leading - reverses a key. Rows without a value always come last.",
    )

    def __init__(self, data: Any = None, *others: Any, **options: Any) -> None:
        # Keep only the filters in use, since each one is copied and gets a form field on every request.
        self.base_filters = {name: declared for name, declared in self.base_filters.items() if name in (data or ())}
        super().__init__(data, *others, **options)

    def filter_queryset(self, queryset: Rows) -> Rows:
        rows: Rows = super().filter_queryset(queryset)
        # Sorting by the cluster's name needs a join, so it is skipped if there is only one cluster.
        by_cluster = () if len(settings.JUSTRIGHT.sources) == 1 else ("cluster__name",)
        return rows.order_by(*rows.query.order_by, *by_cluster, *_BY_NAME)

    def with_finding(self, rows: Rows, name: str, codes: list[str]) -> Rows:
        return rows.filter(Q(*(Q(finding_codes__contains=f",{code},") for code in codes), _connector=Q.OR))

    def with_hold(self, rows: Rows, name: str, codes: list[str]) -> Rows:
        return rows.filter(Q(*(Q(held_back_by_json__contains=f'"{code}"') for code in codes), _connector=Q.OR))

    def with_active_vpa(self, rows: Rows, name: str, words: list[str]) -> Rows:
        return rows.filter(Q(*(VPA_ACTIVE if word == "true" else ~VPA_ACTIVE for word in words), _connector=Q.OR))

    def matching(self, rows: Rows, name: str, text: str) -> Rows:
        """Also matches a pasted row label, `namespace / workload · container`, with or without `cluster /`."""
        if text.count("/") == 2:
            cluster, _, text = text.partition("/")
            rows = rows.filter(cluster__name__icontains=cluster.strip())
        for word in set(text.replace("/", " ").replace("·", " ").split()):
            rows = rows.filter(
                Q(namespace_name__icontains=word) | Q(workload_name__icontains=word) | Q(container__icontains=word)
            )
        return rows

    def sorted_by(self, rows: Rows, name: str, keys: list[str]) -> Rows:
        return rows.order_by(
            *(
                ORDERINGS[key[1:]].desc(nulls_last=True) if key.startswith("-") else ORDERINGS[key].asc(nulls_last=True)
                for key in keys
            )
        )
