"""A container's figures for one resource, and the bar that shows them."""

from html import escape
from operator import attrgetter
from typing import NamedTuple

from django.utils.safestring import SafeString

from collectors.models import Recommendation
from dashboard.ui.wording import advised, amount
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Value


class _Columns(NamedTuple):
    """A row's columns for one resource, without the resource in their names."""

    in_force: int | None
    request: int | None
    limit: int | None
    running_request: int | None
    running_limit: int | None
    lower: int | None
    target: int | None
    upper: int | None
    verdict: str | None
    origin: str | None
    peak: int | None
    suggested: int | None


_READERS = {resource: attrgetter(*(f"{resource}_{name}" for name in _Columns._fields)) for resource in RESOURCES}
_ORIGINS = {
    "limit": ("request from limit", "The template sets only a limit, which is then the request too."),
    "limit_range": (
        "LimitRange default",
        "The template sets no request. This is the default of the namespace's LimitRange.",
    ),
    "pod": ("pod-level", "The pod has one request for all its containers. This is the container's share of it."),
}


class Tag(Value, frozen=True):
    text: str
    meaning: str
    css: str = "tag"


class Bar(Value, frozen=True):
    span: str
    svg: SafeString


class Figures(Value, frozen=True):
    name: str
    request: str
    limit: str
    target: str
    patched: str  # the request that the patch writes
    is_patched: bool
    peak: str | None
    verdict: str
    origin: Tag | None
    bar: Bar | None


def figures_of(row: Recommendation, resource: Resource) -> Figures:
    stored = _Columns._make(_READERS[resource](row))
    request = stored.in_force
    target = stored.target
    verdict = stored.verdict or "plain"
    # The limit has the same source as the request: the newest pod, or else the template.
    limit = stored.limit if stored.running_request is None else stored.running_limit
    origin = _ORIGINS.get(stored.origin or "")
    if (request, limit) != (stored.request, stored.limit) and row.role != "injected":
        gives = f"{_named('request', resource, stored.request)} and {_named('limit', resource, stored.limit)}"
        origin = "as running", f"Request and limit are those of the newest pod. The template gives {gives}."
    is_kept = stored.suggested is not None and stored.suggested == stored.request
    return Figures(
        name=RESOURCE_NAMES[resource],
        request=amount(resource, request, target),
        limit=amount(resource, limit, target),
        target=advised(resource, target),
        patched="stays" if is_kept else amount(resource, stored.suggested),
        is_patched=stored.suggested is not None and not is_kept,
        peak=None if stored.peak is None else advised(resource, stored.peak),
        verdict=verdict,
        origin=Tag(*origin) if origin else None,
        bar=_bar(resource, verdict, request, stored.lower, target, stored.upper) if target else None,
    )


def _named(side: str, resource: Resource, value: int | None) -> str:
    return f"no {side}" if value is None else f"a {side} of {amount(resource, value)}"


def _bar(
    resource: Resource, verdict: str, request: int | None, lower: int | None, target: int, upper: int | None
) -> Bar:
    """The markup is written here, since a table has eighty bars and even a macro is slow at that."""
    # A young VPA's upper bound is huge, and would squeeze all else into the left edge.
    most = max(request or 0, min(upper or 3 * target, 3 * target), target)

    def at(value: int) -> int:
        return round(min(value / most, 1) * 100)

    end = f"to {advised(resource, upper)}" if upper else "up; not enough history for an upper bound"
    span = f"{advised(resource, lower or target)} {end}"
    dot = f'<circle cx="{at(request)}" cy="8" r="5"/>' if request else ""
    svg = (
        f'<svg class="bar {escape(verdict)}" viewBox="-7 0 114 16" role="img">'
        f'<title>Recommended range: {escape(span)}</title><path class="track" d="M0 8H100"/>'
        f'<path class="band" d="M{at(lower or target)} 8H{at(upper or most)}"/>'
        f'<path class="aim" d="M{at(target)} 1v14"/>{dot}</svg>'
    )
    return Bar(span, SafeString(svg))
