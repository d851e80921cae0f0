"""The routes that give files for Git."""

from collections.abc import Iterator
from functools import partial

from django.conf import settings
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from collectors.models import Namespace
from dashboard.api import inputs
from dashboard.api.base import Describe, Route, operation
from dashboard.exports.report import report
from sizing.advice.case import Case
from sizing.advice.presets import PRESETS, Preset
from sizing.patches import helm, kustomize, manifests
from sizing.settings import words

_YAML, _ZIP, _MARKDOWN = "application/yaml", "application/zip", "text/markdown"
_BODIES = {
    _YAML: {"oneOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]},
    _ZIP: OpenApiTypes.BINARY,
    _MARKDOWN: OpenApiTypes.STR,
}


def _export(name: str, media_type: str, summary: str) -> Describe:
    preset = OpenApiParameter("preset", enum=PRESETS, default="recommended")
    return operation(
        name, "exports", {(200, media_type): _BODIES[media_type]}, [409], parameters=[preset], summary=summary
    )


def _file(content: str | bytes, media_type: str, name: str) -> HttpResponse:
    content_type = f"{media_type}; charset=utf-8" if isinstance(content, str) else media_type
    return HttpResponse(content, content_type, headers={"Content-Disposition": content_disposition_header(True, name)})


def _cases(namespace: Namespace) -> Iterator[Case]:
    return (workload.case for workload in namespace.workload_set.order_by("slug", "name"))


class _Export(Route):
    parameters = ("preset",)

    @property
    def preset(self) -> Preset:
        return inputs.parameter(self.request, "preset", partial(words.keyword, allowed=PRESETS), PRESETS[0])


class Patch(_Export):
    formats = ("yaml",)

    @_export("get_patch", _YAML, "A file for kubectl patch --patch-file")
    def get(self, request: Request, **names: str) -> HttpResponse:
        workload = self.scope.workload(**names)
        text = manifests.patch(workload.case, workload.namespace.name, self.preset)
        return _file(text, _YAML, manifests.file_name(workload.ref))


class Values(_Export):
    formats = ("yaml",)

    @_export("get_values", _YAML, "A fragment of Helm values")
    def get(self, request: Request, **names: str) -> HttpResponse:
        workload = self.scope.workload(**names)
        text = helm.values(workload.case, workload.namespace.name, self.preset)
        return _file(text, _YAML, manifests.file_name(workload.ref, ".values.yaml"))


class Patches(_Export):
    formats = ("zip",)

    @_export("get_patches", _ZIP, "A zipped Kustomize component")
    def get(self, request: Request, cluster: str, namespace: str) -> HttpResponse:
        archive = kustomize.component(_cases(self.scope.namespace(cluster, namespace)), namespace, self.preset)
        return _file(archive, _ZIP, f"{kustomize.folder(namespace)}.zip")


class Report(_Export):
    formats = ("markdown", "md")

    @_export("get_report", _MARKDOWN, "The changes and their evidence, for a pull request")
    def get(self, request: Request, cluster: str, namespace: str) -> HttpResponse:
        found = self.scope.namespace(cluster, namespace)
        text = report(_cases(found), found.cluster, namespace, self.preset, money=settings.SITE.enable_cost)
        return _file(text, _MARKDOWN, f"justright-{namespace}.md")
