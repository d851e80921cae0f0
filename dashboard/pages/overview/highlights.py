"""What the overview leads with: the containers most at risk, and the largest safe savings."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import F, QuerySet

from collectors.models import Recommendation
from dashboard.pages.advice.lines import workload_url
from dashboard.pages.frame.wording import advised, amount
from sizing.values import RESOURCE_NAMES, RESOURCES

MOST = 5
_AT_RISK = 2  # the urgency of `under`, after OOM kills and `unset`


@dataclass(frozen=True)
class Highlight:
    row: Recommendation
    cluster: str
    url: str
    killed: bool
    change: str


def at_risk(rows: QuerySet[Recommendation]) -> QuerySet[Recommendation]:
    shortfall = F("monthly_saving").asc(nulls_last=True)
    return rows.filter(urgency__lte=_AT_RISK).order_by("urgency", shortfall, "workload_name", "container")


def safe_savings(rows: QuerySet[Recommendation]) -> QuerySet[Recommendation]:
    return rows.filter(safe_saving__gt=0).order_by("-safe_saving", "workload_name", "container")


def highlights(rows: QuerySet[Recommendation], clusters: dict[int, str], *, rising: bool) -> list[Highlight]:
    return [
        Highlight(
            row,
            clusters[row.cluster_id],
            workload_url(row, clusters[row.cluster_id]),
            row.urgency == 0,
            ", ".join(_changes(row, rising)) or (row.reason or ""),
        )
        for row in rows[:MOST]
    ]


def _changes(row: Recommendation, rising: bool) -> Iterator[str]:
    if rising and row.urgency == 0:
        yield (
            f"with a memory limit of {amount('memory', row.memory_limit)}"
            if row.memory_limit
            else "with no memory limit"
        )
        return
    for resource in RESOURCES:
        old = getattr(row, f"{resource}_in_force")
        new = getattr(row, f"{resource}_target" if rising else f"{resource}_suggested")
        if getattr(row, f"{resource}_verdict") in ("under", "unset") if rising else old and new and new < old:
            before = amount(resource, old) if old else "none"
            yield f"{RESOURCE_NAMES[resource]} {before} → {advised(resource, new)}"
