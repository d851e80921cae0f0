"""What was saved since a day, what is left to save, and what else changed the requests."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any, Literal, get_args

import msgspec
from django.db.models import Count, F, OuterRef, QuerySet, Subquery, Sum

from collectors import options
from collectors.models import Account, Balance, Proposal, Resize
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST
from sizing.ledger.deltas import CAUSES, Cause
from sizing.values import Resources, Value

GroupBy = Literal["cluster", "namespace", "team"]
GROUPINGS: tuple[GroupBy, ...] = get_args(GroupBy)
_COLUMNS = {cause: (f"cpu_{cause}", f"memory_{cause}") for cause in CAUSES}
_CHANGES = [column for columns in _COLUMNS.values() for column in columns]
_ACCOUNT = (
    *("namespace", "team", "opened", "held_back_json"),
    *("cpu_opening", "memory_opening", "cpu_available", "memory_available"),
)
_HELD_BACK = msgspec.json.Decoder(dict[str, Resources])


class Amount(Value, frozen=True):
    cpu: float = 0  # millicores
    memory: float = 0  # bytes

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.cpu + other.cpu, self.memory + other.memory)

    def __neg__(self) -> "Amount":
        return Amount(0 - self.cpu, 0 - self.memory)

    @property
    def monthly(self) -> float:
        return round(options.current().prices.monthly(self.cpu, self.memory), 2) + 0.0


_NONE = Amount()


@dataclass
class Savings:
    """The figures of one account, or the sum of several."""

    cluster: str = ""
    namespace: str = ""
    team: str = ""
    changes: dict[Cause, Amount] = field(default_factory=lambda: dict.fromkeys(CAUSES, Amount()))  # of the requests
    requested: Amount = _NONE  # now
    proposed: Amount = _NONE  # what open pull requests would save
    available: Amount = _NONE
    held_back: dict[str, Amount] = field(default_factory=dict)
    regressions: int = 0

    @property
    def realised(self) -> Amount:
        """Increases and reverts count against it."""
        return -(self.changes["resizes"] + self.changes["reverts"])

    @property
    def reverted(self) -> Amount:
        return self.changes["reverts"]

    @property
    def requested_at_start(self) -> Amount:
        return self.requested + -sum(self.changes.values(), Amount())

    @property
    def all_held_back(self) -> Amount:
        return sum(self.held_back.values(), Amount())

    @property
    def is_empty(self) -> bool:
        """As is the account of a namespace that was deleted before the period."""
        amounts = (self.requested, self.available, self.proposed, *self.changes.values(), *self.held_back.values())
        return not (self.regressions or any(amount.cpu or amount.memory for amount in amounts))


def by_account(accounts: QuerySet[Account], resizes: QuerySet[Resize], since: date) -> list[Savings]:
    """Counts from the start of that day in UTC. Pass the accounts and the resizes that the reader may see."""
    first = Balance.objects.filter(account=OuterRef("pk"), day__gte=since).order_by("day").values("pk")[:1]
    balances = Balance.objects.filter(pk__in=accounts.annotate(first=Subquery(first)).values("first"))
    at_start = {balance["account"]: balance for balance in balances.values("account", *_CHANGES)}
    regressions = _count_regressions(resizes, since)
    proposed = _proposed()
    rows = []
    for account in accounts.values("pk", "cluster__name", *_ACCOUNT, *_CHANGES):
        names = (account["cluster__name"], account["namespace"], account["team"])
        # An account without a balance in the period has not changed in it.
        row = _savings_of(account, at_start.get(account["pk"], account), since)
        row.proposed = proposed.get(names, _NONE)
        row.regressions = regressions.pop(names, 0)
        rows.append(row)
    # A workload that is not counted has no account, but its resize can regress.
    for (cluster, namespace, team), count in regressions.items():
        rows.append(Savings(cluster, namespace, team, regressions=count))
    return [row for row in rows if not row.is_empty]


def _savings_of(account: Mapping[str, Any], at_start: Mapping[str, Any], since: date) -> Savings:
    opening = Amount(account["cpu_opening"], account["memory_opening"])
    requested = opening
    changes = {}
    for cause, (cpu, memory) in _COLUMNS.items():
        changes[cause] = Amount(account[cpu] - at_start[cpu], account[memory] - at_start[memory])
        requested += Amount(account[cpu], account[memory])
    if account["opened"] > since:
        # Its cluster was added since.
        changes["switched"] += opening
    held_back = _HELD_BACK.decode(account["held_back_json"])
    return Savings(
        cluster=account["cluster__name"],
        namespace=account["namespace"],
        team=account["team"],
        changes=changes,
        requested=requested,
        available=Amount(account["cpu_available"], account["memory_available"]),
        held_back={code: Amount(held.cpu or 0, held.memory or 0) for code, held in held_back.items()},
    )


def _count_regressions(resizes: QuerySet[Resize], since: date) -> Counter[tuple[str, ...]]:
    """By cluster, namespace and team."""
    groups = regressions_since(resizes, since).order_by().values_list("cluster__name", "namespace", "team")
    counts: Counter[tuple[str, ...]] = Counter()
    for cluster, namespace, team, count in groups.annotate(Count("pk")):
        counts[cluster, namespace, team or ""] += count
    return counts


def _proposed() -> dict[tuple[str, ...], Amount]:
    """By cluster, namespace and team. A reader gets only the entries of the accounts that they may see."""
    sums = defaultdict[tuple[str, ...], Amount](Amount)
    pulls = Proposal.objects.filter(HAS_OPEN_PULL_REQUEST, is_revert=False).select_related("cluster")
    for proposal in pulls.only("cluster__name", "namespace", "changes_json"):
        for (cluster, namespace, *_), change in proposal.each_once(proposal.changes).items():
            if saving := change.saving:
                names = (str(cluster), namespace, change.team or "")
                sums[names] += Amount(saving.cpu or 0, saving.memory or 0)
    return sums


def grouped(accounts: Iterable[Savings], group_by: GroupBy) -> list[Savings]:
    """A namespace's sum names its cluster too, since other clusters may have one of the same name."""
    groups: dict[tuple[str, ...], list[Savings]] = defaultdict(list)
    names = ("cluster", "namespace") if group_by == "namespace" else (group_by,)
    for account in accounts:
        groups[tuple(getattr(account, name) for name in names)].append(account)
    return [total(groups[key], **dict(zip(names, key, strict=True))) for key in sorted(groups)]


