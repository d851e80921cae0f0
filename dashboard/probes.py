"""Liveness, readiness and scrapes. They reach a pod's IP over plain HTTP, so they skip the host and TLS checks."""

from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from collectors.models import Cluster
from dashboard.config.types import is_loopback
from dashboard.metrics.views import metrics


class ProbeMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        path = request.path.removeprefix(settings.SITE.base_path).strip("/")
        if path == "metrics" and (settings.SITE.metrics_token or not is_loopback(settings.SITE.host)):
            return metrics(request)
        if path not in ("healthz", "health", "readyz"):
            return self.get_response(request)
        # Pages serve the last data while a cluster is unreachable, so only the database counts.
        if path == "readyz":
            try:
                Cluster.objects.exists()
            except (DatabaseError, InterfaceError):
                return HttpResponse("The database does not answer.\n", content_type="text/plain", status=503)
        return HttpResponse("ok\n", content_type="text/plain")
