"""While the watches are healthy, the periodic sync reads only the VPAs."""

from datetime import timedelta

import pytest
from django.utils import timezone

from collectors.models import Cluster, Job
from collectors.sync.periodic import sync_periodically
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
