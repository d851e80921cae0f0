"""The panel on a workload's page that gives its patch and its Helm values, and the downloads of a namespace."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from collectors.models import Workload
from dashboard.access.scope import scope_of
from dashboard.exports import stored
from dashboard.formats.files import File
from dashboard.pages.advice.lines import has_advised_proxy
from dashboard.selections import BadParameter, selection_in
from sizing.advice import mesh
from sizing.advice.presets import PRESETS, Preset
from sizing.patches import helm, managers
from sizing.patches.blocks import NoPatch, check_advice
from sizing.patches.selection import Plan
from sizing.values import Json, listed

ABOUT: dict[Preset, str] = {
    "recommended": "The target as the request, held back wherever that would not be safe.",
    "guaranteed": "The target as both request and limit, with no safety rules.",
    "burstable": "The lower bound as the request and the upper as the limit, with no safety rules.",
}
_RESOURCE_LABELS = {"": "Both", "cpu": "CPU", "memory": "Memory"}


@dataclass(frozen=True)
class Export:
    id: str
    label: str
    text: str | None
    url: str = ""  # empty if there is no file
    about: str = ""


def export_panel(request: HttpRequest, workload: Workload, plan: Plan) -> Json:
    """The context for templates/advice/export_panel.html."""
    path = request.GET.get("path", "").strip()
    preset, retarget = plan.selection.preset, plan.selection.hpa == "retarget"
    manager, annotate = workload.snapshot.workload.manager, plan.selection.sidecars == "annotate"
    query = {
        "preset": preset,
        "resource": plan.selection.resource or "",
        "hpa": "retarget" if retarget else "",
        "sidecars": "annotate" if annotate else "",
        "path": path,
    }
    states = [row.container for row in plan.assessment.rows] if plan.assessment else []
    proxies = [state.name for state in mesh.advised(plan.snapshot, states)]
    needs_path = path or helm.is_guess(plan.snapshot) or plan.annotations
    obstacle, exports = _obstacle(plan), []
    if obstacle is None:
        exports = _exports(workload, plan, query)
    elif obstacle.values:
        exports = [Export("patch-text", "Values to set by hand", obstacle.values)]
    return {
        "export_panel": {
            "presets": [(name, _query(query, preset=name)) for name in PRESETS] if plan.advice else [],
            "preset": preset,
            "resources": [(name, label, _query(query, resource=name)) for name, label in _RESOURCE_LABELS.items()],
            "resource": query["resource"],
            "about": ABOUT[preset],
            "obstacle": obstacle,
            "is_held_back": bool(plan.held_back_by) and not plan.proposals,
            "warning": "" if obstacle else managers.warning(manager),
            "exports": exports,
            "retarget": retarget and bool(workload.snapshot.workload.hpas),
            "other_hpa": _query(query, hpa="" if retarget else "retarget"),
            "proxies": listed(proxies),
            "annotate": annotate,
            "has_annotations": bool(plan.annotations),
            "other_sidecars": _query(query, sidecars="" if annotate else "annotate"),
            "path": path,
            "asks_path": not obstacle and not plan.retargets and needs_path,
        }
    }


def _obstacle(plan: Plan) -> NoPatch | None:
    """Returns the reason why there can be neither a patch nor Helm values, if there is one."""
    try:
        check_advice(plan)
    except NoPatch as refusal:
        return refusal
    return None if plan.proposals else NoPatch(plan.why_unchanged)


def _exports(workload: Workload, plan: Plan, query: dict[str, str]) -> list[Export]:
    """Returns the patch and the Helm values. The export that suits the workload's manager comes first."""
    route = (workload.namespace.cluster.name, workload.namespace.name, workload.slug, workload.name)
    patch = _filled(
        Export("patch-text", "Patch", None, reverse("api:workload-patch", args=route) + _query(query, path="")),
        partial(stored.patch_file, workload, plan),
    )
    guess = helm.GUESS if helm.is_guess(plan.snapshot, query["path"]) else ""
    values = _filled(
        Export("values-text", "Helm values", None, reverse("api:workload-values", args=route) + _query(query), guess),
        partial(stored.values_file, workload, plan, query["path"]),
    )
    manager = plan.snapshot.workload.manager
    return [values, patch] if manager and manager.from_chart else [patch, values]


def _filled(export: Export, make: Callable[[], File]) -> Export:
    try:
        return replace(export, text=str(make().content))
    except NoPatch as refusal:
        return Export(export.id, f"{export.label}: by hand", refusal.values, about=str(refusal))
    except BadParameter as error:
        return Export(export.id, export.label, None, about=f"Correct the path: {error.reason}.")


def _query(query: dict[str, str], **changes: str) -> str:
    return "?" + urlencode({name: value for name, value in (query | changes).items() if value})


@require_safe
def download(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    """Serves the same file as the API. On failure it shows a page with the reason and the form, instead of JSON."""
    row = scope_of(request).namespace(cluster, namespace)
    make = {"component": stored.component_file, "report": stored.report_file}.get(request.GET.get("file", ""))
    problem, status = "", 200
    try:
        if make:
            return make(row, selection_in(request.GET)).response()
    except BadParameter as error:
        field = {"min_saving": "least saving"}.get(error.name, error.name)
        problem, status = f"Correct the {field}: {error.reason}.", 400
    except NoPatch as refusal:
        problem, status = str(refusal), 409
    context = {
        "namespace": row,
        "problem": problem,
        "chosen": request.GET,
        "has_proxies": has_advised_proxy(scope_of(request).recommendations_of(row)),
        "ticked": list(dict.fromkeys(filter(None, request.GET.getlist("workload")))),
        "show_cost": settings.SITE.enable_cost,
        "currency": settings.JUSTRIGHT.prices.currency,
    }
    return TemplateResponse(request, "advice/export_page.html", context, status=status)
