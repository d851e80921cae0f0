"""The command that prints a cluster's recommendations. It needs no database, and writes nothing but its output."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click
import django
from django.conf import settings
from django.db import DatabaseError

from collectors.sync.cases import Memory
from collectors.sync.snapshot import Snapshot, snapshot
from dashboard.cli.startup import chosen, command
from dashboard.config import storage, types
from dashboard.config.choice import Choice
from dashboard.goldilocks import summary as goldilocks
from sizing.namespaces import NamespaceState

if TYPE_CHECKING:
    from collectors.models import Recommendation

_OWN = (
    click.Option(["--namespace", "-n"], type=types.Parsed("name", types.namespace), help="By default all."),
    click.Option(
        ["--output-file", "-f"],
        type=click.File("wb", lazy=True),
        default="-",
        help="Write to this file, once all is read.",
    ),
    click.Option(
        ["--format", "form"],
        type=click.Choice(["json", "table", "csv"], case_sensitive=False),
        default="json",
        help="json is Goldilocks' own; the others have a row for every container.",
    ),
)


@command("summary", *_OWN)
def summary(namespace: str | None, output_file: IO[bytes], form: str, **flags: Any) -> None:
    """Print the recommendations, straight from the cluster."""
    made = chosen(flags)
    if form == "json" and len(made.options.sources) > 1:
        raise click.UsageError("Goldilocks' JSON holds one cluster. Give one --context, or use --format csv.")
    # Goldilocks' JSON holds nothing that a checkpoint or a past kill would change.
    recall = _remembered_kills if form != "json" and _start_django(made) else None
    found = {
        source.name: snapshot(made.options, source, namespace, confidence=form != "json", recall=recall)
        for source in made.options.sources
    }
    for name, read in found.items():
        for gap in read.gaps:
            click.echo(f"Warning: {name}: {gap}", err=True)
    output_file.write((_json(made, found) if form == "json" else _tabulated(made, found, form)).encode())


def _start_django(made: Choice) -> bool:
    """The rows are those of the API, never saved. True if there is a database, which is then only read."""
    database = storage.database(made)
    exists = "sqlite" not in database["ENGINE"] or Path(database["NAME"]).is_file()
    # The site's own settings would make a data folder.
    if not settings.configured:
        settings.configure(INSTALLED_APPS=["collectors"], DATABASES={"default": database} if exists else {})
        django.setup()
    return exists


def _remembered_kills(uid: str, states: Sequence[NamespaceState], memories: Mapping[str, Memory]) -> None:
    """A pod shows only its last OOM kill, and takes that along when it goes."""
    from collectors.models import Cluster, Eviction, OomKill, workload_key
    from collectors.sync.memory import remembered

    names, now = [state.name for state in states], datetime.now(UTC)
    try:
        for cluster in Cluster.objects.filter(uid=uid).only("uid"):
            refs = {workload_key(cluster, state.name, w.ref): w.ref for state in states for w in state.workloads}
            for name, ref, kill in remembered(OomKill, cluster, names, refs, now):
                memories[name].kills.setdefault(ref, set()).add(kill)
            for name, ref, kill in remembered(Eviction, cluster, names, refs, now):
                memories[name].evictions.setdefault(ref, set()).add(kill)
    except DatabaseError as error:
        cause = str(error).splitlines()[0]
        click.echo(
            f"Warning: past OOM kills or evictions are missing, as the database can't be read: {cause}", err=True
        )


def _json(made: Choice, found: Mapping[str, Snapshot]) -> str:
    [read] = found.values()
    return json.dumps(goldilocks.summary(read.cases, show_all=made.site.show_all), separators=(",", ":")) + "\n"


def _tabulated(made: Choice, found: Mapping[str, Snapshot], form: str) -> str:
    from dashboard.exports import spreadsheet, terminal

    if form == "csv":
        return "".join(spreadsheet.pieces(_rows(found)))
    currency = made.options.prices.currency if made.site.enable_cost else None
    return terminal.table(_rows(found), with_cluster=len(found) > 1, currency=currency)


def _rows(found: Mapping[str, Snapshot]) -> Iterator["Recommendation"]:
    from collectors.models import Cluster, Namespace
    from collectors.sync.rows import recommendation_rows

    for name, read in sorted(found.items()):
        cluster = Cluster(name=name)
        for namespace, cases in sorted(read.cases.items()):
            rows = [row for case in cases for row in recommendation_rows("", Namespace(name=namespace), case)]
            for row in sorted(rows, key=lambda row: (row.workload_name, row.slug, row.container)):
                row.cluster = cluster
                yield row


COMMANDS = [summary]
