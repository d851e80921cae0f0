"""The routes of namespaces and workloads, which also change their settings."""

from collections.abc import Callable
from typing import Any

import django_filters
from django.db.models import Prefetch, QuerySet, prefetch_related_objects
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, PolymorphicProxySerializer
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import settings as actions
from collectors.models import Namespace, Workload
from dashboard.access.scope import Scope
from dashboard.api import inputs
from dashboard.api.base import Describe, ListRoute, Route, operation
from dashboard.api.rows import named
from dashboard.api.shapes import objects as shapes
from dashboard.api.shapes.common import Shape
from dashboard.api.shapes.preview import Preview
from dashboard.api.shapes.settings import NamespaceSettings, WorkloadSettings
from dashboard.filters import name_filter
from sizing.settings import words
from sizing.workloads import Ref


def _change(thing: str, asked: type[Shape], result: type[Shape]) -> Describe:
    either = PolymorphicProxySerializer(f"{thing.title()}OrPreview", [result, Preview], resource_type_field_name=None)
    dry_run = OpenApiParameter("dry_run", bool, description="Change nothing, and answer with a Preview.")
    summary = f"Change a {thing}'s settings"
    return operation(
        f"change_{thing}",
        f"{thing}s",
        {200: either},
        (409, 413, 415),
        request=asked,
        parameters=[dry_run],
        examples=[OpenApiExample("Only record advice", {"strategy": "Recommend"}, request_only=True)],
        summary=summary,
    )


def _rows(scope: Scope) -> Any:
    return Prefetch("rows", named(scope.recommendations()).order_by("pk"))


class _Search(django_filters.FilterSet):  # type: ignore[misc]
    search = name_filter("name", lookup_expr="icontains", help_text="A part of the name.")


class Namespaces(ListRoute):
    queryset = Namespace.objects.none()
    serializer_class = shapes.Namespace
    filterset_class = _Search

    def get_queryset(self) -> QuerySet[Namespace]:
        return self.scope.namespaces().filter(cluster=self.scope.cluster(self.kwargs["cluster"])).order_by("name")

    @operation("list_namespaces", "namespaces", {200: shapes.Namespace(many=True)}, summary="List the namespaces")
    def get(self, request: Request, cluster: str) -> Response:
        return self.list(request)


class Workloads(ListRoute):
    queryset = Workload.objects.none()
    serializer_class = shapes.Workload
    filterset_class = _Search

    def get_queryset(self) -> QuerySet[Workload]:
        namespace = self.scope.namespace(self.kwargs["cluster"], self.kwargs["namespace"])
        return namespace.workload_set.prefetch_related(_rows(self.scope)).order_by("name", "slug")

    @operation("list_workloads", "workloads", {200: shapes.Workload(many=True)}, summary="List the workloads")
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        return self.list(request)


class _Changeable(Route):
    parameters = ("dry_run",)

    def change(self, namespace: Namespace, ref: Ref | None, result: Callable[[], Response]) -> Response:
        dry_run, asked = (
            inputs.parameter(self.request, "dry_run", words.switch, False),
            inputs.settings_in(self.request),
        )
        if dry_run:
            return Response(Preview(actions.preview(namespace, ref, asked, self.scope.actor(namespace))).data)
        actions.change(namespace, ref, asked, self.scope.actor(namespace))
        return result()


class OneNamespace(_Changeable):
    @operation("get_namespace", "namespaces", {200: shapes.Namespace}, summary="A namespace's settings and totals")
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        return Response(shapes.Namespace(self.scope.namespace(cluster, namespace)).data)

    @_change("namespace", NamespaceSettings, shapes.Namespace)
    def patch(self, request: Request, cluster: str, namespace: str) -> Response:
        return self.change(
            self.scope.namespace(cluster, namespace), None, lambda: self.get(request, cluster, namespace)
        )


class OneWorkload(_Changeable):
    @operation("get_workload", "workloads", {200: shapes.Workload}, summary="A workload's settings and advice")
    def get(self, request: Request, **names: str) -> Response:
        workload = self.scope.workload(**names)
        prefetch_related_objects([workload], _rows(self.scope))
        return Response(shapes.Workload(workload).data)

    @_change("workload", WorkloadSettings, shapes.Workload)
    def patch(self, request: Request, **names: str) -> Response:
        workload = self.scope.workload(**names)
        return self.change(workload.namespace, workload.ref, lambda: self.get(request, **names))
