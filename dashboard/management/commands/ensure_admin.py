"""Makes the first login. Unlike createsuperuser, it may run at every start."""

import os
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError

from dashboard.access import people


class Command(BaseCommand):
    help = "Creates DJANGO_SUPERUSER_USERNAME (by default admin) with DJANGO_SUPERUSER_PASSWORD, unless it exists."

    def handle(self, *args: Any, **options: Any) -> None:
        name = people.stored_name(os.environ.get("DJANGO_SUPERUSER_USERNAME") or "admin")
        # A Secret that was made from a file often ends in a newline, which nobody can type into the login form.
        password = os.environ.get("DJANGO_SUPERUSER_PASSWORD", "").rstrip("\r\n")
        if User.objects.filter(username=name).exists():
            self.stdout.write(f"The user {name} exists, and is left as it is.")
        elif password:
            User.objects.create_superuser(name, password=password)
            self.stdout.write(f"Created the user {name}.")
        else:
            raise CommandError(f"Set DJANGO_SUPERUSER_PASSWORD to the password for {name}.")
