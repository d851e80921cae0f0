"""For someone who has left. The activity log keeps their name."""

from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser


class Command(BaseCommand):
    help = "Removes a user, which ends their sessions and revokes their tokens at once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        removed, _ = User.objects.filter(username=name).delete()
        if not removed:
            raise CommandError(f"There is no user {name}.")
        self.stdout.write(f"Removed {name}, with their sessions and tokens.")
