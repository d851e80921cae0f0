"""The routes of namespaces and workloads, which also change their settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import django_filters
from django.db.models import Prefetch, QuerySet, prefetch_related_objects
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, PolymorphicProxySerializer
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import settings as actions
from collectors.actions.refused import refused_snapshots
from collectors.actions.versions import version_of
from collectors.models import Namespace, Workload
from dashboard.access.scope import Scope
from dashboard.api.serializers import objects as serializers
from dashboard.api.serializers.preview import ChangedNamespace, ChangedWorkload, Preview
from dashboard.api.serializers.settings import NamespaceSettings, WorkloadSettings
from dashboard.filters import name_filter
from dashboard.rest import inputs
from dashboard.rest.base import Describe, ListRoute, Route, operation, with_cluster
from dashboard.rest.serializers import Serializer
from sizing.settings import words
from sizing.workloads import Ref, SettingsMetadata

_ETAG = OpenApiParameter(
    "ETag", location="header", response=[200], description="The version of the settings on the object itself."
)
_IF_MATCH = OpenApiParameter(
    "If-Match", location="header", description="An earlier response's ETag. Gives 412 if the settings have changed."
)
_CONFIRM = OpenApiParameter(
    "confirm", description="A Preview's confirmation. Gives 412 if the change would now do something else."
)


def _change(thing: str, asked: type[Serializer], result: type[Serializer]) -> Describe:
    either = PolymorphicProxySerializer(f"{thing.title()}OrPreview", [result, Preview], resource_type_field_name=None)
    dry_run = OpenApiParameter("dry_run", bool, description="Change nothing, and answer with a Preview.")
    summary = f"Change a {thing}'s settings"
    return operation(
        f"change_{thing}",
        f"{thing}s",
        {200: either},
        (409, 412, 413, 415),
        request=asked,
        parameters=[dry_run, _CONFIRM, _IF_MATCH, _ETAG],
        examples=[OpenApiExample("Only record advice", {"strategy": "Recommend"}, request_only=True)],
        summary=summary,
    )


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


class _Changeable(Route):
    parameters = ("dry_run", "confirm")

    def change(self, namespace: Namespace, ref: Ref | None, result: Callable[..., Response]) -> Response:
        dry_run = inputs.parameter(self.request, "dry_run", words.switch, False)
        asked, precondition = inputs.settings_in(self.request), inputs.precondition_in(self.request)
        actor = self.scope.actor(namespace)
        if dry_run:
            return Response(Preview(actions.preview(namespace, ref, asked, actor, precondition)).data)
        confirmed = inputs.parameter(self.request, "confirm", str.strip, None)
        actions.change(namespace, ref, asked, actor, precondition, confirmed)
        return result(refused=refused_snapshots(namespace, ref))


def _tagged(serializer: Serializer, settings_metadata: SettingsMetadata, ref: Ref | None) -> Response:
    return Response(serializer.data, headers={"ETag": f'"{version_of(settings_metadata, ref)}"'})


class OneNamespace(_Changeable):
    @operation(
        "get_namespace",
        "namespaces",
        {200: serializers.Namespace},
        parameters=[_ETAG],
        summary="A namespace's settings and totals",
    )
    def get(self, request: Request, cluster: str, namespace: str) -> Response:
        return self._answer(serializers.Namespace)

    @_change("namespace", NamespaceSettings, ChangedNamespace)
    def patch(self, request: Request, cluster: str, namespace: str) -> Response:
        return self.change(self.scope.namespace(cluster, namespace), None, partial(self._answer, ChangedNamespace))

    def _answer(self, serializer: type[Serializer], **context: object) -> Response:
        row = self.scope.namespace(self.kwargs["cluster"], self.kwargs["namespace"])
        return _tagged(serializer(row, context=context), row.settings_metadata, None)


class OneWorkload(_Changeable):
    @operation(
        "get_workload",
        "workloads",
        {200: serializers.Workload},
        parameters=[_ETAG],
        summary="A workload's settings and advice",
    )
    def get(self, request: Request, **names: str) -> Response:
        return self._answer(serializers.Workload)

    @_change("workload", WorkloadSettings, ChangedWorkload)
    def patch(self, request: Request, **names: str) -> Response:
        workload = self.scope.workload(**names)
        return self.change(workload.namespace, workload.ref, partial(self._answer, ChangedWorkload))

    def _answer(self, serializer: type[Serializer], **context: object) -> Response:
        row = self.scope.workload(**self.kwargs)
        prefetch_related_objects([row], _rows(self.scope))
        return _tagged(serializer(row, context=context), row.snapshot.workload.settings_metadata, row.ref)
