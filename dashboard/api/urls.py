"""The routes under /api/v1/."""

from django.urls import include, path, re_path

from dashboard.api import clusters, evidence, files, index, objects, proposals, reverts, rows

_CLUSTER = "clusters/<str:cluster>/"
_NAMESPACE = f"{_CLUSTER}namespaces/<str:namespace>/"
_WORKLOAD = f"{_NAMESPACE}workloads/<str:kind>/<str:name>/"

app_name = "api"
urlpatterns = [
    path("", index.Index.as_view(), name="index"),
    path("schema/", index.Schema.as_view(), name="schema"),
    path("docs/", index.viewer, name="docs"),
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
    path(_CLUSTER, clusters.OneCluster.as_view(), name="cluster"),
    path(f"{_CLUSTER}sync/", clusters.Sync.as_view(), name="cluster-sync"),
    path(f"{_CLUSTER}recommenders/", clusters.Recommenders.as_view(), name="recommenders"),
    path(f"{_CLUSTER}namespaces/", objects.Namespaces.as_view(), name="namespaces"),
    path(_NAMESPACE, objects.OneNamespace.as_view(), name="namespace"),
    path(f"{_NAMESPACE}patches/", files.Patches.as_view(), name="namespace-patches"),
    path(f"{_NAMESPACE}proposals/", proposals.Propose.as_view(), name="namespace-proposals"),
    path(f"{_NAMESPACE}report/", files.Report.as_view(), name="namespace-report"),
    path(f"{_NAMESPACE}revert/", reverts.NamespaceRevert.as_view(), name="namespace-revert"),
    path(f"{_NAMESPACE}workloads/", objects.Workloads.as_view(), name="workloads"),
    path(_WORKLOAD, objects.OneWorkload.as_view(), name="workload"),
    path(f"{_WORKLOAD}history/", evidence.History.as_view(), name="workload-history"),
    path(f"{_WORKLOAD}usage/", evidence.Usage.as_view(), name="workload-usage"),
    path(f"{_WORKLOAD}patch/", files.Patch.as_view(), name="workload-patch"),
    path(f"{_WORKLOAD}values/", files.Values.as_view(), name="workload-values"),
    path("recommendations/", rows.Recommendations.as_view(), name="recommendations"),
    path("resizes/<int:id>/revert/", reverts.Revert.as_view(), name="resize-revert"),
    path("proposals/", proposals.Proposals.as_view(), name="proposals"),
    path("proposals/<int:id>/", proposals.OneProposal.as_view(), name="proposal"),
    path("activity/", rows.ActivityLog.as_view(), name="activity"),
    path("", include("dashboard.ledger.api")),
    re_path("", index.unknown),
]
