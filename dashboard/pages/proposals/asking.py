"""Asking for a diff or a pull request. Each answer leads to the proposal's page, which shows the job's progress."""

from collections.abc import Callable, Sequence

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from collectors.actions import proposals
from collectors.errors import ActionError
from collectors.models import Proposal
from dashboard.access.scope import scope_of
from dashboard.selections import BadParameter, selection_in
from dashboard.ui.answers import overlay


@require_POST
def propose(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    scope = scope_of(request)
    row = scope.namespace(cluster, namespace)
    try:
        selection = selection_in(request.POST)
    except BadParameter as error:
        field = {"min_saving": "least saving"}.get(error.name, error.name)
        return _refused(request, f"Correct the {field}: {error.reason}.", 400)
    return _answer(request, lambda: proposals.propose(row, selection, scope.actor(row), push=False))


@require_POST
def open_pull_request(request: HttpRequest, id: int) -> HttpResponse:
    scope = scope_of(request)
    row = scope.proposal(id)
    confirmed = request.POST.get("confirmed", "")
    return _answer(request, lambda: [proposals.open_pull_request(row, scope.actor_for(row), confirmed)])


@require_POST
def again(request: HttpRequest, id: int) -> HttpResponse:
    scope = scope_of(request)
    row = scope.proposal(id)
    return _answer(request, lambda: proposals.ask_again(row, scope.actor_for(row)))


@require_POST
def revert(request: HttpRequest, id: int) -> HttpResponse:
    scope = scope_of(request)
    resize = scope.resize(id)
    return _answer(request, lambda: proposals.propose_revert([resize], scope.actor_for(resize)))


@require_POST
def revert_all(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    scope = scope_of(request)
    row = scope.namespace(cluster, namespace)
    return _answer(request, lambda: proposals.revert_regressions(row, scope.actor(row)))


def _answer(request: HttpRequest, act: Callable[[], Sequence[Proposal]]) -> HttpResponse:
    try:
        made = act()
    except ActionError as error:
        return _refused(request, str(error), error.status)
    if len(made) == 1:
        return HttpResponseRedirect(reverse("proposal", args=[made[0].pk]))
    return HttpResponseRedirect(f"{reverse('proposals')}?{'&'.join(f'id={one.pk}' for one in made)}")


def _refused(request: HttpRequest, reason: str, status: int) -> HttpResponse:
    return overlay(request, "changes/failed.html", {"title": "Nothing was proposed", "reason": reason}, status)
