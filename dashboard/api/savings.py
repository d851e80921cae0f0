"""The route of the savings report."""

from django.http import HttpResponseBase
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from collectors.models import Account
from dashboard.api.serializers import savings as serializers
from dashboard.exports.savings.files import csv_file, markdown_file
from dashboard.exports.savings.query import SavingsFilter
from dashboard.exports.savings.report import report_of
from dashboard.formats.files import MARKDOWN
from dashboard.rest.base import ListRoute, operation


class Savings(ListRoute):
    queryset = Account.objects.none()
    serializer_class = serializers.Savings
    filterset_class = SavingsFilter
    formats = ("json", "csv", "markdown", "md")

    @operation(
        "list_savings",
        "savings",
        {
            (200, "application/json"): serializers.Savings(many=True),
            (200, "text/csv"): OpenApiTypes.STR,
            (200, MARKDOWN): OpenApiTypes.STR,
        },
        parameters=[OpenApiParameter("format", enum=formats, description="A file has all rows, whatever the limit.")],
        summary="What was saved and what is left to save, largest realised saving first",
    )
    def get(self, request: Request) -> HttpResponseBase:
        query = SavingsFilter(request.query_params, self.queryset)
        if not query.is_valid():
            raise translate_validation(query.errors)
        report = report_of(self.scope, query)
        if self.format != "json":
            return (csv_file if self.format == "csv" else markdown_file)(report).response()
        rows = serializers.Savings(self.paginate_queryset(report.rows), many=True, context={"report": report})
        return self.get_paginated_response(rows.data)
