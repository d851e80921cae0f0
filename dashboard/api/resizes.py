"""The routes of the ledger's resizes, and of their reverts."""

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django_filters.utils import translate_validation
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import proposals, regressions
from collectors.models import Resize
from dashboard.api.proposals import BODY_ERRORS, body_of
from dashboard.api.serializers import resizes as serializers
from dashboard.api.serializers.proposals import Proposal, RevertRequest
from dashboard.exports import reverts
from dashboard.exports.resizes import files
from dashboard.exports.resizes.query import ResizeFilter
from dashboard.exports.reverts import SHELL
from dashboard.formats.files import YAML
from dashboard.rest.base import BODIES, ListRoute, Route, operation, with_cluster
from dashboard.ui.resizes import needing_attention


class Resizes(ListRoute):
    queryset = Resize.objects.none()
    serializer_class = serializers.Resize
    filterset_class = ResizeFilter
    formats = ("json", "csv")

    def get_queryset(self) -> QuerySet[Resize]:
        return with_cluster(self.scope.resizes())

    @operation(
        "list_resizes",
        "resizes",
        {(200, "application/json"): serializers.Resize(many=True), (200, "text/csv"): OpenApiTypes.STR},
        parameters=[OpenApiParameter("format", enum=formats, description="CSV has all rows, whatever the limit.")],
        summary="The changes of requests and limits, newest first",
    )
    def get(self, request: Request) -> HttpResponseBase:
        if self.format == "json":
            return self.list(request)
        query = ResizeFilter(request.query_params, self.get_queryset())
        if not query.is_valid():
            raise translate_validation(query.errors)
        return files.csv_download(query.qs.iterator(chunk_size=500), query)


class OneResize(Route):
    @operation("get_resize", "resizes", {200: serializers.Resize}, summary="A resize, and what became of it")
    def get(self, request: Request, id: int) -> Response:
        return Response(serializers.Resize(self.scope.resize(id)).data)


class Dismiss(Route):
    @operation(
        "dismiss_regression",
        "resizes",
        {200: serializers.Resize},
        [409],
        request=None,
        summary="Dismiss a regression, so that it holds nothing back",
    )
    def post(self, request: Request, id: int) -> Response:
        resize = self.scope.resize(id)
        return Response(serializers.Resize(regressions.dismiss(resize, self.scope.actor_for(resize))).data)


class Revert(Route):
    formats = ("yaml",)

    @operation("get_revert", "resizes", {(200, YAML): BODIES[YAML]}, [409], summary="The patch that takes it back")
    def get(self, request: Request, id: int) -> HttpResponse:
        resize = self.scope.resize(id)
        return reverts.patch_file(reverts.of_resize(resize), resize.cluster).response()

    @operation(
        "propose_revert",
        "proposals",
        {202: Proposal},
        BODY_ERRORS,
        request=RevertRequest,
        summary="Open a pull request that takes it back",
    )
    def post(self, request: Request, id: int) -> Response:
        resize = self.scope.resize(id)
        push = body_of(request, RevertRequest)["push"]
        made = proposals.propose_revert([resize], self.scope.actor_for(resize), push=push)
        return Response(Proposal(made[0]).data, status=202)


class NamespaceRevert(Route):
    formats = ("sh",)
    pagination_class = None
    filter_backends = []

    @operation(
        "get_namespace_revert",
        "resizes",
        {(200, SHELL): OpenApiTypes.STR},
        [409],
        summary="The kubectl commands that revert the regressions that need attention",
    )
    def get(self, request: Request, cluster: str, namespace: str) -> HttpResponse:
        row = self.scope.namespace(cluster, namespace)
        return reverts.script_file(reverts.of_namespace(row, self.scope.resizes()), row).response()

    @operation(
        "propose_namespace_revert",
        "proposals",
        {202: Proposal(many=True)},
        BODY_ERRORS,
        request=RevertRequest,
        summary="Open pull requests that revert the regressions that need attention",
    )
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        row = self.scope.namespace(cluster, namespace)
        push = body_of(request, RevertRequest)["push"]
        regressed = needing_attention(self.scope.resizes()).filter(cluster=row.cluster, namespace=row.name)
        made = proposals.propose_revert(list(regressed), self.scope.actor(row), push=push)
        return Response(Proposal(made, many=True).data, status=202)
