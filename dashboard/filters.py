"""The kinds of filter that every table shares, on its page, in the API and in CSV."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.utils.choices import BaseChoiceIterator

from sizing.values import InvalidValue, quoted

MAX_NAME_LENGTH = 320  # a kind with its group
MAX_LIST_LENGTH = 4096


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
