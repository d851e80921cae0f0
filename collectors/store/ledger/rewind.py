"""Puts the ledger right after the clock has run ahead and come back."""

from datetime import date, datetime

from django.db.models import F

from collectors.jobs import clock
from collectors.models import Account, Balance, Namespace, Resize
from sizing.outcomes.resizes import rewound


def rewind(start: datetime, now: datetime) -> None:
    """Dates to now what was recorded since `start`, and revives the regressions that seemed to be over."""
    # A sync writes the ledger under these locks, and starts again if it finds the revision changed.
    locked = list(Namespace.objects.select_for_update().order_by("pk").values_list("pk", flat=True))
    Namespace.objects.filter(pk__lte=max(locked, default=0), revision__gt=0).update(revision=F("revision") + 1)
    changed = [row for row in Resize.objects.iterator() if row.set_details(rewound(row.details, start, now), now)]
    Resize.objects.bulk_update(changed, Resize.FROM_DETAILS, batch_size=100)
    _rewind_accounts(now.date())


def _rewind_accounts(today: date) -> None:
    Account.objects.filter(opened__gt=today).update(opened=today)
    for balance in Balance.objects.filter(day__gt=today).order_by("day"):
        todays = Balance.objects.filter(account=balance.account_id, day=today).first()
        if todays is None:
            balance.day = today
            balance.save()
            continue
        if balance.cpu_saved is not None:
            todays.add_saved(balance.cpu_saved, balance.memory_saved or 0)
            todays.save()
        balance.delete()


clock.REWINDS.append(rewind)
