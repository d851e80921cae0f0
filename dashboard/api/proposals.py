"""The routes of proposals."""

import django_filters
from django.db.models import QuerySet
from django.http import QueryDict
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions import proposals
from collectors.models import Proposal
from dashboard.api.serializers import proposals as serializers
from dashboard.filters import Keywords, Names
from dashboard.rest.base import ListRoute, Route, operation, with_cluster
from dashboard.selections import selection_in
from sizing.patches.selection import Selection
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
        return Response(serializers.Proposal(self.scope.proposal(id)).data)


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
        body = body_of(request, serializers.ProposalRequest)
        push = body.pop("push")
        made = proposals.propose(row, _selection(body), self.scope.actor(row), push=push)
        return Response(serializers.Proposal(made, many=True).data, status=202)


def body_of(request: Request, shape: type[serializers.RevertRequest]) -> Json:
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
