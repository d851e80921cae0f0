"""Liveness and readiness. They answer before the checks of host and login, which a kubelet can't pass."""

from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse

from collectors.models import Cluster


class ProbeMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        path = request.path.removeprefix(settings.SITE.base_path).strip("/")
        if path not in ("healthz", "health", "readyz"):
            return self.get_response(request)
        # Pages serve the last data while a cluster is away, so only the database counts.
        if path == "readyz":
            try:
                Cluster.objects.exists()
            except (DatabaseError, InterfaceError):
                return HttpResponse("The database does not answer.\n", content_type="text/plain", status=503)
        return HttpResponse("ok\n", content_type="text/plain")
