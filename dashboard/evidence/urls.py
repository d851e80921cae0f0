"""The evidence's own route, beside those of the workload's page."""

from django.urls import path

from dashboard.evidence import views

_WORKLOAD = "clusters/<cluster>/namespaces/<namespace>/workloads/<kind>/<name>/"

urlpatterns = [path(f"{_WORKLOAD}what-if/", views.what_if, name="what-if")]
