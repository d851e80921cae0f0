"""Opting in, getting VPAs, reading advice, and opting out."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from collectors.models import Activity
from sizing.quantities import MI
from tests.fixtures import ENABLED
from tests.support.workloads import container

pytestmark = pytest.mark.storage


def test_switching_on_labels_the_namespace_and_makes_off_vpas(app, kube):
    kube.namespace("shop")
    kube.deployment("shop", "web")
    app.sync()
    assert (app.row("shop", "web").state, kube.vpas("shop")) == ("no_vpa", {})

    app.change("shop", enabled=True)

    assert kube.get("namespace", "shop")["metadata"]["labels"].items() >= ENABLED.items()
    vpa = kube.vpas("shop")["goldilocks-web"]
    assert vpa["spec"] == {
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "updatePolicy": {"updateMode": "Off"},
    }
    assert vpa["metadata"]["labels"] == {
        "creator": "Fairwinds",
        "source": "goldilocks",
        "app.kubernetes.io/managed-by": "justright",
        "justright/instance": "local",
    }
    assert app.row("shop", "web").state == "waiting"
    assert [(a.user, a.before, a.after) for a in Activity.objects.all()] == [
        ("tester", {"enabled": None}, {"enabled": True})
    ]


def test_recommendation_is_judged_and_priced(app, kube):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", [container(cpu="500m", memory="512Mi", memory_limit="1Gi")], replicas=3)
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "267Mi")}, upper={"app": ("200m", "500Mi")})
    app.sync()

    row = app.row("shop", "web")
    assert (row.state, row.verdict, row.replicas, row.confidence) == ("ready", "over", 3, "medium")
    assert (row.cpu_request, row.cpu_limit, row.cpu_target, row.memory_limit) == (500, None, 100, 1024 * MI)
    # With under a week of samples, the patch stops at the upper bounds; that of memory is not worth a rollout.
    assert (row.cpu_suggested, row.memory_suggested, row.held_back_by) == (200, 512 * MI, ["medium_confidence"])
    assert (row.monthly_saving, row.safe_saving) == (29.91, 20.77)
    totals = app.namespace("shop")
    assert (totals.workloads, totals.covered, totals.over, totals.monthly_saving) == (1, 1, 1, 29.91)
    assert (totals.cpu_request, totals.cpu_target) == (1500, 300)


def test_switching_off_removes_only_own_vpas(app, kube):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web")
    theirs = kube.vpa("shop", "by-hand", kube.deployment("shop", "cart"))
    app.sync()
    assert set(kube.vpas("shop")) == {"goldilocks-web", "by-hand"}

    assert app.change("shop", enabled=False).loses_history

    assert kube.vpas("shop") == {"by-hand": theirs}


def test_kubectl_label_does_what_the_toggle_does_and_is_recorded(app, kube):
    kube.namespace("shop")
    kube.deployment("shop", "web")
    app.sync()
    kube.kubectl("label", "namespace", "shop", "goldilocks.fairwinds.com/enabled=true")
    app.sync()
    assert set(kube.vpas("shop")) == {"goldilocks-web"}
    assert [(a.user, a.after) for a in Activity.objects.all()] == [(None, {"enabled": True})]

    kube.kubectl("label", "namespace", "shop", "goldilocks.fairwinds.com/enabled-")
    app.sync()
    assert kube.vpas("shop") == {}


def test_sync_with_nothing_changed_writes_nothing(app, kube):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", replicas=2, oom_killed="app")
    kube.cronjob("shop", "report")
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    app.sync()
    revision = app.namespace("shop").revision

    with kube.requests() as seen, CaptureQueriesContext(connection) as queries:
        app.sync()

    written = [query["sql"] for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert not seen.writes
    assert not [sql for sql in written if "collectors_workload" in sql or "collectors_recommendation" in sql]
    assert app.namespace("shop").revision == revision
