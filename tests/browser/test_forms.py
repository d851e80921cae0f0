"""The settings and policy forms in Chromium, while others change the same things."""

from playwright.sync_api import expect

from tests.fixtures import ENABLED
from tests.support.http import call
from tests.support.workloads import container

expect.set_options(timeout=30_000)
WEB = "/clusters/test/namespaces/shop/workloads/deployment/web/"
LONG = "a" * 63


def test_open_forms_follow_the_cluster_and_keep_what_is_typed(kube, spawn, page):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", [container(cpu="500m", memory="512Mi"), container("proxy")], replicas=2)
    kube.deployment("shop", LONG, pods=0)
    server = spawn("serve", kubeconfig=kube.kubeconfig()).ready(f"/api/v1{WEB}")
    save, dialog = page.get_by_role("button", name="Save"), page.get_by_role("dialog")
    page.expected_errors += ["409"]

    def someone_else_sets(**settings):
        assert call(server, "PATCH", f"/api/v1{WEB}", settings).status == 200

    page.goto(f"{server.url}{WEB}settings/")
    page.get_by_label("Minimum replicas").fill("4")
    someone_else_sets(min_replicas=3, strategy="Auto")
    expect(page.locator("[data-live=update_mode]")).to_have_text("Recreate (set here)")
    save.click()
    expect(page.locator("#editor")).to_contain_text("Someone else has set this to 3")
    expect(page.get_by_label("Minimum replicas")).to_have_value("4")

    kube.refuse("vpa", message="Change freeze", operations=("UPDATE",))
    page.goto(f"{server.url}{WEB}settings/")
    page.get_by_label("Strategy").select_option("Recommend")
    save.click()
    expect(page.locator("[data-live=notices]")).to_contain_text("Change freeze")
    kube.stop_refusing()
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator("[data-live=strategy]")).to_have_text("Recommend (set here)")

    page.get_by_role("link", name="Resource policy").click()
    page.get_by_label("OOM bump ratio").first.fill("2")
    someone_else_sets(resource_policy={"containerPolicies": [{"containerName": "proxy", "mode": "Off"}]})
    expect(page.locator("[data-live=resource_policy]")).to_contain_text("for proxy: mode Off")
    save.click()
    expect(page.locator("[data-live=resource_policy]")).to_contain_text("oomBumpUpRatio 2; for proxy: mode Off")
    expect(page.locator("#editor")).to_contain_text("app: at least 1,024Mi")

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{server.url}/clusters/test/namespaces/shop/activity/")
    assert page.locator("#table .scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
    page.get_by_label("Recommender of shop").select_option("justright-safe")
    expect(dialog).to_contain_text(f"goldilocks-{LONG}")
    assert dialog.locator(".listing").evaluate("table => table.scrollWidth <= table.clientWidth")
