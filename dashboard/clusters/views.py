"""Each cluster's state, problems and recommenders, and the button that syncs them now."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe

from dashboard.access.scope import scope_of
from dashboard.ui.answers import done, overlay
from dashboard.ui.polling import live


@require_safe
@live
def health(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request)
    clusters = [(c, scope.problems(c), scope.recommenders(c), scope.prometheus(c)) for c in scope.clusters()]
    return TemplateResponse(request, "health.html", {"clusters": clusters, "options": settings.JUSTRIGHT})


@require_POST
def sync(request: HttpRequest) -> HttpResponse:
    scope, name = scope_of(request), request.POST.get("cluster")
    clusters = [cluster for cluster in scope.clusters() if name in (None, cluster.name) and scope.may_sync(cluster)]
    if not clusters:
        context = {"title": "No sync was asked for", "reason": "There is no cluster in which you are an editor."}
        return overlay(request, "changes/failed.html", context, 403)
    for cluster in clusters:
        scope.sync(cluster)
    return done(request, f"Asked for a sync of {', '.join(str(cluster.name) for cluster in clusters)}.")
