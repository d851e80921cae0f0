"""The routes that span clusters: recommendations, and the activity log."""

import django_filters
from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.models import Activity, Recommendation
from dashboard.api.serializers import rows as serializers
from dashboard.exports import spreadsheet
from dashboard.filters import Keywords, Names, RecommendationFilter, name_filter
from dashboard.formats.files import csv_response
from dashboard.rest.base import ListRoute, operation, with_cluster


class Recommendations(ListRoute):
    queryset = Recommendation.objects.none()
    serializer_class = serializers.Recommendation
    filterset_class = RecommendationFilter
    formats = ("json", "csv")

    def get_queryset(self) -> QuerySet[Recommendation]:
        return with_cluster(self.scope.recommendations())

    @operation(
        "list_recommendations",
        "recommendations",
        {(200, "application/json"): serializers.Recommendation(many=True), (200, "text/csv"): OpenApiTypes.STR},
        parameters=[OpenApiParameter("format", enum=formats, description="CSV has all rows, whatever the limit.")],
        summary="A row for each container",
    )
    def get(self, request: Request) -> HttpResponseBase:
        if self.format == "json":
            return self.list(request)
        rows = self.filter_queryset(self.get_queryset()).iterator(chunk_size=500)
        return csv_response(spreadsheet.pieces(rows), "recommendations.csv")


class _ActivityFilter(django_filters.FilterSet):  # type: ignore[misc]
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    kind = Names("slug", any_case=True)
    workload = Names("workload")
    user = name_filter()
    outcome = Keywords(Activity.Outcome.values)


class ActivityLog(ListRoute):
    queryset = Activity.objects.none()
    serializer_class = serializers.Activity
    filterset_class = _ActivityFilter

    def get_queryset(self) -> QuerySet[Activity]:
        return with_cluster(self.scope.activity())

    @operation(
        "list_activity", "activity", {200: serializers.Activity(many=True)}, summary="Who changed what, newest first"
    )
    def get(self, request: Request) -> Response:
        return self.list(request)
