"""Who changed which setting, and when; the resizes; and who asked for a proposal."""

import msgspec
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from collectors.models import Activity
from dashboard.access.scope import scope_of
from dashboard.gitops.summaries import asked_in
from dashboard.settings.views.previews import Difference, differences
from dashboard.settings.views.switches import switch_of
from dashboard.ui.answers import wants_table
from dashboard.ui.polling import live_with_activity, namespace_of
from dashboard.ui.sizes import steps
from dashboard.ui.tables import page_of
from sizing.ledger.resizes import Size
from sizing.values import Json


@require_safe
@live_with_activity
def everywhere(request: HttpRequest) -> HttpResponse:
    return _log(request, scope_of(request).activity(), {"frame": "base.html"})


@require_safe
@live_with_activity
def in_namespace(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    scope = scope_of(request)
    row = namespace_of(request, cluster, namespace)
    context = {"frame": "advice/namespace_frame.html", "namespace": row, "switch": switch_of(scope, row)}
    return _log(request, scope.activity().filter(cluster=row.cluster, namespace=namespace), context)


def _log(request: HttpRequest, entries: QuerySet[Activity], context: Json) -> HttpResponse:
    # A pasted row label, such as `prod / shop / web`, also matches.
    for word in request.GET.get("search", "")[:600].replace("\0", "?").replace("/", " ").split()[:10]:
        named = Q(namespace__icontains=word) | Q(workload__icontains=word) | Q(user__icontains=word)
        entries = entries.filter(named | Q(cluster__name__iexact=word))
    if (outcome := request.GET.get("outcome")) in Activity.Outcome.values:
        entries = entries.filter(outcome=outcome)
    page = page_of(request, entries.select_related("cluster"))
    context |= {
        "page": page,
        "entries": [(entry, _differences(entry), asked_in(entry)) for entry in page],
        "outcomes": Activity.Outcome.choices,
    }
    return TemplateResponse(request, "activity/table.html" if wants_table(request) else "activity/log.html", context)


def _differences(entry: Activity) -> list[Difference]:
    before, after = entry.before, entry.after
    if "resources" in after:
        old, new = (msgspec.convert(side["resources"], dict[str, Size]) for side in (before, after))
        return [
            Difference(f"{step.name[0].upper()}{step.name[1:]} of {name or 'the pod'}", step.before, step.after)
            for name in new
            for step in steps(old[name], new[name])
        ]
    if regression := after.get("regression"):
        return [Difference(f"Regression of {regression['container'] or 'the pod'}", "open", "dismissed")]
    return [] if "proposal" in after else differences(before, after)
