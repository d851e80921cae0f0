"""The dialog for Auto in Chromium, on a phone."""

from playwright.sync_api import expect

from tests.fixtures import ENABLED
from tests.support.waiting import wait_for
from tests.support.workloads import container

expect.set_options(timeout=30_000)
SHOP = "/clusters/test/namespaces/shop/"
LONG = "a" * 63


def test_confirm_brings_a_new_blocker_into_view_and_changes_nothing(kube, spawn, page):
    kube.namespace("shop", labels=ENABLED)
    names = [LONG, *(f"web-{number}" for number in range(5))]
    for name in names:
        kube.deployment("shop", name, [container(cpu="500m", memory="512Mi", memory_limit="1Gi")], replicas=2)
    kube.node(memory="7Gi")
    server = spawn("serve", kubeconfig=kube.kubeconfig()).ready(f"/api/v1{SHOP}workloads/deployment/{LONG}/")
    wait_for(lambda: len(kube.vpas("shop")) == len(names))
    for name in names:
        kube.recommend("shop", f"goldilocks-{name}", {"app": ("100m", "256Mi")})
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{server.url}{SHOP}settings/")
    dialog = page.get_by_role("dialog")
    page.get_by_label("Strategy").select_option("Auto")
    page.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("6 workloads would restart")
    expect(dialog.get_by_role("button", name="Confirm")).not_to_be_in_viewport()

    kube.recommend("shop", f"goldilocks-{LONG}", {"app": ("100m", "7800Mi")})
    dialog.get_by_role("button", name="Confirm").click()

    expect(dialog.get_by_role("heading", name="would not come back")).to_be_in_viewport(ratio=1)
    assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert "justright/strategy" not in kube.get("Namespace", "shop")["metadata"].get("annotations", {})
    dialog.get_by_role("button", name="Confirm").click()
    wait_for(lambda: {vpa["spec"]["updatePolicy"]["updateMode"] for vpa in kube.vpas("shop").values()} == {"Recreate"})
