"""The panel on a workload's page that gives its patch and its Helm values."""

from collections.abc import Callable
from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse

from collectors.models import Workload
from sizing.advice.case import Case
from sizing.advice.presets import PRESETS, Preset
from sizing.patches import helm, manifests
from sizing.patches.blocks import NoPatch
from sizing.values import Json

ABOUT: dict[Preset, str] = {
    "recommended": "The target as the request, held back wherever that would not be safe.",
    "guaranteed": "The target as both request and limit, with no safety rules.",
    "burstable": "The lower bound as the request and the upper as the limit, with no safety rules.",
}


@dataclass(frozen=True)
class Export:
    text: str | None
    obstacle: str | None = None


def export_panel(request: HttpRequest, workload: Workload, preset: Preset) -> Json:
    """The context for templates/advice/export_panel.html."""
    case, namespace = workload.case, workload.namespace.name
    route = (workload.namespace.cluster.name, namespace, workload.slug, workload.name)
    return {
        "presets": PRESETS,
        "preset": preset,
        "about": ABOUT[preset],
        "patch": _export(manifests.patch, case, namespace, preset),
        "values": _export(helm.values, case, namespace, preset),
        "patch_url": f"{reverse('api:workload-patch', args=route)}?preset={preset}",
        "values_url": f"{reverse('api:workload-values', args=route)}?preset={preset}",
    }


def _export(make: Callable[[Case, str, Preset], str], case: Case, namespace: str, preset: Preset) -> Export:
    try:
        return Export(make(case, namespace, preset))
    except NoPatch as error:
        return Export(error.values, str(error))
