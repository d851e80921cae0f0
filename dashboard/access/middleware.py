"""Middleware that refuses cross-site requests, and requires a login."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect, JsonResponse
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from dashboard.access.identity import is_api, unauthorised
from dashboard.config.types import is_loopback


class SameSiteMiddleware:
    """Without a login, this is all that keeps a page in the user's browser from using their cluster credentials."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        try:
            host = request.get_host()
        except DisallowedHost:
            return _refuse("Justright does not answer to this host name. Add it to --allowed-hosts.", 400)
        if settings.SITE.local_only and not is_loopback(request.META.get("REMOTE_ADDR", "")):
            return _refuse("Without a login, only this machine may connect. Choose a way to log in with --auth.", 403)
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        foreign = site not in ("same-origin", "none") if site else origin is not None and _host_of(origin) != host
        follows_link = request.method == "GET" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if foreign and not follows_link:
            return _refuse("Requests from other sites are refused.", 403)
        return self.get_response(request)


class LoginMiddleware(LoginRequiredMiddleware):
    """Every page needs a login, unless --auth is none. The API's views opt out, and check it themselves."""

    def process_view(self, request: HttpRequest, *args: Any) -> HttpResponseBase | None:
        return None if settings.SITE.auth == "none" else super().process_view(request, *args)

    def handle_no_permission(self, request: HttpRequest, view_func: object) -> Any:
        if is_api(request) and "text/html" not in request.headers.get("Accept", ""):
            return unauthorised("Log in, or send a token as `Authorization: Bearer`.")
        is_read = request.method in ("GET", "HEAD")
        if not is_read:
            messages.warning(request, "Your login had expired, so your last change was not made. Make it again.")
        if "HX-Request" in request.headers:
            # Redirect the whole page, or htmx would swap the login form into a table. The login page waits for a
            # click, because the provider would otherwise undo a logout in another tab.
            query = {"next": _local(request.headers.get("HX-Current-URL", "")), "ask": "1"}
            return HttpResponseClientRedirect(reverse("login", query=query))
        # A form's action URL can't be opened with GET, so the login returns to the page that held the form.
        page = request.POST.get("back") or request.headers.get("Referer", "")
        next_url = request.get_full_path() if is_read else _local(page)
        return HttpResponseRedirect(reverse("login", query={"next": next_url}))


def _local(address: str) -> str:
    """Returns the path and query of a URL. The login view validates them before it redirects."""
    try:
        page = urlsplit(address)
    except ValueError:
        return reverse("overview")
    return page._replace(scheme="", netloc="").geturl() or reverse("overview")


def _host_of(origin: str) -> str | None:
    try:
        return urlsplit(origin).netloc
    except ValueError:
        return None


def _refuse(reason: str, status: int) -> HttpResponse:
    return JsonResponse({"detail": reason}, status=status)
