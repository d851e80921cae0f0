"""The routes of a workload's history and usage."""

from rest_framework.request import Request
from rest_framework.response import Response

from collectors.store.history import read
from dashboard.advice.evidence import usage
from dashboard.advice.serializers import evidence as serializers
from dashboard.rest.base import Route, operation


class HistoryRoute(Route):
    @operation("get_history", "workloads", {200: serializers.History}, summary="Requests and recommendations over time")
    def get(self, request: Request, **names: str) -> Response:
        return Response(serializers.History(read.of(self.scope.workload(**names))).data)


class UsageRoute(Route):
    @operation("get_usage", "workloads", {200: serializers.Usage}, summary="Each container's usage histograms")
    def get(self, request: Request, **names: str) -> Response:
        return Response(serializers.Usage({"containers": usage.of(self.scope.workload(**names))}).data)
