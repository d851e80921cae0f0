"""The routes of the ledger's pages."""

from django.urls import path

from dashboard.ledger import remedy_views, resize_views, savings_views

urlpatterns = [
    path("savings/", savings_views.savings, name="savings"),
    path("savings/resizes/", resize_views.resizes, name="resizes"),
    path("savings/resizes/<int:id>/revert/", remedy_views.revert, name="resize-revert"),
    path("savings/resizes/<int:id>/dismiss/", remedy_views.dismiss, name="resize-dismiss"),
    path("clusters/<cluster>/namespaces/<namespace>/revert/", remedy_views.revert_namespace, name="namespace-revert"),
]
