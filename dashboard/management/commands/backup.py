"""Copies the SQLite database while Justright runs. A plain copy of the file would miss what is still in its log."""

import os
import shutil
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection

from collectors.scratch import scratch_folder


class Command(BaseCommand):
    help = "Writes a consistent copy of the SQLite database. Justright may be running."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="A file that does not exist yet, or - for standard output.")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(
                'This copies SQLite. For PostgreSQL: pg_dump --format=custom --file=FILE "$DATABASE_URL"'
            )
        database = Path(connection.settings_dict["NAME"])
        if not database.is_file() or not database.stat().st_size:
            raise CommandError(f"There is no database at {database}. Name its folder in JUSTRIGHT_DATA_DIR.")
        try:
            if file == "-":
                _to_output()
            else:
                _to_file(Path(file).expanduser())
                self.stdout.write(f"Copied {database} to {file}.")
        except DatabaseError as error:
            raise CommandError(f"{database} could not be copied: {error}.") from None
        except OSError as error:
            raise CommandError(f"{file} can't be written: {error.strerror}.") from None


def _to_output() -> None:
    if sys.stdout.isatty():
        raise CommandError("A terminal would garble the copy. Redirect the output, and give kubectl exec no -t.")
    with scratch_folder() as folder, _copy_into(folder).open("rb") as copy:
        shutil.copyfileobj(copy, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _to_file(target: Path) -> None:
    """The file gets its name only once it is whole."""
    if os.path.lexists(target):
        raise CommandError(f"{target} exists, and is left as it is. Name a new file.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".justright-") as folder:
        _copy_into(folder).rename(target)


def _copy_into(folder: str | Path) -> Path:
    copy = Path(folder, "copy").resolve()
    # It holds password hashes and sessions.
    copy.touch(mode=0o600)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(copy)])
    return copy
