"""The routes under /api/v1/."""

from django.urls import include, path, re_path

from dashboard.api import index

app_name = "api"
urlpatterns = [
    path("", index.Index.as_view(), name="index"),
    path("schema/", index.Schema.as_view(), name="schema"),
    path("docs/", index.viewer, name="docs"),
    path("", include("dashboard.clusters.api")),
    path("", include("dashboard.advice.api.urls")),
    path("", include("dashboard.settings.api")),
    path("", include("dashboard.ledger.api")),
    path("", include("dashboard.gitops.api")),
    re_path("", index.unknown),
]
