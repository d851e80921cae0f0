"""A container's figures for one resource, and the bar that shows them.

Their markup is written here because a table has eighty of them, which took a template a third of the page's time.
"""

from dataclasses import dataclass
from html import escape

from django.utils.safestring import SafeString

from collectors.models import Recommendation
from dashboard.pages.frame.wording import advised, amount
from sizing.values import RESOURCE_NAMES, Resource

_ORIGINS = {
    "limit": ("request from limit", "The template sets only a limit, which is then the request too."),
    "limit_range": (
        "LimitRange default",
        "The template sets no request. This is the default of the namespace's LimitRange.",
    ),
}


@dataclass(frozen=True)
class Tag:
    text: str
    meaning: str
    css: str = "tag"


@dataclass(frozen=True)
class Bar:
    span: str
    svg: SafeString


@dataclass(frozen=True)
class Figures:
    name: str
    request: str
    limit: str
    target: str
    verdict: str
    origin: Tag | None
    bar: Bar | None

    @property
    def cells(self) -> SafeString:
        name, request, limit, target, verdict = map(
            escape, (self.name, self.request, self.limit, self.target, self.verdict)
        )
        if self.origin:
            request = f'<span class="origin" title="{escape(self.origin.meaning)}">{request}</span>'
        return SafeString(
            f'<td class="num starts request" data-label="{name}">{request}</td><td class="num muted limit">{limit}</td>'
            f'<td class="num target {verdict}">{target}</td><td class="range">{self.bar.svg if self.bar else ""}</td>'
        )


def figures_of(row: Recommendation, resource: Resource) -> Figures:
    def value(name: str) -> int | None:
        found: int | None = getattr(row, f"{resource}_{name}")
        return found

    request, written, target = value("in_force"), value("request"), value("target")
    origin = _ORIGINS.get(getattr(row, f"{resource}_origin"))
    if request != written and row.role != "injected":
        origin = "as running", f"What the newest pod runs with. The template gives {amount(resource, written)}."
    verdict = getattr(row, f"{resource}_verdict") or "plain"
    return Figures(
        name=RESOURCE_NAMES[resource],
        request=amount(resource, request),
        limit=amount(resource, value("limit")),
        target=advised(resource, target),
        verdict=verdict,
        origin=Tag(*origin) if origin else None,
        bar=_bar(resource, verdict, request, value("lower"), target, value("upper")) if target else None,
    )


def _bar(
    resource: Resource, verdict: str, request: int | None, lower: int | None, target: int, upper: int | None
) -> Bar:
    # A young VPA's upper bound is huge, and would squeeze all else into the left edge.
    most = max(request or 0, min(upper or 3 * target, 3 * target), target)

    def at(value: int) -> str:
        return f"{min(value / most, 1) * 100:.0f}"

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
