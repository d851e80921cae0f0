"""Who hears of a regression, and what they read."""

from datetime import timedelta

import pytest
from django.utils import timezone
from msgspec.structs import replace

from collectors.models import Notification, Recipient
from collectors.models.encoded import encode
from collectors.notify import outbox
from sizing.ledger.resizes import Evidence
from tests.savings.ledger import account, regression

pytestmark = pytest.mark.storage


def title(workload):
    return f"A resize of {workload} has regressed"


def test_message_has_the_change_the_evidence_and_a_link(notifier, inbox):
    notifier.start(inbox.url())
    shop = account("shop", "retail", (1, 1))
    app, proxy = regression(shop, "web", 0), regression(shop, "web", 0, "The proxy crashed.")
    evidence = (*proxy.details.evidence, Evidence("image_changed", proxy.at, "The image changed too."))
    proxy.details_json = encode(replace(proxy.details, container="proxy", at=app.at, evidence=evidence))
    proxy.save()
    notifier.run()

    [message] = inbox.of()
    change = f"was resized on {app.at:%Y-%m-%d at %H:%M} UTC: memory request 2,048Mi → 1,024Mi."
    assert (message["title"], message["type"]) == (title("shop/web"), "failure")
    assert message["message"].split("\n\n") == [
        "Deployment shop/web in the cluster test, of the team retail.",
        f"The container app {change}\n- A pod was OOM killed.",
        f"The container proxy {change}\n- The proxy crashed.",
        "The image changed too.",
        "The workload's page has the patch that reverts it.",
        "https://sizing.example.com/clusters/test/namespaces/shop/workloads/deployment/web/",
    ]


def test_team_hears_only_of_its_own(notifier, inbox):
    both = inbox.url("both")
    notifier.start(
        inbox.url(), f"Retail={inbox.url('retail')}", f"retail={both}", f"search={both}", f"%={inbox.url('%25')}"
    )
    for workload, team in {"a": "retail", "b": "search", "c": "", "d": "retail-2"}.items():
        regression(account("shop", team, (1, 1)), workload, 0)
    notifier.run()

    assert inbox.titles() == [title(f"shop/{name}") for name in "abcd"]
    assert inbox.titles("retail") == [title("shop/a")]
    assert inbox.titles("both") == [title("shop/a"), title("shop/b")]
    assert len(inbox.seen) == 7


def test_restarts_repeat_nothing_and_a_new_address_gets_no_backlog(notifier, inbox):
    notifier.start(inbox.url())
    shop = account("shop", "", (1, 1))
    regression(shop, "web", 0)
    notifier.run()
    notifier.start(inbox.url("new"), inbox.url())
    notifier.run()
    notifier.run("digest")
    assert (inbox.titles(), inbox.titles("new")) == ([title("shop/web")], [])

    regression(shop, "web", 0)
    notifier.run()
    assert (len(inbox.of()), len(inbox.of("new"))) == (2, 1)


def test_regression_whose_job_was_lost_is_announced_by_the_periodic_one(notifier, inbox):
    notifier.start(inbox.url())
    regression(account("shop", "", (1, 1)), "web", 0, is_reverted=True)
    notifier.run("digest")
    assert "It has been changed or dismissed since." in inbox.of()[0]["message"]


def test_record_of_a_message_goes_only_once_it_cannot_be_sent_again(notifier, inbox):
    notifier.start(inbox.url())
    Recipient.objects.update(since=timezone.now() - timedelta(days=99))
    shop = account("shop", "", (1, 1))
    regression(shop, "recent", 29)
    regression(shop, "old", 31)
    notifier.run()
    assert inbox.titles() == [title("shop/recent")]

    outbox.prune(timezone.now() + timedelta(days=30))
    assert Notification.objects.count() == 1
    outbox.prune(timezone.now() + timedelta(days=36))
    assert Notification.objects.count() == 0
