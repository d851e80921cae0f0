"""The routes of namespaces and workloads, which also change their settings."""

from functools import partial
from typing import Any

import django_filters
from django.db.models import Prefetch, QuerySet, prefetch_related_objects
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.models import Namespace, Workload
from dashboard.access.scope import Scope
from dashboard.advice.serializers import objects as serializers
from dashboard.advice.serializers.objects import ChangedNamespace, ChangedWorkload
from dashboard.filters import name_filter
from dashboard.rest.base import ListRoute, operation, with_cluster
from dashboard.rest.serializers import Serializer
from dashboard.settings.api import ETAG, Changeable, change_operation, with_etag
from dashboard.settings.serializers.values import NamespaceSettings, WorkloadSettings


def _rows(scope: Scope) -> Any:
    return Prefetch("rows", with_cluster(scope.recommendations()).order_by("pk"))


class _Search(django_filters.FilterSet):  # type: ignore[misc]
    search = name_filter("name", lookup_expr="icontains", help_text="A part of the name.")


class Namespaces(ListRoute):
    queryset = Namespace.objects.none()
    serializer_class = serializers.Namespace
    filterset_class = _Search

    def get_queryset(self) -> QuerySet[Namespace]:
        return self.scope.namespaces().filter(cluster=self.scope.cluster(self.kwargs["cluster"])).order_by("name")

    @operation("list_namespaces", "namespaces", {200: serializers.Namespace(many=True)}, summary="List the namespaces")
    def get(self, request: Request, cluster: str) -> Response:
        return self.list(request)


class Workloads(ListRoute):
    queryset = Workload.objects.none()
    serializer_class = serializers.Workload
    filterset_class = _Search

    def get_queryset(self) -> QuerySet[Workload]:
        namespace = self.scope.namespace(self.kwargs["cluster"], self.kwargs["namespace"])
        return namespace.workload_set.prefetch_related(_rows(self.scope)).order_by("name", "slug")

    @operation("list_workloads", "workloads", {200: serializers.Workload(many=True)}, summary="List the workloads")
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        return self.list(request)


class OneNamespace(Changeable):
    @operation(
        "get_namespace",
        "namespaces",
        {200: serializers.Namespace},
        parameters=[ETAG],
        summary="A namespace's settings and totals",
    )
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        return self._answer(serializers.Namespace)

    @change_operation("namespace", NamespaceSettings, ChangedNamespace)
    def patch(self, request: Request, cluster: str, namespace: str) -> Response:
        return self.change(self.scope.namespace(cluster, namespace), None, partial(self._answer, ChangedNamespace))

    def _answer(self, serializer: type[Serializer], **context: object) -> Response:
        row = self.scope.namespace(self.kwargs["cluster"], self.kwargs["namespace"])
        return with_etag(serializer(row, context=context), row.settings_metadata, None)


class OneWorkload(Changeable):
    @operation(
        "get_workload",
        "workloads",
        {200: serializers.Workload},
        parameters=[ETAG],
        summary="A workload's settings and advice",
    )
    def get(self, request: Request, **names: str) -> Response:
        return self._answer(serializers.Workload)

    @change_operation("workload", WorkloadSettings, ChangedWorkload)
    def patch(self, request: Request, **names: str) -> Response:
        workload = self.scope.workload(**names)
        return self.change(workload.namespace, workload.ref, partial(self._answer, ChangedWorkload))

    def _answer(self, serializer: type[Serializer], **context: object) -> Response:
        row = self.scope.workload(**self.kwargs)
        prefetch_related_objects([row], _rows(self.scope))
        return with_etag(serializer(row, context=context), row.snapshot.workload.settings_metadata, row.ref)
