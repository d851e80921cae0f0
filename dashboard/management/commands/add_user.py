"""Users for --auth password. Their roles come from the grants."""

import getpass
import os
from typing import Any

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser


class Command(BaseCommand):
    help = "Adds a user, with the password from JUSTRIGHT_PASSWORD or a prompt; or sets the groups of one who exists."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--group", action="append", default=[], help="Repeatable.")

    def handle(self, *args: Any, name: str, group: list[str], **options: Any) -> None:
        user = User.objects.filter(username=name).first()
        if user is None:
            user, password = User(username=name), os.environ.get("JUSTRIGHT_PASSWORD") or getpass.getpass()
            try:
                validate_password(password, user)
                user.set_password(password)
                user.full_clean()
            except ValidationError as error:
                raise CommandError(" ".join(error.messages)) from None
            user.save()
        user.groups.set([Group.objects.get_or_create(name=one)[0] for one in group])
        self.stdout.write(f"{name} can log in, and is in {', '.join(group) or 'no group'}.")
