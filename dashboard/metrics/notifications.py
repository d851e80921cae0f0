"""The metrics of each address of --notify, which is known by its number."""

from django.db.models import Count, Q

from collectors.models import Recipient
from dashboard.formats.exposition import Metric, labels


def of_notifications() -> list[Metric]:
    recipients = Recipient.objects.annotate(
        waiting=Count("notifications", filter=Q(notifications__message_json__isnull=False))
    )
    named = [(labels(address=str(recipient.number)), recipient) for recipient in recipients]
    return [
        Metric(
            "notifications_sent_total",
            "Messages that the address has accepted.",
            [(series, r.sent) for series, r in named],
            "counter",
        ),
        Metric("notifications_waiting", "Messages that are still to be sent.", [(s, r.waiting) for s, r in named]),
        Metric(
            "notifications_failing",
            "1 if the last attempt to send a message failed.",
            [(series, int(r.failures > 0)) for series, r in named],
        ),
    ]
