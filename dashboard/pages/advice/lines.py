"""A stored recommendation, worded for one line of a table."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, quote_plus

from django.urls import reverse

from collectors.models import Recommendation
from dashboard.pages.advice.figures import Figures, Tag, figures_of
from dashboard.ui.wording import finding_name, finding_tone
from sizing.advice.containers import OLD_ADVICE
from sizing.values import RESOURCES

STATES = {"waiting": "Waiting", "no_pods": "No pods", "unsupported": "Unsupported", "no_vpa": "No VPA", "off": "Off"}
_ROLES = {
    "injected": ("injected", "Added to the pod by a webhook, so no patch can set it."),
    "native_sidecar": ("sidecar", "An init container that keeps running."),
    "init": ("init", "Runs once, before the other containers."),
    "stale": ("stale", "No longer in the template."),
}


@dataclass(frozen=True)
class Line:
    row: Recommendation
    cluster: str
    url: str
    word: str
    figures: list[Figures]
    role: Tag | None
    tags: list[Tag]
    blocks_url: str | None


def workload_url(row: Recommendation, cluster: str) -> str:
    return f"{_namespace_url(cluster, row.namespace_name)}workloads/{quote(row.slug)}/{quote(row.workload_name)}/"


@lru_cache(maxsize=1000)
def _namespace_url(cluster: str, namespace: str) -> str:
    return reverse("namespace", args=(cluster, namespace))


def line_of(row: Recommendation, cluster: str) -> Line:
    findings = {finding.code: finding.message for finding in reversed(row.findings)}
    tags = [Tag(finding_name(code), text, f"badge {finding_tone(code)}") for code, text in reversed(findings.items())]
    if row.state == "ready" and row.reason:
        tags.append(Tag("Old advice" if row.reason.startswith(OLD_ADVICE) else "Note", row.reason, "badge warning"))
    if row.vpa_managed is False:
        tags.append(Tag("external VPA", f"Justright shows the VPA {row.vpa}, and never changes it."))
    if row.update_mode not in (None, "Off"):
        tags.append(Tag(str(row.update_mode), "The VPA applies its values to pods.", "badge info"))
    figures = [figures_of(row, resource) for resource in RESOURCES]
    tags += {figure.origin.text: figure.origin for figure in figures if figure.origin}.values()
    url, patchable = workload_url(row, cluster), row.state == "ready" and row.role != "injected"
    return Line(
        row=row,
        cluster=cluster,
        url=url,
        word=row.verdict.capitalize() if row.verdict else STATES.get(row.state, row.state),
        figures=figures,
        role=Tag(*_ROLES[row.role]) if row.role in _ROLES else None,
        tags=tags,
        blocks_url=f"{url}resources/?container={quote_plus(row.container)}" if patchable else None,
    )
