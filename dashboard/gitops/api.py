"""The API of proposals and reverts."""

import django_filters
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.gitops.proposals import actions
from collectors.models import Proposal
from dashboard import paths
from dashboard.filters import Keywords, Names
from dashboard.formats.files import YAML
from dashboard.gitops import serializers
from dashboard.ledger import reverts
from dashboard.ledger.reverts import SHELL
from dashboard.rest.base import BODIES, ListRoute, Route, operation, with_cluster
from dashboard.selections import selection_in
from sizing.selection import Selection
from sizing.values import Json, quoted

BODY_ERRORS = (409, 413, 415)


class ProposalFilter(django_filters.FilterSet):  # type: ignore[misc]
    cluster = Names("cluster__name")
    namespace = Names("namespace")
    state = Keywords(Proposal.State.values)


class Proposals(ListRoute):
    queryset = Proposal.objects.none()
    serializer_class = serializers.Proposal
    filterset_class = ProposalFilter

    def get_queryset(self) -> QuerySet[Proposal]:
        return with_cluster(self.scope.proposals())

    @operation(
        "list_proposals", "proposals", {200: serializers.Proposal(many=True)}, summary="The proposals, newest first"
    )
    def get(self, request: Request) -> Response:
        return self.list(request)


class OneProposal(Route):
    @operation("get_proposal", "proposals", {200: serializers.Proposal}, summary="A proposal, with its diff")
    def get(self, request: Request, id: int) -> Response:
        return Response(serializers.Proposal(self.scope.proposal(id), context={"request": request}).data)


class Propose(Route):
    pagination_class = None
    filter_backends = []

    @operation(
        "propose",
        "proposals",
        {202: serializers.Proposal(many=True)},
        BODY_ERRORS,
        request=serializers.ProposalRequest,
        summary="Edit the namespace's repositories, and open a pull request in each",
    )
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        row = self.scope.namespace(cluster, namespace)
        body = _body_of(request, serializers.ProposalRequest)
        push = body.pop("push")
        made = actions.propose(row, _selection(body), self.scope.actor(row), push=push)
        return Response(serializers.Proposal(made, many=True, context={"request": request}).data, status=202)


class RevertRoute(Route):
    formats = ("yaml",)

    @operation("get_revert", "resizes", {(200, YAML): BODIES[YAML]}, [409], summary="The patch that takes it back")
    def get(self, request: Request, id: int) -> HttpResponse:
        resize = self.scope.resize(id)
        return reverts.patch_file(reverts.of_resize(resize), resize.cluster).response()

    @operation(
        "propose_revert",
        "proposals",
        {202: serializers.Proposal},
        BODY_ERRORS,
        request=serializers.RevertRequest,
        summary="Open a pull request that takes it back",
    )
    def post(self, request: Request, id: int) -> Response:
        resize = self.scope.resize(id)
        push = _body_of(request, serializers.RevertRequest)["push"]
        made = actions.propose_revert([resize], self.scope.actor_for(resize), push=push)
        return Response(serializers.Proposal(made[0], context={"request": request}).data, status=202)


class NamespaceRevertRoute(Route):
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
        {202: serializers.Proposal(many=True)},
        BODY_ERRORS,
        request=serializers.RevertRequest,
        summary="Open pull requests that revert the regressions that Git still has",
    )
    def post(self, request: Request, cluster: str, namespace: str) -> Response:
        row = self.scope.namespace(cluster, namespace)
        push = _body_of(request, serializers.RevertRequest)["push"]
        made = actions.revert_regressions(row, self.scope.actor(row), push=push)
        return Response(serializers.Proposal(made, many=True, context={"request": request}).data, status=202)


def _body_of(request: Request, shape: type[serializers.RevertRequest]) -> Json:
    """An unknown field is refused, since a misspelt one would open a pull request, or a larger one."""
    body, known = {"push": True} | (dict(request.data) if request.stream else {}), list(shape().fields)
    if unknown := body.keys() - set(known):
        raise ValidationError(
            {quoted(name)[1:-1]: f"not a field here; there is {', '.join(known)}" for name in unknown}
        )
    if not isinstance(body["push"], bool):
        raise ValidationError({"push": "must be true or false"})
    return body


def _selection(body: Json) -> Selection:
    query = QueryDict(mutable=True)
    for name, value in body.items():
        values = [] if value is None else value if isinstance(value, list) else [value]
        if any(isinstance(one, bool) or not isinstance(one, str | int | float) for one in values):
            raise ValidationError({name: "must be a word, a number or a list of words"})
        query.setlist(name, [f"{one:f}" if isinstance(one, float) else str(one) for one in values])
    selection = selection_in(query)
    if body.get("workload") is not None and not selection.workloads:
        raise ValidationError({"workload": "names no workload; leave it out to select all"})
    return selection


urlpatterns = [
    path("proposals/", Proposals.as_view(), name="proposals"),
    path("proposals/<int:id>/", OneProposal.as_view(), name="proposal"),
    path("resizes/<int:id>/revert/", RevertRoute.as_view(), name="resize-revert"),
    path(f"{paths.NAMESPACE}proposals/", Propose.as_view(), name="namespace-proposals"),
    path(f"{paths.NAMESPACE}revert/", NamespaceRevertRoute.as_view(), name="namespace-revert"),
]
