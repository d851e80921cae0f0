"""Django's command, which here takes an e-mail address in any letter case."""

from typing import Any

from django.contrib.auth.management.commands import changepassword

from dashboard.access import people


class Command(changepassword.Command):
    def handle(self, *args: Any, username: str | None = None, **options: Any) -> str:
        return str(super().handle(*args, username=username and people.stored_name(username), **options))
