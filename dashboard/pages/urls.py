"""The pages' routes. Those of a namespace and a workload are spelled as in the API."""

from django.urls import include, path

from dashboard.pages import activity, health
from dashboard.pages.advice import containers, export, workload
from dashboard.pages.changes import policy, settings, switches
from dashboard.pages.overview.views import overview

_NAMESPACE = "clusters/<cluster>/namespaces/<namespace>/"
_WORKLOAD = f"{_NAMESPACE}workloads/<kind>/<name>/"

urlpatterns = [
    path("", overview, name="overview"),
    path("containers/", containers.everywhere, name="containers"),
    path("activity/", activity.everywhere, name="activity"),
    path("clusters/", health.health, name="health"),
    path("sync/", health.sync, name="sync"),
    path("toggle/", switches.toggle, name="toggle"),
    path(_NAMESPACE, containers.in_namespace, name="namespace"),
    path(f"{_NAMESPACE}activity/", activity.in_namespace, name="namespace-activity"),
    path(f"{_NAMESPACE}export/", export.download, name="namespace-export"),
    path(f"{_NAMESPACE}recommender/", switches.recommender, name="namespace-recommender"),
    path(f"{_NAMESPACE}settings/", settings.settings, name="namespace-settings"),
    path(f"{_NAMESPACE}policy/", policy.policy, name="namespace-policy"),
    path(_WORKLOAD, workload.workload, name="workload"),
    path(f"{_WORKLOAD}resources/", workload.resources, name="workload-resources"),
    path(f"{_WORKLOAD}recommender/", switches.recommender, name="workload-recommender"),
    path(f"{_WORKLOAD}allow-burstable/", switches.allow_burstable, name="workload-allow-burstable"),
    path(f"{_WORKLOAD}settings/", settings.settings, name="workload-settings"),
    path(f"{_WORKLOAD}policy/", policy.policy, name="workload-policy"),
    path("", include("dashboard.evidence.urls")),
    path("", include("dashboard.ledger.urls")),
    path("", include("dashboard.pages.proposals.urls")),
]
