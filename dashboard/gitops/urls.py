"""The routes of the proposals' pages."""

from django.urls import path

from dashboard.gitops import views
from dashboard.paths import NAMESPACE

urlpatterns = [
    path("proposals/", views.proposals, name="proposals"),
    path("proposals/<int:id>/", views.proposal, name="proposal"),
    path("proposals/<int:id>/diff/", views.diff, name="proposal-diff"),
    path("proposals/<int:id>/open/", views.open_pull_request, name="proposal-open"),
    path("proposals/<int:id>/again/", views.again, name="proposal-again"),
    path(f"{NAMESPACE}propose/", views.propose, name="namespace-propose"),
    path(f"{NAMESPACE}revert/propose/", views.revert_all, name="namespace-propose-revert"),
    path("savings/resizes/<int:id>/revert/propose/", views.revert, name="resize-propose-revert"),
]
