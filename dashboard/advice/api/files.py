"""The routes that give files for Git."""

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from dashboard.advice.exports import stored
from dashboard.formats.files import MARKDOWN, YAML, ZIP
from dashboard.rest.base import BODIES, Describe, Route, operation
from dashboard.selections import selection_in
from sizing.advice.presets import PRESETS
from sizing.selection import HPA_CHOICES, SIDECAR_CHOICES
from sizing.values import RESOURCES

_SELECTION = (
    OpenApiParameter("preset", enum=PRESETS, default="recommended"),
    OpenApiParameter("resource", enum=RESOURCES, description="Change only this resource."),
    OpenApiParameter(
        "min_saving", float, description="Leave out a workload that saves less a month. Increases are always included."
    ),
    OpenApiParameter(
        "hpa", enum=HPA_CHOICES, default="keep", description="With retarget, a request changes with its HPA's target."
    ),
    OpenApiParameter(
        "sidecars",
        enum=SIDECAR_CHOICES,
        default="keep",
        description="With annotate, Istio's and Linkerd's injected proxies change too, through the pod's annotations.",
    ),
)
_WORKLOADS = OpenApiParameter("workload", many=True, description="Each as name or kind/name. By default all.")
_PATH = OpenApiParameter("path", description="Where the chart takes the values, like server.resources.")


def _export(name: str, media_type: str, summary: str, *more: OpenApiParameter) -> Describe:
    answers = {(200, media_type): BODIES[media_type]}
    return operation(name, "exports", answers, [409], parameters=[*more, *_SELECTION], summary=summary)


class _Export(Route):
    parameters: tuple[str, ...] = tuple(parameter.name for parameter in (*_SELECTION, _WORKLOADS))


class PatchRoute(_Export):
    formats = ("yaml",)

    @_export("get_patch", YAML, "A file for kubectl patch --patch-file")
    def get(self, request: Request, **names: str) -> HttpResponse:
        workload = self.scope.workload(**names)
        plan = stored.workload_plan(workload, selection_in(request.query_params))
        return stored.patch_file(workload, plan).response()


class Values(_Export):
    formats = ("yaml",)
    parameters = (*_Export.parameters, _PATH.name)

    @_export("get_values", YAML, "A fragment of Helm values", _PATH)
    def get(self, request: Request, **names: str) -> HttpResponse:
        workload = self.scope.workload(**names)
        plan = stored.workload_plan(workload, selection_in(request.query_params))
        return stored.values_file(workload, plan, ",".join(request.query_params.getlist("path"))).response()


class Patches(_Export):
    formats = ("zip",)

    @_export("get_patches", ZIP, "A zipped Kustomize component", _WORKLOADS)
    def get(self, request: Request, cluster: str, namespace: str) -> HttpResponse:
        row = self.scope.namespace(cluster, namespace)
        return stored.component_file(row, selection_in(request.query_params)).response()


class ReportRoute(_Export):
    formats = ("markdown", "md")

    @_export("get_report", MARKDOWN, "The changes and their evidence, for a pull request", _WORKLOADS)
    def get(self, request: Request, cluster: str, namespace: str) -> HttpResponse:
        row = self.scope.namespace(cluster, namespace)
        return stored.report_file(row, selection_in(request.query_params)).response()
