"""The messages that wait, and sending each of them once.

A message is written once, under a unique key. A sender claims the recipient, sends one message, and records that. If it
dies in between, nobody can know whether the message arrived, so it is sent again when the claim has run out.
"""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from collectors.jobs import queue
from collectors.models import Notification, Recipient
from collectors.models.encoded import encode
from collectors.notify import services
from collectors.notify.messages import Message
from collectors.options import Address
from sizing.ledger.resizes import REGRESSION_WINDOW

log = logging.getLogger(__name__)
CLAIM = timedelta(seconds=services.DEADLINE_SECONDS + 15)
GRACE_SECONDS = 10.0
PACE = timedelta(seconds=1)  # Slack takes one message a second
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=15)
GIVE_UP_AFTER = timedelta(days=7)
# Longer than a regression can be announced, so that none is announced again.
KEPT_FOR = REGRESSION_WINDOW + timedelta(days=5)
_under_way: set[threading.Event] = set()


def waiting() -> QuerySet[Notification]:
    return Notification.objects.filter(message_json__isnull=False)


def add(recipient: Recipient, key: str, message: Message, resizes: Sequence[int] = ()) -> None:
    row = Notification(
        recipient=recipient, key=key, created=timezone.now(), message_json=encode(message), resizes_json=encode(resizes)
    )
    Notification.objects.bulk_create([row], ignore_conflicts=True)


def request_sending(cluster: str, key: str | None = None) -> None:
    """Asks for a job for that recipient, or for each, if it has messages waiting. The job comes when it is not busy."""
    chosen = Recipient.objects.filter(key=key) if key else Recipient.objects.all()
    for recipient in chosen.filter(Exists(waiting().filter(recipient=OuterRef("pk")))):
        delay = (recipient.busy_until - timezone.now()).total_seconds()
        queue.request(cluster, "notify", recipient.key, delay=max(delay, 0))


def send_next(address: Address) -> None:
    """Sends one message, unless the recipient is busy."""
    now, row = timezone.now(), Recipient.objects.filter(key=address.key)
    if not row.filter(busy_until__lte=now).update(busy_until=now + CLAIM):
        return
    claimed, done = row.filter(busy_until=now + CLAIM), threading.Event()
    # One message that a service refuses must not hold up those behind it.
    queued = waiting().filter(recipient=address.key).select_related("recipient").order_by("attempts", "pk")
    _under_way.add(done)
    try:
        if notification := queued.first():
            _send(address, notification, claimed)
        else:
            claimed.update(busy_until=now)
    finally:
        _under_way.discard(done)
        done.set()


def finish_sending() -> None:
    """Called at exit, because a message that is cut short is sent again."""
    deadline = time.monotonic() + GRACE_SECONDS
    for done in list(_under_way):
        done.wait(deadline - time.monotonic())


def _send(address: Address, notification: Notification, claimed: QuerySet[Recipient]) -> None:
    recipient, reached = notification.recipient, notification.reached
    stored = Notification.objects.filter(pk=notification.pk)
    try:
        services.send(address, msgspec.json.decode(str(notification.message_json), type=Message), reached)
    except services.NotSent as error:
        pause = min(FIRST_PAUSE * 2 ** min(recipient.failures, 10), LONGEST_PAUSE)
        level = logging.DEBUG if str(error) == recipient.error else logging.WARNING
        log.log(level, "A message to %s was not sent, and is tried again: %s.", recipient.name, error)
        with transaction.atomic():
            claimed.update(busy_until=timezone.now() + pause, failures=recipient.failures + 1, error=str(error))
            stored.update(attempts=notification.attempts + 1, reached_json=encode(sorted(reached)))
    else:
        with transaction.atomic():
            claimed.update(busy_until=timezone.now() + PACE, sent=F("sent") + 1, failures=0, error=None)
            stored.update(message_json=None, reached_json="[]")
        log.info("A message was sent to %s.", recipient.name)


def prune(now: datetime) -> None:
    for recipient in Recipient.objects.filter(failures__gt=0):
        unsent = waiting().filter(recipient=recipient)
        if count := unsent.filter(created__lt=now - GIVE_UP_AFTER).update(message_json=None):
            log.warning("Giving up on %s of the messages to %s, after a week of failures.", count, recipient.name)
        if not unsent.exists():
            Recipient.objects.filter(pk=recipient.pk).update(failures=0, error=None)
    Notification.objects.filter(created__lt=now - KEPT_FOR).delete()
