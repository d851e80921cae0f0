"""Regressions in Chromium: they appear on an open page, and are reverted and dismissed there."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.test_demo import faults
from tests.fixtures import ENABLED
from tests.resizes.rollouts import LARGE, SMALL, replace_pods, set_containers
from tests.support.http import api
from tests.support.waiting import wait_for

expect.set_options(timeout=30_000)
SHOP = "/clusters/test/namespaces/shop/"
LONG = "a" * 50


def test_regressions_appear_are_accessible_and_can_be_reverted_and_dismissed(kube, spawn, page):
    kube.namespace("shop", labels=ENABLED)
    made = [kube.deployment("shop", name, [LARGE]) for name in (LONG, "web")]
    server = spawn("serve", kubeconfig=kube.kubeconfig()).ready(f"/api/v1{SHOP}workloads/deployment/web/")
    wait_for(lambda: "goldilocks-web" in kube.vpas("shop"))
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "256Mi")})
    page.add_init_script(Axe().axe_script)
    page.goto(server.url + SHOP)
    regressions, dialog = page.locator("#regressions"), page.get_by_role("dialog")

    for workload in made:
        set_containers(kube, workload, [SMALL])
    wait_for(lambda: api(server, "resizes/")["count"] == 2)
    for workload in made:
        kube.oom_kill(replace_pods(kube, workload, [SMALL])[0])
    expect(regressions).to_contain_text("2 resizes regressed")

    found = faults(page)
    page.get_by_role("link", name="Revert all").click()
    expect(dialog.locator("#commands")).to_contain_text(f"deployment/{LONG} --patch")
    found += faults(page)
    assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Revert all")).to_be_focused()
    regressions.get_by_role("listitem").filter(has_text=LONG).get_by_role("link", name="Dismiss").click()
    expect(dialog).to_contain_text("This can't be undone.")
    found += faults(page)
    dialog.get_by_role("button", name="Dismiss").click()
    expect(dialog).to_be_hidden()
    expect(regressions).to_contain_text("1 resize regressed")

    for path in (f"{SHOP}workloads/deployment/web/", "/savings/resizes/"):
        page.goto(server.url + path)
        found += faults(page)
    page.get_by_label("Search by name or team").fill("shop / web")
    expect(page.locator("#table tbody tr")).to_have_count(1)
    assert not found, "\n".join(found)
