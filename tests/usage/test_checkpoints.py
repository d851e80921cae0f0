"""Checkpoints reach the database, and are set against the VPA's status."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from collectors.kube import api_server
from collectors.kube.connect import gateway_to
from collectors.kube.gateway import Expired, Unreachable
from collectors.models import Usage
from collectors.usage.checkpoints import refresh
from dashboard.advice.evidence import usage
from sizing.usage.histogram import Bucket
from tests.fixtures import ENABLED
from tests.support.workloads import container

pytestmark = pytest.mark.storage


@pytest.fixture
def shop(app, kube):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", [container(cpu="15m", memory="512Mi", memory_limit="1Gi")])
    app.sync()
    return app


def read(app, namespace=None):
    return refresh(app.cluster, gateway_to("test"), namespace)


def stored():
    return {(row.namespace, row.vpa, row.container): round(row.days, 2) for row in Usage.objects.all()}


class Breaking:
    """The real gateway, whose list breaks once after its first page."""

    def __init__(self, error):
        self.error = error

    def pages(self, path):
        for page in gateway_to("test").pages(path):
            yield page
            error, self.error = self.error, None
            if error:
                raise error


def test_checkpoints_are_known_by_their_spec_and_follow_the_cluster(shop, kube, monkeypatch):
    monkeypatch.setattr(api_server, "PAGE_SIZE", 2)
    kube.checkpoint("shop", "a-b", "c", days=3)
    kube.checkpoint("shop", "a", "b", days=8, status={"totalSamplesCount": 720})
    gone = kube.checkpoint("shop", "z", "app")
    kube.create({**gone, "metadata": {"namespace": "shop", "name": "twin"}})
    assert read(shop) == []
    assert stored() == {("shop", "a-b", "c"): 3, ("shop", "a", "b"): 0.5, ("shop", "z", "app"): 8}

    with CaptureQueriesContext(connection) as queries:
        read(shop)
    assert all(query["sql"].startswith("SELECT") for query in queries)

    kube.delete(gone)
    kube.delete("vpacheckpoint", "shop", "twin")
    kube.checkpoint("shop", "a-b", "c", days=4)
    read(shop)
    assert stored() == {("shop", "a-b", "c"): 4, ("shop", "a", "b"): 0.5}


def test_other_namespaces_and_built_in_rows_are_left_alone(shop, kube):
    rows = [("blog", False), ("shop", True), ("shop", False)]
    for namespace, built_in in rows:
        Usage.objects.create(
            cluster=shop.cluster, namespace=namespace, vpa="v", container="c", built_in=built_in, days=1
        )
    read(shop, "shop")
    assert sorted(Usage.objects.values_list("namespace", "built_in")) == rows[:2]


def test_bad_checkpoint_affects_itself_alone(shop, kube):
    kube.checkpoint("shop", "good", cpu={5: 1})
    kube.checkpoint("shop", "old", status={"version": "v2"})
    kube.checkpoint("shop", "late", status={"lastSampleStart": "9999-12-31T23:59:59-10:00"})
    kube.checkpoint("shop", "range", cpu={176: 1})
    kube.checkpoint("shop", "words", status={"cpuHistogram": {"bucketWeights": {"x": "y"}}})
    kube.checkpoint("shop", "negative", status={"memoryHistogram": {"totalWeight": -1}})
    spec = {"vpaObjectName": "nul\0", "containerName": "app"}
    kube.create(
        {
            "kind": "vpacheckpoint",
            "metadata": {"namespace": "shop", "name": "nul"},
            "spec": spec,
            "status": {"version": "v3"},
        }
    )
    kube.create({"kind": "vpacheckpoint", "metadata": {"namespace": "shop", "name": "empty"}})
    assert (read(shop), stored()) == ([], {("shop", "good", "app"): 8})


def test_failed_list_deletes_nothing(shop, kube, monkeypatch):
    monkeypatch.setattr(api_server, "PAGE_SIZE", 1)
    first, *_ = [kube.checkpoint("shop", name) for name in "abc"]
    read(shop)
    kube.delete(first)

    assert [problem.code for problem in refresh(shop.cluster, Breaking(Unreachable("Cut off.")))] == ["unreachable"]
    assert len(stored()) == 3
    assert refresh(shop.cluster, Breaking(Expired())) == []
    assert len(stored()) == 2

    shop.configure(kubeconfig=kube.restricted({"vpacheckpoint": "list"}))
    [problem] = read(shop)
    assert (problem.code, "verticalpodautoscalercheckpoints" in problem.message) == ("forbidden", True)
    assert len(stored()) == 2


def test_usage_says_whether_the_checkpoint_agrees_with_the_status(shop, kube):
    def seen():
        read(shop)
        shop.sync()
        [found] = usage.of(shop.workload("shop", "web"))
        return found

    kube.recommend("shop", "goldilocks-web", {"app": ("25m", "628694953")})
    found = seen()
    assert (found.days, found["cpu"].checkpoint, found["cpu"].above_request) == (None, "missing", None)
    assert shop.row("shop", "web").confidence == "low"

    kube.checkpoint("shop", "goldilocks-web", cpu={0: 3000, 1: 1000})
    found = seen()
    assert shop.row("shop", "web").confidence == "high"
    assert (found["cpu"].checkpoint, found["cpu"].above_request) == ("current", 0.125)
    assert found["cpu"].buckets == (Bucket(0, 10, 0.75), Bucket(10, 20, 0.25))
    assert (found["memory"].checkpoint, "no memory peak yet" in found["memory"].note) == ("missing", True)

    kube.checkpoint("shop", "goldilocks-web", memory={20: 1})
    memory = seen()["memory"]
    assert (memory.checkpoint, memory.checkpoint_target, memory.target) == ("lagging", 410771395, 628694953)

    kube.checkpoint("shop", "goldilocks-web", memory={26: 1})
    assert seen()["memory"].checkpoint == "current"
