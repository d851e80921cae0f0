"""The routes of the advice's pages."""

from django.urls import path

from dashboard.advice.evidence.views import what_if
from dashboard.advice.views import containers, export, overview, workload
from dashboard.paths import NAMESPACE, WORKLOAD

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("containers/", containers.everywhere, name="containers"),
    path(NAMESPACE, containers.in_namespace, name="namespace"),
    path(f"{NAMESPACE}export/", export.download, name="namespace-export"),
    path(WORKLOAD, workload.workload, name="workload"),
    path(f"{WORKLOAD}resources/", workload.resources, name="workload-resources"),
    path(f"{WORKLOAD}what-if/", what_if, name="what-if"),
]
