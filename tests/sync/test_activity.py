"""Telling the changes that Justright made from those that a sync finds in the cluster."""

import pytest

from collectors.actions import settings as actions
from collectors.actors import Actor
from collectors.models import Activity
from collectors.store import activity
from sizing.workloads import SettingsMetadata
from tests.fixtures import ENABLED

pytestmark = pytest.mark.storage
[KEY] = ENABLED


@pytest.fixture
def shop(app, kube):
    kube.namespace("shop", labels=ENABLED)
    app.sync()
    return app.namespace("shop")


def log():
    return [(entry.user, entry.outcome, entry.after) for entry in Activity.objects.order_by("pk")]


def test_change_is_not_news_because_the_next_one_is_on_its_way(app, shop, monkeypatch):
    show = actions._show

    def rival_is_recorded_first(*arguments, **options):
        rival = activity.entry(shop.cluster, "shop", None, {"enabled": False}, {"enabled": True})
        rival.user, rival.outcome = "rival", "unconfirmed"
        rival.save()
        return show(*arguments, **options)

    monkeypatch.setattr(actions, "_show", rival_is_recorded_first)
    app.change("shop", enabled=False)
    assert [user for user, _, _ in log()] == ["tester", "rival"]


def test_same_change_again_is_news_only_to_a_read_that_began_after_the_action(app, kube, shop):
    actions.change(shop, None, {"enabled": False}, Actor("tester"))
    setting_change = activity.SettingChange("shop", None, SettingsMetadata(ENABLED), SettingsMetadata({KEY: "false"}))
    activity.seen(shop.cluster, [setting_change], app.cluster.last_read_sequence)
    assert len(log()) == 1

    app.change("shop", enabled=True)
    kube.label("Namespace", "shop", {KEY: "false"})
    app.sync()
    assert [user for user, _, _ in log()] == ["tester", "tester", None]


def test_value_that_cannot_be_understood_is_not_logged_as_applied(app, kube, client, shop):
    kube.label("Namespace", "shop", {KEY: "maybe", "justright/strategy": "Recommend"})
    app.sync()

    assert log() == [(None, "applied", {"strategy": "Recommend"}), (None, "invalid", {"enabled": "maybe"})]
    page = client.get("/activity/?outcome=invalid&search=test+/+shop").text
    assert '<span class="badge error">Invalid</span>' in page
    assert f"Correct or remove {KEY}" in page
