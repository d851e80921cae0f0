"""Back, Forward and reload in Chromium: a control shows what it would send, and what the rest of the page shows."""

from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

CHECKOUT = "clusters/demo/namespaces/checkout/"
ORDERS = f"{CHECKOUT}workloads/deployment/orders/"


def leave_and_come_back(page):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Health").click()
    page.wait_for_url("**/clusters/")
    page.go_back()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Kustomize component").click()
    files = ZipFile(download.value.path()).namelist()
    return {name for name in ("pricing", "orders", "checkout") if any(f"_{name}." in file for file in files)}


def test_ticked_workloads_outlast_back_forward_and_reload(demo_site, page):
    page.goto(demo_site)
    page.get_by_role("link", name="checkout", exact=True).click()
    page.get_by_label("Export pricing").check()
    page.get_by_label("Export orders").check()
    for travel in (lambda: leave_and_come_back(page), page.reload, lambda: (page.go_back(), page.go_forward())):
        travel()
        expect(page.get_by_label("Export pricing")).to_be_checked()
        assert exported(page) == {"pricing", "orders"}

    page.get_by_label("Search by name").fill("orders")
    expect(page.get_by_label("Export pricing")).to_have_count(0)
    leave_and_come_back(page)
    expect(page.locator("#export-ticked")).to_have_text("2 ticked; not shown here: pricing")
    page.get_by_role("button", name="Show the diff").click()
    page.wait_for_url("**/proposals/*/")
    log = page.request.get(f"{demo_site}api/v1/activity/?limit=1").json()["results"]
    assert sorted(log[0]["after"]["proposal"]["workloads"]) == ["deployment/orders", "deployment/pricing"]

    page.goto(demo_site + CHECKOUT)
    expect(page.locator("#table input:checked")).to_have_count(0)


def test_a_tick_stays_with_its_namespace_when_the_rows_have_moved(demo_site, page):
    page.goto(f"{demo_site}?ordering=enabled")
    page.get_by_label("Tick storefront").check()
    page.goto(f"{demo_site}clusters/")
    assert page.request.patch(f"{demo_site}api/v1/clusters/demo/namespaces/search/", data={"enabled": False}).ok
    page.go_back()

    expect(page.locator("tbody input:checked")).to_have_attribute("value", "demo/storefront")
    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_role("dialog")).to_contain_text("Switch off storefront?")
    assert page.request.patch(f"{demo_site}api/v1/clusters/demo/namespaces/search/", data={"enabled": True}).ok


@pytest.mark.parametrize(
    ("path", "control"),
    [(ORDERS, ".what-if [name=percentile]"), (f"{ORDERS}policy/", "[name$='0-max_cpu']"), ("", "[name=search]")],
)
def test_a_control_is_not_restored_without_what_it_stands_for(demo_site, page, path, control):
    """What-if's charts, the policy entry at that position, and the filtered table all come afresh from the server."""
    page.goto(demo_site + path)
    page.route("**/?search=*", lambda route: None)
    before = page.locator(control).input_value()
    page.locator(control).fill("50")
    leave_and_come_back(page)
    expect(page.locator(control)).to_have_value(before)


def test_a_settings_form_asks_before_it_is_left_and_comes_back_without_undoing_anything(demo_site, page):
    api, questions = f"{demo_site}api/v1/{ORDERS}", []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    page.goto(f"{demo_site}{ORDERS}settings/")
    page.get_by_label("Minimum replicas").fill("7")
    page.get_by_role("link", name="Health").click()
    page.wait_for_url("**/clusters/")
    assert page.request.patch(api, data={"hold": "cpu"}).ok
    page.go_back()

    page.get_by_label("Minimum replicas").fill("5")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("Saved the settings")
    saved = page.request.get(api).json()
    assert (saved["min_replicas"], saved["hold"], questions) == (5, "cpu", ["beforeunload"])
