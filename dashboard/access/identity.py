"""Learning who is asking from a token or from the proxy's headers, neither of which needs a session."""

import ipaddress
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.http import HttpRequest, HttpResponse, JsonResponse

from dashboard.access import people, tokens


class IdentityMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        mode = settings.SITE.auth
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        # Only the API takes tokens, so that a token can't create another. A proxy may pass on its own bearer token.
        if mode != "none" and is_api(request) and scheme.lower() == "bearer" and secret.strip().startswith("jr_"):
            token = tokens.find(secret.strip())
            if token is None:
                return unauthorised("The token is unknown, expired or revoked, or its owner must log in again.")
            vars(request).update(user=token.user, api_token=token, vouched=True)
        elif mode == "proxy":
            user = _named_by_proxy(request)
            vars(request).update(user=user or AnonymousUser(), vouched=user is not None)
        return self.get_response(request)


def is_api(request: HttpRequest) -> bool:
    return request.path.startswith(f"{settings.SITE.base_path}api/")


def unauthorised(reason: str) -> HttpResponse:
    return JsonResponse({"detail": reason}, status=401, headers={"WWW-Authenticate": 'Bearer realm="justright"'})


def _named_by_proxy(request: HttpRequest) -> User | None:
    site = settings.SITE
    try:
        peer = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    peer = getattr(peer, "ipv4_mapped", None) or peer
    if not any(peer in network for network in site.trusted_proxies):
        return None
    # WSGI hands over a header's bytes as Latin-1.
    name, groups = (
        request.headers.get(header, "").encode("latin-1", "replace").decode(errors="replace")
        for header in (site.proxy_user_header, site.proxy_groups_header)
    )
    return people.vouch_for(name, groups.split(","))
