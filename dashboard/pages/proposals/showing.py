"""A proposal's page, the list of proposals, and the parts of it that other pages show."""

import re

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from collectors.gitops.proposing import requests
from collectors.models import Namespace, Proposal
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST
from dashboard.access.scope import Scope, scope_of
from dashboard.formats.files import File
from dashboard.ui.answers import wants_table
from dashboard.ui.diffs import files_of
from dashboard.ui.polling import live
from dashboard.ui.proposals import STATE_NAMES, Summary
from dashboard.ui.tables import page_of
from sizing.values import Json

MOST_ELSEWHERE = 5


@require_safe
@live
def proposals(request: HttpRequest) -> HttpResponse:
    scope, query = scope_of(request), request.GET
    rows = scope.proposals()
    for word in query.get("search", "")[:600].replace("\0", "?").replace("/", " ").split()[:10]:
        named = Q(namespace__icontains=word) | Q(repository__icontains=word) | Q(user__icontains=word)
        rows = rows.filter(named | Q(cluster__name__iexact=word))
    if (state := query.get("state")) in STATE_NAMES:
        rows = rows.filter(HAS_OPEN_PULL_REQUEST if state == Proposal.State.OPEN else Q(state=state))
    if ids := [text for text in query.getlist("id") if re.fullmatch(r"[0-9]{1,15}", text)]:
        rows = rows.filter(pk__in=ids)
    page = page_of(request, _light(rows).order_by("-updated_at", "-pk"))
    context = {
        "page": page,
        "proposals": list(map(Summary, page)),
        "states": [(word, name, word == state) for word, name in STATE_NAMES.items()],
        "is_one_request": bool(ids),
        "filtered": ids or state or query.get("search"),
    }
    return TemplateResponse(request, f"proposals/{'table' if wants_table(request) else 'list'}.html", context)


@require_safe
@live
def proposal(request: HttpRequest, id: int) -> HttpResponse:
    scope = scope_of(request)
    row = scope.proposal(id)
    files, cut = files_of(row.diff)
    may_edit = scope.actor_for(row).may_edit
    why_no_push = requests.why_no_push(row.repository)
    has_diff = bool(row.changes) and row.state == (Proposal.State.FAILED if row.push else Proposal.State.READY)
    may_push = may_edit and has_diff and not why_no_push
    joined = requests.joined_by(row) if may_push else None
    kept = {change.workload for change in row.changes}
    brought = set(scope.resizes().filter(proposal=row).values_list("pk", flat=True))
    context = {
        "proposal": Summary(row),
        "files": files,
        "lines_cut": cut,
        "may_edit": may_edit,
        "may_push": may_push,
        "again": _again_label(row, may_push),
        "why_no_push": why_no_push,
        "is_demo": any(source.sample for source in settings.JUSTRIGHT.sources),
        "joins": Summary(joined) if joined else None,
        "dropped": sorted({str(c.workload) for c in joined.changes if c.workload not in kept}) if joined else [],
        "confirmation": requests.confirmation(row, joined),
        "brought": brought,
        "revert": _open_revert(scope, row, brought),
    }
    return TemplateResponse(request, "proposals/proposal.html", context)


@require_safe
def diff(request: HttpRequest, id: int) -> HttpResponse:
    row = scope_of(request).proposal(id)
    if not row.diff:
        raise Http404
    return File(f"justright-{row.namespace}-{row.pk}.diff", "text/plain", row.diff).response()


def stalled(scope: Scope) -> Json:
    """The context for templates/proposals/stalled.html."""
    if not settings.JUSTRIGHT.repositories.git:
        return {}
    rows = _light(scope.proposals().filter(stalled_at__isnull=False))
    return {"stalled": list(map(Summary, rows[:MOST_ELSEWHERE]))}


def of_namespace(scope: Scope, namespace: Namespace) -> Json:
    """Its proposals that are under way, and whether the reader can ask for one."""
    if not settings.JUSTRIGHT.repositories.git:
        return {}
    rows = scope.proposals().filter(cluster=namespace.cluster_id, namespace=namespace.name)
    unopened = Q(number=None, state__in=("queued", "ready", "failed"))
    latest_diff = rows.filter(unopened, push=False, user=scope.name).order_by("-updated_at").values("pk")[:1]
    under_way = HAS_OPEN_PULL_REQUEST | Q(stalled_at__isnull=False) | (unopened & Q(push=True)) | Q(pk__in=latest_diff)
    found = list(map(Summary, _light(rows.filter(under_way))))
    return {
        "stalled": [one for one in found if one.row.stalled_at][:MOST_ELSEWHERE],
        "proposals": [one for one in found if not one.row.stalled_at][:MOST_ELSEWHERE],
        "may_propose": scope.actor(namespace).may_edit,
    }


def _again_label(row: Proposal, may_push: bool) -> str | None:
    """The label of the button that repeats the request, if the page has one."""
    if row.state == Proposal.State.READY or may_push:
        return "Refresh the diff"
    if row.not_done or row.state in (Proposal.State.EMPTY, Proposal.State.FAILED):
        return "Try again"
    return "Propose it again" if row.state == Proposal.State.CLOSED else None


def _open_revert(scope: Scope, row: Proposal, resizes: set[int]) -> Proposal | None:
    reverts = scope.proposals().filter(
        HAS_OPEN_PULL_REQUEST, cluster=row.cluster, namespace=row.namespace, is_revert=True
    )
    return (
        next((revert for revert in _light(reverts) if resizes.intersection(revert.reverts)), None) if resizes else None
    )


def _light(rows: QuerySet[Proposal]) -> QuerySet[Proposal]:
    return rows.select_related("cluster").defer("diff", "advice_json")
