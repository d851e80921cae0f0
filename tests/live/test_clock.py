"""The clock runs ahead for a moment, and comes back."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import models
from django.utils import timezone

from collectors.jobs import clock, leader, lease, queue
from collectors.models import Cluster, DailyTotal, HistoryPoint, Job, Notification, Recipient, WorkloadChange
from sizing.quantities import MI
from tests.fixtures import ENABLED
from tests.notify.conftest import inbox, notifier
from tests.savings.ledger import account, regression
from tests.support.waiting import wait_for
from tests.support.workloads import container

__all__ = ["inbox", "notifier"]
pytestmark = pytest.mark.storage
leaps = pytest.mark.parametrize("leap", [timedelta(hours=2), timedelta(days=40)], ids=["2 hours", "40 days"])


@contextmanager
def ahead(leap):
    real = timezone.now
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timezone, "now", lambda: real() + leap)
        yield


def times_ahead():
    """The columns that hold a time more than an hour from now."""
    limit = timezone.now() + timedelta(hours=1)
    return [
        f"{model.__name__}.{field.name}"
        for model in apps.get_app_config("collectors").get_models()
        for field in model._meta.fields
        if isinstance(field, models.DateField)
        and model.objects.filter(
            **{f"{field.name}__gt": limit if isinstance(field, models.DateTimeField) else limit.date()}
        ).exists()
    ]


@pytest.fixture
def web(app, kube):
    kube.namespace("shop", ENABLED)
    made = kube.deployment("shop", "web", [container("app", "500m", "1Gi")])
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")}, upper={"app": ("105m", "310Mi")})
    app.sync()
    assert app.row("shop", "web").memory_suggested == 300 * MI
    return made


@leaps
def test_kill_is_remembered_and_history_is_neither_thinned_nor_stalled(app, kube, web, leap):
    [pod] = kube.pods(web)
    kube.oom_kill(pod, at=timedelta(days=1))
    kube.statefulset("shop", "cart")
    app.sync()
    kube.delete(pod)
    first = HistoryPoint.objects.earliest("at")
    HistoryPoint.objects.update(at=first.at - timedelta(days=340))
    changes = set(WorkloadChange.objects.values_list("pk", flat=True))

    kube.recommend("shop", "goldilocks-web", {"app": ("200m", "400Mi")}, upper={"app": ("210m", "410Mi")})
    with ahead(leap):
        app.sync()
        app.sync()
    app.sync(deep=False)

    assert app.row("shop", "web").held_back_by[0] == "oom_killed"
    assert set() < changes <= set(WorkloadChange.objects.values_list("pk", flat=True))
    assert list(HistoryPoint.objects.order_by("at").values_list("cpu_target", flat=True)) == [100, 200]
    assert times_ahead() == []


def test_clock_that_runs_behind_deletes_and_redates_nothing(app, web):
    stored = list(HistoryPoint.objects.values_list("pk", "at")), list(DailyTotal.objects.values_list("pk", "day"))
    with ahead(timedelta(days=-40)):
        assert clock.check()
    assert stored == (
        list(HistoryPoint.objects.values_list("pk", "at")),
        list(DailyTotal.objects.values_list("pk", "day")),
    )


def test_time_after_a_real_pause_is_trusted_a_day_later(db):
    before = timezone.now()
    clock.note(before)
    after = before + timedelta(days=40)
    hours = [after + timedelta(hours=hour) for hour in range(25)]
    assert [(clock.trusted(hour), clock.is_steady(hour)) for hour in hours] == [
        (before, False),
        *[(before, True)] * 23,
        (hours[24], True),
    ]


@leaps
def test_job_and_lead_of_a_process_that_died_meanwhile_are_taken_over(db, leap):
    Cluster.objects.create(name="test")
    clock.check()
    with ahead(leap):
        queue.request("test", "namespace", "waiting", priority=True)
        Job.objects.create(cluster="test", kind="namespace", holder="dead", leased_until=timezone.now() + lease.LEASE)
        Cluster.objects.update(leader="dead", leader_until=timezone.now() + leader.LEASE)
    assert clock.check()
    assert [job.key for job in Job.objects.filter(lease.runnable())] == ["waiting"]
    with ahead(lease.LEASE):
        assert (Job.objects.filter(lease.runnable()).count(), leader.has_leader("test")) == (2, False)


@leaps
def test_waiting_message_is_sent_once_and_no_digest_comes_early(notifier, inbox, leap):
    notifier.configure(digest="daily")
    notifier.start(inbox.url())
    shop = account("shop", "retail", (1, 1))
    regression(shop, "sent", 0)
    notifier.run()
    regression(shop, "waiting", 0)
    inbox.answer = lambda path, payload: 500
    notifier.skip_pause()
    notifier.run()
    with ahead(leap):
        notifier.run("digest")
    assert Recipient.objects.get().failures == 2

    inbox.answer = lambda path, payload: 200
    inbox.kept.clear()
    assert clock.check()
    with ahead(timedelta(seconds=15)):
        notifier.run("digest")
        notifier.work()
    assert (inbox.titles(), Notification.objects.count()) == (["A resize of shop/waiting has regressed"], 2)


def test_controller_goes_on_by_itself(running, app, kube):
    running.start()
    with ahead(timedelta(days=40)):
        running.await_intervals(2)
    kube.namespace("shop", ENABLED)
    kube.deployment("shop", "web")
    wait_for(lambda: kube.vpas("shop"))
    wait_for(lambda: app.cluster.last_sync < timezone.now())
    running.await_intervals(2)


def test_kill_that_was_seen_only_while_the_clock_was_ahead_is_remembered(app, kube, web):
    [pod] = kube.pods(web)
    with ahead(timedelta(days=40)):
        kube.oom_kill(pod)
        app.sync()
        kube.delete(pod)
    app.sync()
    assert app.row("shop", "web").held_back_by[0] == "oom_killed"
