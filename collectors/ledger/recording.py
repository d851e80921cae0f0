"""What a read adds to the ledger, and writing its resizes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

from collectors.jobs import queue
from collectors.models import Activity, Cluster, Namespace, Recommendation, Resize, bulk
from collectors.models.encoded import encode
from sizing.advice.snapshot import Confidence
from sizing.ledger import detection, resizes
from sizing.ledger.deltas import RequestDelta
from sizing.ledger.resizes import EarlierAdvice, Size
from sizing.ledger.tracking import Tracked
from sizing.values import Resources
from sizing.workloads import Ref


@dataclass
class LedgerUpdate:
    """What is to be written to the ledger for one namespace."""

    added: list[Resize] = field(default_factory=list)
    changed: list[Resize] = field(default_factory=list)
    deltas: list[RequestDelta] = field(default_factory=list)
    has_regression: bool = False

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.deltas)

    def add(
        self, namespace: Namespace, key: str, ref: Ref, team: str | None, details: resizes.Resize, now: datetime
    ) -> None:
        row = Resize(
            cluster_id=namespace.cluster_id,
            namespace=namespace.name,
            workload_key=key,
            group=ref.group,
            kind=ref.kind,
            slug=ref.slug,
            workload=ref.name,
            container=details.container,
            team=team,
        )
        row.set_details(details, now)
        self.added.append(row)

    def note_changes(self, rows: Sequence[Resize], tracked: Tracked, now: datetime) -> None:
        """Takes the stored rows that were given to the rules. It leaves the new resizes to `add`."""
        for row, details in zip(rows, tracked.resizes, strict=False):
            if row.set_details(details, now):
                self.changed.append(row)
        self.deltas += tracked.deltas
        self.has_regression |= any(resize.regressed_at == now for resize in tracked.resizes)


def add_advice(updates: Sequence[LedgerUpdate], now: datetime) -> None:
    """Gives each new resize the stored advice, which is still that from before it."""
    added = {(row.workload_key, row.container): row for update in updates for row in update.added}
    if not added:
        return
    for stored in Recommendation.objects.filter(workload__in={key for key, _ in added}):
        resize = added.get((stored.workload_id, stored.container))
        target = Resources(stored.cpu_target, stored.memory_target)
        if resize and target:
            requests = Resources(stored.cpu_suggested, stored.memory_suggested)
            limits = Resources(stored.cpu_suggested_limit, stored.memory_suggested_limit)
            advice = EarlierAdvice(
                target, Size(requests, limits), stored.recommender, cast(Confidence, stored.confidence)
            )
            resize.set_details(detection.with_advice(resize.details, advice), now)


def write_resizes(cluster: Cluster, updates: Sequence[LedgerUpdate]) -> None:
    added = [row for update in updates for row in update.added]
    bulk.insert(added)
    changed = [row for update in updates for row in update.changed]
    Resize.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=Resize.FROM_DETAILS)
    bulk.insert(_activity(added))
    if any(update.has_regression for update in updates):
        queue.request(str(cluster.name), "announce")


def by_workload(rows: Iterable[Resize]) -> dict[str, list[Resize]]:
    by_key: dict[str, list[Resize]] = {}
    for row in rows:
        by_key.setdefault(row.workload_key, []).append(row)
    return by_key


def _activity(added: Sequence[Resize]) -> list[Activity]:
    """Returns one entry for each workload."""
    return [
        Activity(
            at=min(row.at for row in rows),
            cluster_id=rows[0].cluster_id,
            namespace=rows[0].namespace,
            slug=rows[0].slug,
            workload=rows[0].workload,
            before_json=encode({"resources": {row.container: row.details.before for row in rows}}),
            after_json=encode({"resources": {row.container: row.details.after for row in rows}}),
            outcome=Activity.Outcome.APPLIED,
            seen=True,
        )
        for rows in by_workload(added).values()
    ]
