"""Users for --auth password. Their roles come from the grants."""

import getpass
import os
import sys
from typing import Any

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from dashboard.access import people


class Command(BaseCommand):
    help = (
        "Adds a user, with the password from JUSTRIGHT_PASSWORD or a prompt. "
        "For an existing user, it changes only what is given: that password, the groups, or both."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        groups = parser.add_mutually_exclusive_group()
        groups.add_argument("--group", action="append", help="Repeatable. These replace the user's groups.")
        groups.add_argument("--no-groups", dest="group", action="store_const", const=[], help="Leave every group.")

    def handle(self, *args: Any, name: str, group: list[str] | None, **options: Any) -> None:
        name = people.stored_name(name)
        user = User.objects.filter(username=name).first() or User(username=name)
        is_new = user.pk is None
        if is_new and (similar := people.similar_name(name)):
            raise CommandError(f"The user {similar} exists, and {name} differs only in letter case.")
        # A file or a Secret often ends in a newline, which nobody can type into the login form.
        password = os.environ.get("JUSTRIGHT_PASSWORD", "").rstrip("\r\n") or None
        if password is None and (is_new or not user.has_usable_password()):
            password = _ask()
        if password is None and group is None:
            raise CommandError(
                f"The user {name} exists, and is left as it is. Give --group to set the groups, "
                f"or change the password with: justright manage changepassword {name}"
            )
        # Setting the same password again would end the user's sessions.
        changes_password = password is not None and (is_new or not user.check_password(password))
        before = set() if is_new else _groups(user)
        with transaction.atomic():
            if changes_password:
                _set_password(user, str(password))
            if group is not None:
                names = {part.strip() for entry in group for part in entry.split(",")} - {""}
                user.groups.set([Group.objects.get_or_create(name=entry)[0] for entry in names])
        after = _groups(user)
        done = "is added" if is_new else "has a new password" if changes_password else "keeps their password"
        left = f" They are no longer in {', '.join(sorted(before - after))}." if before - after else ""
        self.stdout.write(f"{name} {done}, and is in {', '.join(sorted(after)) or 'no group'}.{left}")


def _ask() -> str:
    try:
        password = getpass.getpass()
        if sys.stdin.isatty() and password != getpass.getpass("Password (again): "):
            raise CommandError("The passwords differ, so nothing was changed.")
    except EOFError:
        raise CommandError("No password was given. Type it in a terminal, or set JUSTRIGHT_PASSWORD.") from None
    return password


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
        user.set_password(password)
        user.full_clean()
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    user.save()


def _groups(user: User) -> set[str]:
    return set(user.groups.values_list("name", flat=True))
