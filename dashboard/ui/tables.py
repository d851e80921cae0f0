"""Sorting and paging, both of which live in the address bar."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

PAGE_SIZE = 40


@dataclass(frozen=True)
class Heading:
    """A column's link, and its value for aria-sort while the table is sorted by it."""

    url: str
    sorted: str | None


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    paginator, number = Paginator(rows, PAGE_SIZE), request.GET.get("page", "1")
    if number == "1":
        # Most tables have one page, and then nothing needs counting.
        first = list(rows[: PAGE_SIZE + 1])
        return Page(first[:PAGE_SIZE], 1, paginator if len(first) > PAGE_SIZE else Paginator(first, PAGE_SIZE))
    page = paginator.get_page(number)
    # The database also sorts the rows that the offset skips, which is quicker if it selects only their keys.
    page.object_list = rows.filter(pk__in=rows.values("pk")[max(page.start_index() - 1, 0) : page.end_index()])
    return page


def heading(request: HttpRequest, ordering: str, first: str) -> Heading:
    """`first` is the ordering that one click gives, and a second click reverses it."""
    name = first.removeprefix("-")
    state = {name: "ascending", f"-{name}": "descending"}.get(ordering)
    query = request.GET.copy()
    query.pop("page", None)
    query["ordering"] = {"ascending": f"-{name}", "descending": name, None: first}[state]
    return Heading(f"{request.path}?{query.urlencode()}", state)
