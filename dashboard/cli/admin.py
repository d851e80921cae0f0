"""The commands that concern the installation itself."""

from importlib import metadata

import click
from django.core.management import execute_from_command_line


@click.command()
def version() -> None:
    """Print the version."""
    click.echo(f"justright {metadata.version('justright')}")


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands. Flags come from the environment."""
    execute_from_command_line(["justright manage", *arguments])


COMMANDS = [version, manage]
