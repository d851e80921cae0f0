"""The routes that give a resize's revert, or propose it."""

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import proposals
from dashboard.api.proposals import BODY_ERRORS, body_of
from dashboard.api.serializers.proposals import Proposal, RevertRequest
from dashboard.formats.files import YAML
from dashboard.ledger import reverts
from dashboard.ledger.reverts import SHELL
from dashboard.rest.base import BODIES, Route, operation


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
        summary="Open pull requests that revert the regressions that Git still has",
    )
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        row = self.scope.namespace(cluster, namespace)
        push = body_of(request, RevertRequest)["push"]
        made = proposals.revert_regressions(row, self.scope.actor(row), push=push)
        return Response(Proposal(made, many=True).data, status=202)
