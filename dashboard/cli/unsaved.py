"""The API's rows for commands that read a cluster themselves. They are models, but are never saved."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import django
from django.conf import settings

from collectors.sync.offline import OfflineRead
from sizing.patches.selection import Selection, plans

if TYPE_CHECKING:
    from collectors.models import Recommendation


def start_django(database: Mapping[str, Any] | None = None) -> None:
    # The site's own settings would make a data folder.
    if not settings.configured:
        settings.configure(INSTALLED_APPS=["collectors"], DATABASES={"default": database} if database else {})
        django.setup()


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
