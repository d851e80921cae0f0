"""One bad object affects that object alone, and an unexpected error never passes for a healthy sync."""

import pytest
from click.testing import CliRunner

from dashboard.cli.doctor import doctor
from sizing.vpas import plan
from tests.support.workloads import container

pytestmark = pytest.mark.storage


def test_deeply_nested_owner_is_synced_changed_and_examined_like_any_other(app, kube, web):
    kube.custom_kind("example.test", "Database")
    database = kube.custom("Database", "shop", "orders")
    kube.statefulset("shop", "orders-db", owner=database)
    deep = '{"spec": {"deep": ' + '{"a": ' * 1000 + "1" + "}" * 1002
    kube.kubectl("patch", "-n", "shop", "database/orders", "--type", "merge", "-p", deep)
    try:
        assert app.sync().status == "ok"
        app.change("shop", "orders", min_replicas=3)
        examined = CliRunner().invoke(doctor, ["--kubeconfig", str(kube.kubeconfig())], catch_exceptions=False)
    finally:
        kube.kubectl("delete", "-n", "shop", "database/orders", "--wait=false")

    assert [row.workload_name for row in app.rows("shop")] == ["orders", "web"]
    assert kube.vpas("shop")["goldilocks-orders"]["spec"]["updatePolicy"]["minReplicas"] == 3
    assert "unreachable" not in examined.output


def test_pod_with_times_in_the_year_zero_still_counts(app, kube, web):
    [pod], never = kube.pods(web), "0000-01-01T00:00:00Z"
    [status] = pod["status"]["containerStatuses"]
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "startedAt": never, "finishedAt": never}}
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": never}
    kube.set_status(
        pod, {"startTime": never, "conditions": [unready], "containerStatuses": [status | {"lastState": killed}]}
    )

    assert (app.sync().status, app.row("shop", "web").replicas) == ("ok", 1)


def test_object_that_cannot_be_read_is_named_and_keeps_its_vpa_and_its_row(app, kube, proxy, web):
    kube.deployment("shop", "cart", replicas=7, pods=1)
    app.configure(kubeconfig=proxy.kubeconfig())
    app.sync()
    vpas = kube.vpas("shop")
    kube.patch(web, {"spec": {"template": {"spec": {"containers": [container(cpu="2")]}}}})

    proxy.rewrite = lambda path, body: body.replace(b'"replicas":7', b'"replicas":"seven"')
    assert app.sync().status == "ok"

    assert "the Deployment shop/cart" in app.problems["unreadable_object"].message
    assert ([row.cpu_request for row in app.rows("shop")], kube.vpas("shop")) == ([500, 2000], vpas)


@pytest.mark.parametrize("job", ["cluster", "namespace"])
def test_unexpected_error_is_a_problem_and_is_counted(app, client, web, monkeypatch, job):
    with monkeypatch.context() as broken:
        broken.setattr(plan, "plan", lambda *_: 1 / 0)
        app.run(job, "shop" if job == "namespace" else "")

    assert (app.cluster.status, "ZeroDivisionError" in app.problems["sync_failed"].message) == ("degraded", True)
    assert 'sync_errors_total{cluster="test"} 1' in client.get("/metrics").getvalue().decode()
    assert (app.sync().status, "sync_failed" in app.problems) == ("ok", False)
