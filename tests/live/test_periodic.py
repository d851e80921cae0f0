"""While the watches are healthy, the periodic sync reads only the VPAs."""

import sys
from datetime import timedelta

import pytest
from collectors.sync.periodic import sync_periodically
from django.utils import timezone

from collectors.models import Cluster, Job
from collectors.sync import store
from tests.fixtures import ENABLED

pytestmark = pytest.mark.storage


@pytest.fixture
def watched(app, kube):
    kube.deployment(kube.namespace("shop", labels=ENABLED), "web", oom_killed="app")
    app.sync()
    Cluster.objects.update(watched_until=timezone.now() + timedelta(hours=1))


def listed(kube):
    with kube.requests() as seen:
        sync_periodically("test")
    return {request.resource for request in seen.of("list")}


def test_every_tenth_sync_reads_everything(kube, watched):
    assert [listed(kube) == {"verticalpodautoscalers"} for _ in range(11)] == [True] * 9 + [False, True]


def test_lapsed_watch_means_a_full_sync(kube, watched):
    Cluster.objects.update(watched_until=timezone.now())
    assert "pods" in listed(kube)


def test_full_sync_that_was_cut_short_is_done_again_in_full(kube, watched, monkeypatch):
    Cluster.objects.update(syncs_since_full=9)
    with monkeypatch.context() as killed:
        killed.setattr(store, "store", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            sync_periodically("test")
    assert ["pods" in listed(kube) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(("failures", "periodic"), [(1, False), (4, True)])
def test_write_that_failed_is_tried_again_soon_and_then_with_each_sync(app, kube, proxy, watched, failures, periodic):
    kube.deployment(kube.namespace("blog"), "web")
    app.configure(kubeconfig=proxy.kubeconfig())
    app.sync()
    answers = [(500, {})] * failures
    proxy.fault = lambda method, path: answers.pop() if answers and method == "POST" else None
    app.change("blog", enabled=True)
    while Job.objects.update(due=timezone.now()):
        app.work()
    assert (answers, bool(kube.vpas("blog"))) == ([], not periodic)

    assert listed(kube) == {"verticalpodautoscalers"}
    app.work()
    assert (list(kube.vpas("blog")), app.findings("blog", "web")) == (["goldilocks-web"], {})


def test_notice_goes_with_the_next_sync_after_its_cause(app, kube, watched):
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    sync_periodically("test")
    assert list(app.problems) == ["metrics_unavailable"]
    kube.install_metrics()
    sync_periodically("test")
    assert app.problems == {}


def test_drift_gives_just_what_a_full_sync_would(app, kube, watched):
    kube.recommend("shop", "goldilocks-web", {"app": ("500m", "512Mi")})
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    assert listed(kube) == {"verticalpodautoscalers"}
    after = app.namespace("shop")
    assert (app.row("shop", "web").cpu_target, after.over) == (100, 1)
    app.sync()
    assert app.namespace("shop").revision == after.revision


def test_changed_vpa_is_left_to_a_sync_of_its_namespace(app, kube, watched):
    kube.patch("vpa", "shop", "goldilocks-web", {"spec": {"updatePolicy": {"updateMode": "Auto"}}})
    listed(kube)
    assert list(Job.objects.values_list("task", "namespace")) == [("namespace", "shop")]
