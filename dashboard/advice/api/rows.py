"""The route of the recommendations, across all clusters."""

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from collectors.models import Recommendation
from dashboard.advice.exports import spreadsheet
from dashboard.advice.filters import RecommendationFilter
from dashboard.advice.serializers import rows as serializers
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