def total(accounts: Sequence[Savings], cluster: str = "", namespace: str = "", team: str = "") -> Savings:
    held_back: dict[str, list[Amount]] = defaultdict(list)
    for account in accounts:
        for code, amount in account.held_back.items():
            held_back[code].append(amount)
    return Savings(
        *(cluster, namespace, team),
        changes={cause: _sum([account.changes[cause] for account in accounts]) for cause in CAUSES},
        requested=_sum([account.requested for account in accounts]),
        proposed=_sum([account.proposed for account in accounts]),
        available=_sum([account.available for account in accounts]),
        held_back={code: _sum(amounts) for code, amounts in held_back.items()},
        regressions=sum(account.regressions for account in accounts),
    )


def _sum(amounts: Sequence[Amount]) -> Amount:
    cpu = memory = 0.0
    for amount in amounts:
        cpu += amount.cpu
        memory += amount.memory
    return Amount(cpu, memory)


def realised_by_day(accounts: QuerySet[Account], since: date) -> dict[date, Amount]:
    """Has only the days on which something was realised, in order."""
    days = Balance.objects.filter(day__gte=since, cpu_saved__isnull=False)
    # Adding 0 keeps SQLite from going account by account, through the many days on which nothing was realised.
    days = days.alias(owner=F("account") + 0).filter(owner__in=accounts.values("pk"))
    sums = days.order_by("day").values_list("day").annotate(Sum("cpu_saved"), Sum("memory_saved"))
    return {day: Amount(cpu, memory) for day, cpu, memory in sums}


def regressions_since(resizes: QuerySet[Resize], since: date) -> QuerySet[Resize]:
    return resizes.filter(regressed_at__gte=datetime.combine(since, time.min, UTC))
