"""The routes of the advice's API."""

from django.urls import path

from dashboard.advice.api import evidence, files, objects, rows
from dashboard.paths import CLUSTER, NAMESPACE, WORKLOAD

urlpatterns = [
    path(f"{CLUSTER}namespaces/", objects.Namespaces.as_view(), name="namespaces"),
    path(NAMESPACE, objects.OneNamespace.as_view(), name="namespace"),
    path(f"{NAMESPACE}patches/", files.Patches.as_view(), name="namespace-patches"),
    path(f"{NAMESPACE}report/", files.ReportRoute.as_view(), name="namespace-report"),
    path(f"{NAMESPACE}workloads/", objects.Workloads.as_view(), name="workloads"),
    path(WORKLOAD, objects.OneWorkload.as_view(), name="workload"),
    path(f"{WORKLOAD}history/", evidence.HistoryRoute.as_view(), name="workload-history"),
    path(f"{WORKLOAD}usage/", evidence.UsageRoute.as_view(), name="workload-usage"),
    path(f"{WORKLOAD}patch/", files.PatchRoute.as_view(), name="workload-patch"),
    path(f"{WORKLOAD}values/", files.Values.as_view(), name="workload-values"),
    path("recommendations/", rows.Recommendations.as_view(), name="recommendations"),
]
