"""The routes of the Health page."""

from django.urls import path

from dashboard.clusters import views

urlpatterns = [
    path("clusters/", views.health, name="health"),
    path("sync/", views.sync, name="sync"),
]
