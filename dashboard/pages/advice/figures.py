"""A container's figures for one resource, and the bar that shows them."""

from html import escape
from operator import attrgetter

from django.utils.safestring import SafeString

from collectors.models import Recommendation
from dashboard.ui.wording import advised, amount
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Value

_PARTS = (
    "in_force",
    "request",
    "limit",
    "running_request",
    "running_limit",
    "lower",
    "target",
    "upper",
    "verdict",
    "origin",
    "peak",
)
_COLUMNS = {resource: attrgetter(*(f"{resource}_{part}" for part in _PARTS)) for resource in RESOURCES}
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
    peak: str | None
    verdict: str
    origin: Tag | None
    bar: Bar | None


def figures_of(row: Recommendation, resource: Resource) -> Figures:
    columns = _COLUMNS[resource](row)
    request, written, written_limit, running, running_limit, lower, target, upper, verdict, source, peak = columns
    # The limit has the same source as the request: the newest pod, or else the template.
    limit = written_limit if running is None else running_limit
    origin = _ORIGINS.get(source)
    if (request, limit) != (written, written_limit) and row.role != "injected":
        gives = f"{_named('request', resource, written)} and {_named('limit', resource, written_limit)}"
        origin = "as running", f"Request and limit are those of the newest pod. The template gives {gives}."
    return Figures(
        name=RESOURCE_NAMES[resource],
        request=amount(resource, request, target),
        limit=amount(resource, limit, target),
        target=advised(resource, target),
        peak=None if peak is None else advised(resource, peak),
        verdict=verdict or "plain",
        origin=Tag(*origin) if origin else None,
        bar=_bar(resource, verdict or "plain", request, lower, target, upper) if target else None,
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
