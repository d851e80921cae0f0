"""Personal API tokens. A token is random enough that one fast hash protects it."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.access import people
from dashboard.models import ApiToken

MAX_TOKENS = 50
MAX_DAYS = 365


def issue(user: User, name: str, days: int, *, can_write: bool = False) -> str:
    """Creates a token and returns its secret. Only the secret's hash is stored."""
    secret = f"jr_{secrets.token_urlsafe(32)}"
    user.tokens.create(name=name, digest=_digest(secret), can_write=can_write, expires=timezone.now() + timedelta(days))
    return secret


def find(secret: str) -> ApiToken | None:
    now = timezone.now()
    token = ApiToken.objects.select_related("user__identity").filter(digest=_digest(secret), expires__gt=now).first()
    if token is None or not people.is_current(token.user):
        return None
    if token.last_used is None or now - token.last_used > timedelta(minutes=10):
        ApiToken.objects.filter(pk=token.pk).update(last_used=now)
    return token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
