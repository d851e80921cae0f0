"""The `justright` command. Its modules import Django's models only inside commands, once the flags are known."""

import sys
from collections.abc import Sequence

import click
from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError

from collectors.errors import ActionError
from collectors.kube.gateway import ClusterError
from dashboard.cli import admin, backtest, doctor, edit, roles, savings, scan, summary, syncing
from dashboard.config.flags import FLAGS

justright = click.Group(
    "justright",
    commands=[
        *scan.COMMANDS,
        *edit.COMMANDS,
        *roles.COMMANDS,
        *syncing.COMMANDS,
        *summary.COMMANDS,
        *savings.COMMANDS,
        *doctor.COMMANDS,
        *backtest.COMMANDS,
        *admin.COMMANDS,
    ],
    help="Right-size Kubernetes workloads. Each flag is also JUSTRIGHT_<FLAG> in the environment.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
click.version_option(package_name="justright", message="justright %(version)s")(justright)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        justright(_command_first(list(sys.argv[1:] if arguments is None else arguments)), prog_name="justright")
    except (ActionError, ClusterError, ImproperlyConfigured) as error:
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "commands", [])]))
    except (InterfaceError, OperationalError) as error:
        sys.exit(f"Error: the database can't be used: {str(error).splitlines()[0]}. Check DATABASE_URL, or --data-dir.")


def _command_first(arguments: list[str]) -> list[str]:
    """Goldilocks and kubectl take flags before the command too."""
    take_value = {name for flag in FLAGS if flag.type is not click.BOOL for name in flag.opts}
    for index, argument in enumerate(arguments):
        if argument in justright.commands and (index == 0 or arguments[index - 1] not in take_value):
            return [argument, *arguments[:index], *arguments[index + 1 :]]
    return arguments
