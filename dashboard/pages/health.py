"""Each cluster's state, problems and recommenders, and the button that syncs them now."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_POST, require_safe

from collectors.jobs import queue
from dashboard.access.scope import scope_of
from dashboard.pages.frame.answers import done
from dashboard.pages.frame.pulse import live


@require_safe
@live
def health(request: HttpRequest) -> HttpResponse:
    scope = scope_of(request)
    clusters = [(cluster, scope.problems(cluster), cluster.survey.recommenders) for cluster in scope.clusters()]
    return TemplateResponse(request, "health.html", {"clusters": clusters, "options": settings.JUSTRIGHT})


@require_POST
def sync(request: HttpRequest) -> HttpResponse:
    scope, name = scope_of(request), request.POST.get("cluster")
    names = [str(cluster.name) for cluster in scope.clusters() if name in (None, cluster.name)]
    for cluster in names:
        queue.request(cluster, "cluster", urgent=True)
    return done(request, f"Asked for a sync of {', '.join(names)}." if names else "There is no cluster to sync yet.")
