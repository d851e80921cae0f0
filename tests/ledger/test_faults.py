"""The ledger after a time in which Justright could store nothing, or its clock ran ahead."""

import time
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from collectors.ledger import savings
from collectors.models import Account, Balance, Job, Resize
from collectors.store import write
from collectors.sync import status
from sizing.quantities import GI, MI
from tests.fixtures import ENABLED
from tests.ledger.story import report
from tests.live.test_clock import ahead, leaps, times_ahead
from tests.resizes.rollouts import LARGE, SMALL, replace_pods, roll_out, set_containers
from tests.support.controllers import running_status
from tests.support.workloads import container, timestamp

pytestmark = pytest.mark.storage
SAVED = 2 * (GI - 300 * MI)


@pytest.fixture
def web(app, kube):
    made = kube.deployment(kube.namespace("shop", ENABLED), "web", [LARGE], replicas=2)
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "200Mi")}, upper={"app": ("105m", "210Mi")})
    app.sync()
    return made


def test_resize_that_is_oom_killed_while_the_disk_is_full_regresses_and_is_announced(app, kube, web, monkeypatch):
    def disk_is_full(*_):
        raise OperationalError("database or disk is full")

    time.sleep(1)  # Kubernetes' timestamps have whole seconds
    set_containers(kube, web, [SMALL])
    pods = replace_pods(kube, web, [SMALL])
    kube.oom_kill(pods[0])
    with monkeypatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr(write, "commit", disk_is_full)
        app.sync()

    with ahead(timedelta(seconds=70)):
        # The controller's periodic check gets through before the changes that wait are stored.
        status.note_success(app.cluster, [], app.cluster.info_sequence, timezone.now())
        app.sync()

    resize = Resize.objects.get()
    assert (resize.outcome, timestamp(resize.at)) == ("regressed", pods[0]["metadata"]["creationTimestamp"])
    assert Job.objects.filter(kind="announce").exists()


@leaps
def test_regression_holds_again_once_the_clock_is_back(app, kube, web, leap):
    set_containers(kube, web, [SMALL])
    [pod, _] = replace_pods(kube, web, [SMALL])
    kube.oom_kill(pod)
    app.sync()
    roll_out(app, kube, web, [LARGE])
    with ahead(leap):
        app.sync()
    app.sync(deep=False)

    assert (app.row("shop", "web").memory_suggested, app.row("shop", "web").held_back_by[1]) == (GI, "regressed")
    assert [(row.outcome, row.is_active) for row in Resize.objects.all()] == [("watching", True), ("regressed", True)]


@leaps
def test_what_happened_while_the_clock_was_ahead_is_dated_today_and_still_watched(app, kube, web, leap):
    cart = kube.deployment("shop", "cart", [LARGE], replicas=2)
    app.sync()
    roll_out(app, kube, cart, [SMALL])
    with ahead(leap):
        kube.delete(cart)
        kube.deployment(kube.namespace("blog", ENABLED), "blog", [LARGE])
        set_containers(kube, web, [SMALL])
        app.sync()
        pods = replace_pods(kube, web, [SMALL])
        app.sync()
    app.sync(deep=False)

    today = timezone.now().date()
    assert times_ahead() == []
    assert Resize.objects.get(workload="cart").details.ended_at <= timezone.now()
    assert {day: saved.memory for day, saved in savings.realised_by_day(Account.objects.all(), today).items()} == {
        today: SAVED
    }
    assert (report().realised.memory, report().requested_at_start.memory) == (SAVED, 2 * GI)
    assert Balance.objects.count() == 2
    assert Resize.objects.get(workload="web").outcome == "watching"
    kube.oom_kill(pods[0])
    app.sync()
    assert Resize.objects.get(workload="web").outcome == "regressed"


def test_pod_that_is_just_starting_is_not_stuck_by_a_clock_that_has_leapt(app, kube, web):
    smaller = [container(cpu="200m", memory="1Gi", memory_limit="1Gi")]
    set_containers(kube, web, smaller)
    [pod, _] = replace_pods(kube, web, smaller)
    starting = running_status(pod)
    starting["containerStatuses"][0]["ready"] = False
    starting["conditions"][0]["status"] = "False"
    kube.set_status(pod, starting)

    with ahead(timedelta(hours=2)):
        app.sync()
    assert Resize.objects.get().outcome == "watching"
    with ahead(timedelta(hours=2, minutes=16)):
        app.sync()
    assert Resize.objects.get().outcome == "regressed"
