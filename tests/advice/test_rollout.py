"""A rollout under the real controllers and a quota."""

from tests.fixtures import ENABLED
from tests.support.waiting import wait_for
from tests.support.workloads import container


def test_recommended_patch_rolls_out_under_a_quota_where_the_target_stalls(app, kube, controllers, client, tmp_path):
    def has_counted(amount):
        return kube.get(quota)["status"]["used"]["requests.memory"] == amount

    def requests():
        return [pod["spec"]["containers"][0]["resources"]["requests"]["memory"] for pod in kube.pods(web)]

    kube.namespace("shop", labels=ENABLED)
    quota = kube.quota("shop", {"requests.memory": "2Gi"})
    kube.await_quota("shop")
    web = controllers.deployment("shop", "web", [container("app", "100m", "512Mi")], replicas=2)
    wait_for(lambda: has_counted("1Gi"))
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "1200Mi")})
    kube.checkpoint("shop", "goldilocks-web", days=9)
    app.sync()

    patch = client.get("/api/v1/clusters/test/namespaces/shop/workloads/deployment/web/patch/")
    (tmp_path / "patch.yaml").write_bytes(patch.content)
    kube.kubectl("patch", "-n", "shop", "deployment/web", "--patch-file", tmp_path / "patch.yaml")
    controllers.rolled_out(web)
    # Two pods and a rollout's third have room for 682Mi each.
    assert requests() == ["672Mi", "672Mi"]

    wait_for(lambda: has_counted("1344Mi"))
    app.sync()
    row = app.row("shop", "web")
    assert (row.memory_suggested, row.held_back_by) == (row.memory_request, ["quota"])

    kube.kubectl("set", "resources", "-n", "shop", "deployment/web", "--requests=memory=1200Mi")
    assert "exceeded quota: budget" in controllers.refusal(web)
    assert requests() == ["672Mi", "672Mi"]
    app.sync()
    assert "refuses some of its pods" in app.findings("shop", "web")["unhealthy"]
