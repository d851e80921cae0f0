"""Justright finds a workload's pods, and their owner, as the VPA does."""

from tests.fixtures import ENABLED
from tests.support.workloads import pod_template


def test_walk_ends_at_the_inner_of_two_scalable_custom_resources(app, kube):
    shop = kube.namespace("shop", labels=ENABLED)
    kube.custom_kind("example.test", "Database")
    kube.custom_kind("example.test", "Shard")
    shard = kube.custom("Shard", shop, "orders-a", owner=kube.custom("Database", shop, "orders"))
    kube.statefulset(shop, "orders-a-db", owner=shard)
    app.sync()
    assert [vpa["spec"]["targetRef"]["kind"] for vpa in kube.vpas(shop).values()] == ["Shard"]
    assert [(row.kind, row.replicas) for row in app.rows(shop)] == [("Shard", 1)]


def test_cronjob_whose_pods_have_no_labels_says_that_the_vpa_cannot_match_them(app, kube):
    shop, template = kube.namespace("shop", labels=ENABLED), pod_template("", restart="Never") | {"metadata": {}}
    kube.cronjob(shop, "report", spec={"jobTemplate": {"spec": {"template": template}}})
    app.sync()
    kube.recommend(shop, "goldilocks-report", {}, conditions={"NoPodsMatched": "No pods match this VPA object"})
    app.sync()
    row = app.row(shop, "report")
    assert (row.state, row.replicas) == ("unsupported", 1)
    assert ("label" in row.reason, "built-in recommender" in row.reason) == (True, True)
