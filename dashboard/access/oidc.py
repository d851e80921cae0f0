"""Logging in with OpenID Connect: the code flow with PKCE, by Authlib."""

import logging
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from requests import HTTPError, RequestException
from requests.adapters import HTTPAdapter

from collectors import deadlines
from dashboard.access import people

log = logging.getLogger(__name__)
READ_SECONDS = 10
_FAULTS = (AuthlibBaseError, JoseError, RequestException)


class LoginFailed(Exception):
    pass


class _DeadlineAdapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options)
        deadlines.enforce(self.poolmanager)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return deadlines.enforce(super().proxy_manager_for(proxy, **options))


def _session(*arguments: Any, **options: Any) -> OAuth2Session:
    session = OAuth2Session(*arguments, **options)
    for scheme in ("http://", "https://"):
        session.mount(scheme, _DeadlineAdapter())
    return session


def start(request: HttpRequest) -> HttpResponse:
    origin = settings.SITE.public_origin
    callback = origin + reverse("oidc-callback") if origin else request.build_absolute_uri(reverse("oidc-callback"))
    try:
        redirect: HttpResponse = _client().authorize_redirect(request, callback)
    except _FAULTS as error:
        log.warning("The identity provider can't be used: %s", _cause(error))
        raise LoginFailed("The identity provider does not answer. Try again, or have --oidc-issuer checked.") from None
    return redirect


def finish(request: HttpRequest) -> User:
    site, client = settings.SITE, _client()
    try:
        token = client.authorize_access_token(request)
        claims = dict(token.get("userinfo") or {})
        if not claims:
            raise _failed("The identity provider sent no ID token. Its client needs the scope openid.")
        # Many providers keep the ID token small.
        if missing := [name for name in (site.oidc_user_claim, site.oidc_groups_claim) if _claim(claims, name) is None]:
            claims = _userinfo(token, missing) | claims
    except _FAULTS as error:
        raise _failed("The identity provider did not confirm this login. Start again.", _cause(error)) from None
    if site.oidc_user_claim == "email" and str(claims.get("email_verified")).lower() == "false":
        raise _failed("The identity provider has not verified your e-mail address.")
    groups = _claim(claims, site.oidc_groups_claim)
    user = people.vouch_for(_claim(claims, site.oidc_user_claim), groups if isinstance(groups, list) else [groups])
    if user is None:
        raise _failed(
            f"The claim {site.oidc_user_claim} names no active user. Have --oidc-user-claim checked.",
            f"the claim {site.oidc_user_claim} names no active user. The provider sent the claims {sorted(claims)}",
        )
    return user


def _userinfo(token: object, missing: list[str]) -> dict[str, Any]:
    """Tolerates a refusal, which AD FS always sends. An outage fails the login, or the user would lose their groups."""
    if "userinfo_endpoint" not in _client().server_metadata:
        return {}
    try:
        return dict(_client().userinfo(token=token))
    except HTTPError as error:
        if error.response is None or error.response.status_code not in (400, 401, 403, 404, 405):
            raise
        log.warning("A login goes on with the ID token alone, which lacks %s: %s", " and ".join(missing), _cause(error))
        return {}


def _failed(message: str, cause: str = "") -> LoginFailed:
    log.warning("A login failed: %s", cause or message)
    return LoginFailed(message)


def _cause(error: Exception) -> str:
    """Returns the error quoted, since anyone can put an error's description into the callback's address."""
    response = getattr(error, "response", None)
    challenge = "" if response is None else response.headers.get("WWW-Authenticate", "")
    return repr(f"{type(error).__name__}: {error} {challenge}".strip()[:500])


def _claim(claims: object, name: str) -> object:
    """A name with dots may be a single claim, such as a URL, or a path, such as realm_access.roles."""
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
    client: Any = OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": scope, "code_challenge_method": "S256", "default_timeout": READ_SECONDS},
    )
    client.client_cls = _session
    return client
