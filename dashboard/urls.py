"""All routes, under --base-path."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

_prefix = settings.SITE.base_path.removeprefix("/")

urlpatterns: list[URLPattern | URLResolver] = [
    path(f"{_prefix}api/v1/", include("dashboard.api.urls")),
    path(_prefix, include("dashboard.access.urls")),
    path(_prefix, include("dashboard.metrics.urls")),
    path(_prefix, include("dashboard.advice.urls")),
    path(_prefix, include("dashboard.settings.urls")),
    path(_prefix, include("dashboard.clusters.urls")),
    path(_prefix, include("dashboard.ledger.urls")),
    path(_prefix, include("dashboard.gitops.urls")),
    path(_prefix, include("dashboard.goldilocks.urls")),
]
if _prefix:
    # The session's cookie is not sent to this path, so it must not ask for a login.
    urlpatterns.append(path("", login_not_required(RedirectView.as_view(url=settings.SITE.base_path))))
