"""A stored recommendation, worded for one line of a table."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse

from collectors.models import Recommendation
from dashboard.pages.frame.wording import advised, amount, finding_name, finding_tone, money
from sizing.advice.containers import OLD_ADVICE
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource

STATES = {"waiting": "Waiting", "no_pods": "No pods", "unsupported": "Unsupported", "no_vpa": "No VPA", "off": "Off"}
_ORIGINS = {
    "limit": ("request from limit", "The template sets only a limit, which is then the request too."),
    "limit_range": (
        "LimitRange default",
        "The template sets no request. This is the default of the namespace's LimitRange.",
    ),
}
_ROLES = {
    "injected": ("injected", "Added to the pod by a webhook, so no patch can set it."),
    "native_sidecar": ("sidecar", "An init container that keeps running."),
    "init": ("init", "Runs once, before the other containers."),
    "stale": ("stale", "No longer in the template."),
}


@dataclass(frozen=True)
class Tag:
    text: str
    meaning: str
    css: str = "tag"


@dataclass(frozen=True)
class Bar:
    """Positions from 0 to 100: the recommended range, the target in it, and the request."""

    start: str
    end: str
    target: str
    request: str | None
    span: str


@dataclass(frozen=True)
class Figures:
    name: str
    request: str
    limit: str
    target: str
    verdict: str
    origin: Tag | None
    bar: Bar | None


@dataclass(frozen=True)
class Line:
    row: Recommendation
    url: str
    word: str
    figures: list[Figures]
    role: Tag | None
    tags: list[Tag]
    saving: str
    safe_saving: str
    blocks_url: str | None


def workload_url(row: Recommendation, cluster: str) -> str:
    return reverse("workload", args=(cluster, row.namespace_name, row.slug, row.workload_name))


def line_of(row: Recommendation, cluster: str) -> Line:
    findings = {finding.code: finding.message for finding in reversed(row.findings)}
    tags = [Tag(finding_name(code), text, f"badge {finding_tone(code)}") for code, text in reversed(findings.items())]
    if row.state == "ready" and row.reason:
        tags.append(
            Tag("Old advice" if row.reason.startswith(OLD_ADVICE) else "Still learning", row.reason, "badge warning")
        )
    if row.vpa_managed is False:
        tags.append(Tag("external VPA", f"Justright shows the VPA {row.vpa}, and never changes it."))
    if row.update_mode not in (None, "Off"):
        tags.append(Tag(str(row.update_mode), "The VPA applies its values to pods.", "badge info"))
    figures = [_figures(row, resource) for resource in RESOURCES]
    tags += {figure.origin.text: figure.origin for figure in figures if figure.origin}.values()
    url, patchable = workload_url(row, cluster), row.state == "ready" and row.role != "injected"
    return Line(
        row=row,
        url=url,
        word=row.verdict.capitalize() if row.verdict else STATES.get(row.state, row.state),
        figures=figures,
        role=Tag(*_ROLES[row.role]) if row.role in _ROLES else None,
        tags=tags,
        saving=money(row.monthly_saving, row.currency),
        safe_saving=money(row.safe_saving, row.currency),
        blocks_url=f"{url}resources/?{urlencode({'container': row.container})}" if patchable else None,
    )


def _figures(row: Recommendation, resource: Resource) -> Figures:
    def value(name: str) -> int | None:
        found: int | None = getattr(row, f"{resource}_{name}")
        return found

    request, written, target = value("in_force"), value("request"), value("target")
    origin = _ORIGINS.get(getattr(row, f"{resource}_origin"))
    if request != written and row.role != "injected":
        origin = "as running", f"What the newest pod runs with. The template gives {amount(resource, written)}."
    return Figures(
        name=RESOURCE_NAMES[resource],
        request=amount(resource, request),
        limit=amount(resource, value("limit")),
        target=advised(resource, target),
        verdict=getattr(row, f"{resource}_verdict") or "plain",
        origin=Tag(*origin) if origin else None,
        bar=_bar(resource, request, value("lower"), target, value("upper")) if target else None,
    )


def _bar(resource: Resource, request: int | None, lower: int | None, target: int, upper: int | None) -> Bar:
    # A young VPA's upper bound is huge, and would squeeze all else into the left edge.
    most = max(request or 0, min(upper or 3 * target, 3 * target), target)

    def at(value: int) -> str:
        return f"{min(value / most, 1) * 100:.0f}"

    end = f"to {advised(resource, upper)}" if upper else "up; not enough history for an upper bound"
    span = f"{advised(resource, lower or target)} {end}"
    return Bar(at(lower or target), at(upper or most), at(target), at(request) if request else None, span)
