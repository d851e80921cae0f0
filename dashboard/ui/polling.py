"""Keeping an open page up to date.

A page asks for its own address again and again, with the token of what it shows. The token comes from a few small
queries, so while nothing changes the answer is 204, and the view never runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial, wraps
from typing import Any

from django.conf import settings
from django.db.models import Count, Max, Sum
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers, patch_vary_headers

from collectors.jobs import queue
from collectors.models import Cluster, Namespace
from dashboard.access.scope import scope_of
from dashboard.ui.answers import render_now
from dashboard.ui.notices import Notice, notices
from dashboard.ui.wording import ago
from sizing.values import digest

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class PageStatus:
    """How things stand with the clusters that a page is about."""

    clusters: list[Cluster]
    several: bool
    notices: list[Notice]
    problems: int
    busy: bool
    last_sync: datetime | None
    token: str
    may_sync: bool
    sees_all: bool

    @property
    def stale(self) -> bool:
        return any(cluster.stale or cluster.status == Cluster.Status.UNREACHABLE for cluster in self.clusters)

    @property
    def no_role(self) -> bool:
        """Whether an empty table is down to the person's roles, so that waiting for a sync won't fill it."""
        return not self.sees_all and all(cluster.last_sync for cluster in self.clusters)

    @property
    def sample(self) -> bool:
        return any(source.sample for source in settings.JUSTRIGHT.sources)


def namespace_of(request: HttpRequest, cluster: str, namespace: str) -> Namespace:
    """As the page's token has it. A request that changes the namespace reads it anew from the scope."""
    if "_namespace" not in vars(request):
        vars(request)["_namespace"] = scope_of(request).namespace(cluster, namespace)
    found: Namespace = vars(request)["_namespace"]
    return found


def page_status_of(
    request: HttpRequest, cluster: str | None, namespace: str | None, shows_activity: bool
) -> PageStatus:
    scope = scope_of(request)
    everyone = list(scope.clusters_by_key().values())
    clusters = [found for found in everyone if cluster in (None, found.name)]
    if cluster and namespace:
        row = namespace_of(request, cluster, namespace)
        revisions = [row.pk, row.revision]
    else:
        revisions = list(scope.namespaces().aggregate(Sum("revision"), Count("pk"), Max("pk")).values())
    starting = (not clusters and scope.sees_all) or any(found.status == Cluster.Status.SYNCING for found in clusters)
    busy = starting or queue.is_busy([str(found.name) for found in clusters])
    last_sync = min((found.last_sync for found in clusters if found.last_sync), default=None)
    said, problems = notices(scope, clusters), [scope.problems(found) for found in everyone]
    latest = shows_activity and scope.activity().order_by("-pk").values_list("pk", "outcome").first()
    surveys = [(found.info_json, found.last_deep_sync) for found in clusters]
    token = digest((revisions, latest, busy, last_sync and ago(last_sync), said, problems, surveys), 8)
    return PageStatus(
        clusters,
        len(everyone) > 1,
        said,
        sum(map(len, problems)),
        busy,
        last_sync,
        token,
        any(map(scope.may_sync, clusters)),
        scope.sees_all,
    )


def live(view: View, *, shows_activity: bool = False) -> View:
    """For a view that answers with a TemplateResponse. Its template gets `page_status`."""

    @wraps(view)
    def answer(request: HttpRequest, **route: Any) -> HttpResponse:
        page_status = page_status_of(request, route.get("cluster"), route.get("namespace"), shows_activity)
        unchanged = request.method == "GET" and request.headers.get("Justright-Seen") == page_status.token
        response = HttpResponse(status=204) if unchanged else view(request, **route)
        if isinstance(response, TemplateResponse):
            common = {"show_cost": settings.SITE.enable_cost, "currency": settings.JUSTRIGHT.prices.currency}
            render_now(request, response, {"page_status": page_status, **common})
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        add_never_cache_headers(response)
        return response

    return answer


live_with_activity = partial(live, shows_activity=True)
