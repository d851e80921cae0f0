"""The addresses that Goldilocks has, with and without a last slash. /health is in dashboard/probes.py."""

from django.urls import re_path
from django.views.generic import RedirectView

from dashboard.api.index import unknown
from dashboard.goldilocks import views

_NAMESPACE = r"(?P<namespace>[a-zA-Z0-9-]{1,63})"

urlpatterns = [
    re_path(r"^(?:namespaces|dashboard)/?$", RedirectView.as_view(pattern_name="overview")),
    re_path(rf"^dashboard/{_NAMESPACE}/?$", views.namespace_page),
    re_path(r"^api/v1$", RedirectView.as_view(pattern_name="api:index")),
    re_path(rf"^api/{_NAMESPACE}/?$", views.NamespaceSummary.as_view()),
    re_path(r"^api/", unknown),
]
