"""The routes under /api/v1/."""

from django.urls import include, path, re_path

from dashboard.api import index, proposals, reverts
from dashboard.paths import NAMESPACE

app_name = "api"
urlpatterns = [
    path("", index.Index.as_view(), name="index"),
    path("schema/", index.Schema.as_view(), name="schema"),
    path("docs/", index.viewer, name="docs"),
    path("", include("dashboard.clusters.api")),
    path("", include("dashboard.advice.api.urls")),
    path("", include("dashboard.settings.api")),
    path(f"{NAMESPACE}proposals/", proposals.Propose.as_view(), name="namespace-proposals"),
    path(f"{NAMESPACE}revert/", reverts.NamespaceRevert.as_view(), name="namespace-revert"),
    path("resizes/<int:id>/revert/", reverts.Revert.as_view(), name="resize-revert"),
    path("proposals/", proposals.Proposals.as_view(), name="proposals"),
    path("proposals/<int:id>/", proposals.OneProposal.as_view(), name="proposal"),
    path("", include("dashboard.ledger.api")),
    re_path("", index.unknown),
]
