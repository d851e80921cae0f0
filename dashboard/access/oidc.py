"""Logging in with OpenID Connect: the code flow with PKCE, by Authlib."""

import logging
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from requests import RequestException

from dashboard.access import people

log = logging.getLogger(__name__)
_FAULTS = (AuthlibBaseError, JoseError, RequestException)


class LoginFailed(Exception):
    pass


def start(request: HttpRequest) -> HttpResponse:
    origin = settings.SITE.public_origin
    callback = origin + reverse("oidc-callback") if origin else request.build_absolute_uri(reverse("oidc-callback"))
    try:
        redirect: HttpResponse = _client().authorize_redirect(request, callback)
    except _FAULTS as error:
        log.warning("The identity provider can't be used: %s", error)
        raise LoginFailed("The identity provider does not answer. Try again, or have --oidc-issuer checked.") from None
    return redirect


def finish(request: HttpRequest) -> User:
    site, client = settings.SITE, _client()
    try:
        token = client.authorize_access_token(request)
        claims = dict(token.get("userinfo") or {})
        # Many providers keep the ID token small.
        if (
            claims
            and {site.oidc_user_claim, site.oidc_groups_claim} - claims.keys()
            and "userinfo_endpoint" in client.server_metadata
        ):
            claims = dict(client.userinfo(token=token)) | claims
    except _FAULTS as error:
        log.warning("A login failed: %r", getattr(error, "error", None) or type(error).__name__)
        raise LoginFailed("The identity provider did not confirm this login. Start again.") from None
    if site.oidc_user_claim == "email" and str(claims.get("email_verified")).lower() == "false":
        raise LoginFailed("The identity provider has not verified your e-mail address.")
    groups = _claim(claims, site.oidc_groups_claim)
    user = people.vouch_for(_claim(claims, site.oidc_user_claim), groups if isinstance(groups, list) else [groups])
    if user is None:
        raise LoginFailed(f"The claim {site.oidc_user_claim} names no active user. Have --oidc-user-claim checked.")
    return user


def _claim(claims: object, name: str) -> object:
    """A name with dots may be one claim's, such as a URL, or a path, such as realm_access.roles."""
    if not isinstance(claims, dict):
        return None
    first, _, rest = name.partition(".")
    return claims[name] if name in claims else _claim(claims.get(first), rest)


def _client() -> Any:
    site = settings.SITE
    return _registered(site.oidc_issuer, site.oidc_client_id, site.oidc_client_secret, site.oidc_scopes)


@cache
def _registered(issuer: str, client_id: str, secret: str | None, scopes: tuple[str, ...]) -> Any:
    scope = " ".join(dict.fromkeys(["openid", *(scopes or ("email", "profile"))]))
    return OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": scope, "code_challenge_method": "S256", "default_timeout": 10},
    )
