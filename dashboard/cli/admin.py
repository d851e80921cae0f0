"""The commands that concern the installation itself."""

import os
from importlib import metadata

import click
from django.core.management import execute_from_command_line

from dashboard.cli.startup import start
from dashboard.config import choice

# These may run first on a new database, so they migrate it. Other commands must see the database unchanged.
_USER_COMMANDS = ("createsuperuser", "changepassword", "add_user", "remove_user", "ensure_admin")


@click.command()
def version() -> None:
    """Print the version."""
    click.echo(f"justright {metadata.version('justright')}")


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("--data-dir", metavar="DIR")
def manage(arguments: tuple[str, ...], data_dir: str | None) -> None:
    """Run one of Django's commands. Flags other than --data-dir come from the environment."""
    if data_dir:
        os.environ["JUSTRIGHT_DATA_DIR"] = data_dir
    if arguments and arguments[0] in _USER_COMMANDS:
        start(choice.current())
    execute_from_command_line(["justright manage", *arguments])


COMMANDS = [version, manage]
