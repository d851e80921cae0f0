"""How the REST API learns who is asking. Django's settings name these classes, so this must not import its views."""

from typing import Any

from django.conf import settings
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from dashboard.access import people


class Vouched(authentication.BaseAuthentication):
    """Accepts a user whom IdentityMiddleware has identified by a token or the proxy. Neither needs a CSRF token."""

    def authenticate(self, request: Request) -> tuple[Any, None] | None:
        return (request._request.user, None) if getattr(request._request, "vouched", False) else None

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer realm="justright"'


class Password(authentication.BasicAuthentication):
    def authenticate(self, request: Request) -> Any:
        return super().authenticate(request) if settings.SITE.auth == "password" else None

    def authenticate_credentials(self, userid: str, password: str, request: Request | None = None) -> Any:
        if "\0" in userid + password:
            raise exceptions.AuthenticationFailed
        try:
            return super().authenticate_credentials(people.stored_name(userid), password, request)
        except exceptions.AuthenticationFailed:
            if getattr(request, "axes_locked_out", False):
                raise exceptions.Throttled(settings.AXES_COOLOFF_TIME.total_seconds()) from None
            raise


class LoggedIn(permissions.BasePermission):
    def has_permission(self, request: Request, view: object) -> bool:
        return settings.SITE.auth == "none" or request.user.is_authenticated
