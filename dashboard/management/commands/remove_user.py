"""Removes a user who has left. The activity log keeps their name."""

from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connection

from dashboard.access import people


class Command(BaseCommand):
    help = "Removes a user, which ends their sessions and revokes their tokens at once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        names = people.spellings(name)
        if not names:
            similar = people.similar_name(name)
            advice = f"Did you mean {similar}?" if similar else "Check the name, and --data-dir or DATABASE_URL."
            raise CommandError(f"There is no user {name} in {connection.settings_dict['NAME']}. {advice}")
        User.objects.filter(username__in=names).delete()
        self.stdout.write(f"Removed {' and '.join(names)}, with their sessions and tokens.")
