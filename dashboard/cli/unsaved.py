"""For commands that read a cluster themselves: what a database adds, and the API's rows, which are never saved."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import django
from django.conf import settings
from django.db import DatabaseError

from collectors.advice.snapshots import StoredState
from collectors.sync.offline import OfflineRead
from dashboard.config import storage
from dashboard.config.choice import Choice
from sizing.patches.selection import Selection, plans
from sizing.vpas.namespaces import NamespaceState

if TYPE_CHECKING:
    from collectors.models import Recommendation


def start_django(database: Mapping[str, Any] | None = None) -> None:
    # The site's own settings would make a data folder.
    if not settings.configured:
        settings.configure(INSTALLED_APPS=["collectors"], DATABASES={"default": database} if database else {})
        django.setup()


def start_with_database(config: Choice) -> bool:
    """Sets up Django, to build the API's rows without saving them. Returns whether there is a database to read."""
    database = storage.database(config)
    exists = "sqlite" not in database["ENGINE"] or Path(database["NAME"]).is_file()
    start_django(database if exists else None)
    return exists


def load_stored_state(uid: str, states: Sequence[NamespaceState], stored_states: Mapping[str, StoredState]) -> None:
    """Adds the stored resizes, OOM kills and evictions. A pod shows only its last kill, and takes it along."""
    from collectors.advice.stored_state import active_resizes, add_kills
    from collectors.models import Cluster, workload_key

    names, now = [state.name for state in states], datetime.now(UTC)
    try:
        for cluster in Cluster.objects.filter(uid=uid).only("uid"):
            refs = {workload_key(cluster, state.name, w.ref): w.ref for state in states for w in state.workloads}
            add_kills(cluster, stored_states, refs, now)
            for rows in active_resizes(cluster, names).values():
                stored_states[rows[0].namespace].resizes[rows[0].ref] = [row.details for row in rows]
    except DatabaseError as error:
        cause = str(error).splitlines()[0]
        click.echo(
            f"Warning: past OOM kills, evictions or resizes are missing, as the database can't be read: {cause}",
            err=True,
        )


def rows(reads: Mapping[str, OfflineRead], selection: Selection) -> Iterator["Recommendation"]:
    from collectors.models import Cluster, Namespace
    from collectors.store.rows import recommendation_rows

    for name, read in sorted(reads.items()):
        cluster = Cluster(name=name)
        for namespace, snapshots in sorted(read.snapshots.items()):
            planned = (plan for plan in plans(snapshots, selection, read.states[namespace].quotas) if plan.is_worth_it)
            found = [
                row
                for p in planned
                for row in recommendation_rows("", Namespace(name=namespace), p.snapshot, p.assessment)
            ]
            for row in sorted(found, key=lambda row: (row.workload_name, row.slug, row.container)):
                row.cluster = cluster
                yield row
