"""Users, and the groups that they are in."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.utils import timezone

from dashboard.config.grants import account_name
from dashboard.models import Identity

# A token is used without the provider being asked, so the identity that the provider confirmed has to expire.
VOUCHED_FOR = timedelta(days=30)
MAX_GROUPS = 1000


def vouch_for(name: object, groups: Iterable[object]) -> User | None:
    """Returns the user that a provider or proxy named, and stores their groups. None if invalid or inactive."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.strip()) <= 150:
        return None
    users = User.objects.select_related("identity")
    user, _ = users.get_or_create(username=account_name(name.strip()), defaults={"password": make_password(None)})
    listed = sorted({group.strip() for group in groups if isinstance(group, str) and group.isprintable()} - {""})
    identity, now = getattr(user, "identity", None), timezone.now()
    if identity is None or identity.groups != listed[:MAX_GROUPS] or now - identity.seen > timedelta(hours=1):
        user.identity, _ = Identity.objects.update_or_create(
            user=user, defaults={"groups": listed[:MAX_GROUPS], "seen": now}
        )
    return user if user.is_active else None


def spellings(name: str) -> list[str]:
    """The stored names that mean this person. A local user's e-mail address is stored as it was first typed."""
    wanted = account_name(name.strip())
    alike = User.objects.filter(username__iexact=wanted).order_by("pk").values_list("username", flat=True)
    return [stored for stored in alike if account_name(stored) == wanted]


def stored_name(name: str) -> str:
    """Returns the matching user's stored name, or the given name if there is no such user."""
    matches = spellings(name)
    return name.strip() if name.strip() in matches or not matches else matches[0]


def similar_name(name: str) -> str | None:
    return User.objects.filter(username__iexact=name.strip()).values_list("username", flat=True).first()


def is_current(user: User) -> bool:
    if settings.SITE.auth == "password":
        return user.is_active and user.has_usable_password()
    identity = getattr(user, "identity", None)
    return user.is_active and identity is not None and timezone.now() - identity.seen < VOUCHED_FOR


def groups_of(user: User) -> set[str]:
    if settings.SITE.auth == "password":
        return set(user.groups.values_list("name", flat=True))
    identity = getattr(user, "identity", None)
    return set(identity.groups) if identity else set()


def local_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "local"
