"""Announcing regressions: one message for a workload, with all its containers that the recipient has not heard of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import quote

from django.db import transaction

from collectors import options
from collectors.models import Recipient, Resize
from collectors.notify import outbox, recipients
from collectors.notify.messages import Message, Section
from sizing.ledger.resizes import REGRESSION_WINDOW, described
from sizing.workloads import POD_LEVEL


def announce(cluster: str, now: datetime) -> None:
    recent = Resize.objects.filter(cluster__name=cluster, regressed_at__gt=now - REGRESSION_WINDOW).order_by("pk")
    for address, recipient in recipients.configured():
        theirs = recent.filter(recipients.of_teams(address), regressed_at__gte=recipient.since)
        if not _unannounced(recipient, list(theirs.values_list("pk", flat=True))):
            continue
        with transaction.atomic():
            # Without the lock, two jobs could group the same containers into different messages.
            if not Recipient.objects.select_for_update().filter(pk=recipient.pk).first():
                continue
            by_workload = defaultdict[str, list[Resize]](list)
            for row in recent.filter(pk__in=_unannounced(recipient, list(theirs.values_list("pk", flat=True)))):
                by_workload[row.workload_key].append(row)
            for rows in by_workload.values():
                ids = [row.pk for row in rows]
                outbox.add(recipient, f"regression/{ids[0]}", _message(cluster, rows), ids)


def _unannounced(recipient: Recipient, ids: Sequence[int]) -> set[int]:
    earlier = recipient.notifications.only("recipient", "resizes_json") if ids else ()
    return set(ids).difference(*(notification.resizes for notification in earlier))


def _message(cluster: str, rows: Sequence[Resize]) -> Message:
    first = rows[0]
    path = ("clusters", cluster, "namespaces", first.namespace, "workloads", first.slug, first.workload)
    return Message(
        f"A resize of {first.namespace}/{first.workload} has regressed",
        tuple(_sections(cluster, rows)),
        options.current().site_url + "".join(f"{quote(part, safe='')}/" for part in path),
        "failure",
    )


def _sections(cluster: str, rows: Sequence[Resize]) -> Iterator[Section]:
    first = rows[0]
    team = f", of the team {first.team}" if first.team else ""
    yield Section(f"{first.kind} {first.namespace}/{first.workload} in the cluster {cluster}{team}.")
    for resize in (row.details for row in rows):
        what = "The pod" if resize.container == POD_LEVEL else f"The container {resize.container}"
        change = (
            f"{what} was resized on {resize.at:%Y-%m-%d at %H:%M} UTC: {described(resize.reverts_to, resize.after)}."
        )
        yield Section(change, tuple(dict.fromkeys(e.message for e in resize.evidence if e.code != "image_changed")))
        # Not in the list, which may be shortened, because the new image may be the real cause.
        yield from (Section(e.message) for e in resize.evidence if e.code == "image_changed")
    if any(row.needs_attention for row in rows):
        yield Section("The workload's page has the patch that reverts it.")
    else:
        yield Section("It has been changed or dismissed since.")
