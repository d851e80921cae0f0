"""The command that gives advice from a cluster's Prometheus. It writes nothing but its output."""

import gc
import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import click

from collectors.kube.gateway import ClusterError
from collectors.prometheus.client import Unavailable
from collectors.sync import scan as scanning
from collectors.sync.offline import OfflineRead
from dashboard.cli import selecting, unsaved
from dashboard.cli.startup import chosen, command
from dashboard.config import prometheus, types
from dashboard.config.choice import Choice
from dashboard.exports.report import Origin, report
from sizing.builtin.history import HISTORY_DAYS
from sizing.builtin.profiles import BALANCED, PROFILES
from sizing.patches.selection import Selection, plans
from sizing.patches.yaml_text import one_line
from sizing.settings import words
from sizing.values import InvalidValue, quoted

MAX_DAYS = 30


def _days(text: str) -> int:
    number = text.strip().lower().removesuffix("d")
    if not (number.isascii() and number.isdigit() and len(number) < 4 and 1 <= int(number) <= MAX_DAYS):
        raise InvalidValue(f"{quoted(text)} is not a whole number of days from 1 to {MAX_DAYS}")
    return int(number)


def _recommender(text: str) -> str:
    name = text.strip().lower()
    return words.keyword(full if (full := f"justright-{name}") in PROFILES else name, tuple(PROFILES))


NAMESPACES = click.Option(
    ["--namespace", "-n", "namespaces"],
    type=types.Parsed("names", lambda text: tuple(map(types.namespace, words.names(text) or [text]))),
    multiple=True,
    callback=types.flattened,
    help="Only this namespace; repeatable. By default all but the system's.",
)
_OPTIONS = (
    NAMESPACES,
    click.Option(
        ["--recommender"],
        type=types.Parsed("name", _recommender),
        default=BALANCED.name,
        show_default=True,
        help=f"{' or '.join(PROFILES)}.",
    ),
    click.Option(
        ["--days"],
        type=types.Parsed("days", _days),
        default=str(HISTORY_DAYS),
        show_default=True,
        help="How much history to read.",
    ),
    click.Option(
        ["--format", "form"],
        type=click.Choice(["table", "json", "csv", "markdown"], case_sensitive=False),
        default="table",
        help="table has the risks, the largest savings and the totals. The others have every container.",
    ),
)


@command("scan", *_OPTIONS, *selecting.OPTIONS)
def scan(namespaces: tuple[str, ...], recommender: str, days: int, form: str, **flags: Any) -> None:
    """Print advice from the cluster's Prometheus. Needs no VPA, and writes nothing."""
    selection = selecting.take_selection(flags)
    if all(cluster for cluster, _ in flags["prometheus_url"]):
        flags["prometheus_url"] += (prometheus.read_url(prometheus.AUTO),)
    config, reads = chosen(flags), {}
    # Samples are many small objects without cycles.
    gc.set_threshold(50_000, 10, 10)
    for source in config.options.sources:
        try:
            with progress_on_stderr(source.name) as progress:
                reads[source.name] = scanning.scan(config.options, source, namespaces, recommender, days, progress)
        except (ClusterError, Unavailable) as error:
            raise click.ClickException(f"{source.name}: {error}") from None
        for gap in reads[source.name].gaps:
            click.echo(one_line(f"Warning: {source.name}: {gap}"), err=True)
    selecting.check_workloads(selection, reads.values())
    unsaved.start_django()
    for piece in _output(config, reads, form, selection):
        click.echo(piece, nl=False)


@contextmanager
def progress_on_stderr(cluster: str) -> Iterator[scanning.Progress]:
    """Each step gets a line on standard error. In a terminal, its percentage is updated in place."""
    steps, is_terminal = [""], sys.stderr.isatty()

    def show(step: str, share: float | None) -> None:
        if step != steps[-1]:
            steps.append(step)
            click.echo(f"{cluster}: {step}", err=True)
        if is_terminal and share is not None:
            click.echo(f"\r[{'#' * round(30 * share):.<30}] {share:.0%}", err=True, nl=False)

    try:
        yield show
    finally:
        if is_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)


def _output(config: Choice, reads: Mapping[str, OfflineRead], form: str, selection: Selection) -> Iterator[str]:
    from dashboard.exports import overview, spreadsheet

    if form == "csv":
        yield from spreadsheet.pieces(unsaved.rows(reads, selection))
    elif form == "json":
        yield _json(reads, selection)
    elif form == "markdown" and any(read.snapshots for read in reads.values()):
        now, money = datetime.now(UTC), config.site.enable_cost
        yield "\n".join(
            report(
                plans(found, selection, read.states[name].quotas), Origin(cluster, name, now), selection, money=money
            )
            for cluster, read in sorted(reads.items())
            for name, found in sorted(read.snapshots.items())
        )
    else:
        prices = config.options.prices if config.site.enable_cost else None
        width = shutil.get_terminal_size((120, 0)).columns
        yield overview.text(list(unsaved.rows(reads, selection)), prices, width)


def _json(reads: Mapping[str, OfflineRead], selection: Selection) -> str:
    from dashboard.api.serializers.rows import Recommendation

    results = Recommendation(list(unsaved.rows(reads, selection)), many=True).data
    return json.dumps({"count": len(results), "next": None, "previous": None, "results": results}) + "\n"


COMMANDS = [scan]
