"""Changing settings through the API, on which the routes of a namespace and a workload build, and the activity log."""

from collections.abc import Callable

import django_filters
from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, PolymorphicProxySerializer
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import settings as actions
from collectors.actions.refused import refused_snapshots
from collectors.actions.versions import version_of
from collectors.models import Activity, Namespace
from dashboard.filters import Keywords, Names, name_filter
from dashboard.rest import inputs
from dashboard.rest.base import Describe, ListRoute, Route, operation, with_cluster
from dashboard.rest.serializers import Serializer
from dashboard.settings.serializers import activity
from dashboard.settings.serializers.preview import Preview
from sizing.settings import words
from sizing.workloads import Ref, SettingsMetadata

ETAG = OpenApiParameter(
    "ETag", location="header", response=[200], description="The version of the settings on the object itself."
)
_IF_MATCH = OpenApiParameter(
    "If-Match", location="header", description="An earlier response's ETag. Gives 412 if the settings have changed."
)
_CONFIRM = OpenApiParameter(
    "confirm", description="A Preview's confirmation. Gives 412 if the change would now do something else."
)


def change_operation(thing: str, asked: type[Serializer], result: type[Serializer]) -> Describe:
    either = PolymorphicProxySerializer(f"{thing.title()}OrPreview", [result, Preview], resource_type_field_name=None)
    dry_run = OpenApiParameter("dry_run", bool, description="Change nothing, and answer with a Preview.")
    summary = f"Change a {thing}'s settings"
    return operation(
        f"change_{thing}",
        f"{thing}s",
        {200: either},
        (409, 412, 413, 415),
        request=asked,
        parameters=[dry_run, _CONFIRM, _IF_MATCH, ETAG],
        examples=[OpenApiExample("Only record advice", {"strategy": "Recommend"}, request_only=True)],
        summary=summary,
    )


class Changeable(Route):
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


def with_etag(serializer: Serializer, settings_metadata: SettingsMetadata, ref: Ref | None) -> Response:
    return Response(serializer.data, headers={"ETag": f'"{version_of(settings_metadata, ref)}"'})


class _ActivityFilter(django_filters.FilterSet):  # type: ignore[misc]
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    kind = Names("slug", any_case=True)
    workload = Names("workload")
    user = name_filter()
    outcome = Keywords(Activity.Outcome.values)


class ActivityLog(ListRoute):
    queryset = Activity.objects.none()
    serializer_class = activity.Activity
    filterset_class = _ActivityFilter

    def get_queryset(self) -> QuerySet[Activity]:
        return with_cluster(self.scope.activity())

    @operation(
        "list_activity", "activity", {200: activity.Activity(many=True)}, summary="Who changed what, newest first"
    )
    def get(self, request: Request) -> Response:
        return self.list(request)


urlpatterns = [path("activity/", ActivityLog.as_view(), name="activity")]
