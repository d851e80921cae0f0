"""The command that says why there is no advice."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click
import yaml

from collectors.doctor.examine import Report, examine
from dashboard.cli.startup import chosen, command

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@command("doctor")
def doctor(**flags: Any) -> None:
    """Check access, permissions, Prometheus and the VPA. Exits with 1 on a fault."""
    faults = 0
    for report in examine(chosen(flags).options, datetime.now(UTC)):
        click.echo("\n".join(_lines(report)) + "\n")
        faults += report.faults
    click.echo(f"{faults or 'No'} fault{'' if faults == 1 else 's'} found.")
    if faults:
        raise SystemExit(1)


def _lines(report: Report) -> Iterator[str]:
    yield click.style(report.cluster, bold=True)
    for result in report.results:
        level = click.style(f"{result.level:<5}", fg=_COLOURS[result.level])
        yield f"  {level}  {f'{result.code}: ' if result.code else ''}{_plain(result.message)}"
        if result.fix:
            yield f"         {_plain(result.fix)}"
    if report.rules:
        yield "\nTo grant what is missing, add these to a ClusterRole that is bound to Justright's account:\n"
        yield yaml.safe_dump({"rules": report.rules}, default_flow_style=None, sort_keys=False).rstrip()


def _plain(text: str) -> str:
    """Names and messages come from the cluster, so their control characters must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


COMMANDS = [doctor]
