"""A setting that no VPA follows is never shown as in force, or logged as applied."""

import pytest

from collectors.models import Activity
from sizing.settings.keys import SETTINGS
from tests.fixtures import ENABLED
from tests.prometheus.shop import Shop

SHOP = "/clusters/test/namespaces/shop/"
WEB = f"{SHOP}workloads/deployment/web/"
AUTO = {"justright/strategy": "Auto"}


@pytest.fixture
def without_vpa(app, kube, prometheus):
    """A cluster without the VPA's CRD, whose advice comes from Prometheus."""
    kube.remove_vpa_crd()
    shop = Shop(app, kube, prometheus)
    shop.connect()
    shop.deploy(days=2)
    shop.sync()


def patch(client, path, **settings):
    return client.patch(f"/api/v1{path}", settings, content_type="application/json")


def in_force(page, field):
    return page.one(data_live=field).text


def outcomes(client):
    return [entry["outcome"] for entry in client.get("/api/v1/activity/").json()["results"]]


def test_without_the_vpa_only_settings_that_shape_the_advice_are_saved(app, without_vpa, visit, client):
    health = visit("/clusters/").text
    assert ("The VPA is not installed" in health, "webhook" in health) == (True, False)
    assert client.get("/api/v1/clusters/test/").json()["vpa_installed"] is False
    assert in_force(visit(f"{WEB}settings/"), "recommender") == "justright-balanced (on Prometheus' history)"

    useless = {"strategy": "Auto", "update_mode": "Initial", "min_replicas": "1", "compare_with": "justright-safe"}
    for read_only in (True, False):
        app.configure(read_only=read_only)
        for path in (SHOP, WEB):
            for field, value in (useless | {"recommender": "frugal"}).items():
                page = visit(f"{path}settings/").press("Save", {field: value})
                assert (page.status, "The VPA is not installed" in page.text) == (409, True), field
                assert patch(client, f"{path}?dry_run=true", **{field: value}).status_code == 409
        dialog = visit(f"{SHOP}settings/").press("Preview", recommender="justright-safe")
        assert "No VPA is created, changed or deleted." in dialog.text
        assert patch(client, f"{SHOP}?dry_run=true", recommender="justright-safe").json()["created"] == []
    assert "applied" not in outcomes(client)

    page = visit(f"{WEB}policy/")
    assert "The policy still bounds its advice from Prometheus, and so the patch." in page.text
    assert "Saved the resource policy" in page.press("Save", {"entry-0-min_cpu": "300m"}).text
    assert (app.row("shop", "web").cpu_suggested, outcomes(client)[0]) == (300, "applied")


def test_auto_that_was_set_with_kubectl_is_a_problem_without_the_vpa(app, kube, without_vpa, visit, client):
    kube.patch(kube.get("Namespace", None, "shop"), {"metadata": {"annotations": AUTO}})
    app.sync()

    assert (app.cluster.status, list(app.problems)) == ("degraded", ["vpa_crd_missing"])
    assert outcomes(client) == ["vpa_refused"]
    assert "Recreate: not in force" in visit("/").text
    for path in (SHOP, WEB):
        page = visit(f"{path}settings/")
        assert in_force(page, "strategy") == "Recommend (there is no VPA; the setting is Auto)"
        assert "Not in force on Deployment web." in page.text

    patch(client, SHOP, enabled=False)
    [warning] = patch(client, f"{SHOP}?dry_run=true", enabled=True).json()["warnings"]
    assert "Once it is installed, it can restart or resize pods" in warning
    assert patch(client, SHOP, enabled=True, strategy="Recommend").json()["refusals"] == []
    app.sync()
    assert (app.cluster.status, app.problems) == ("ok", {})


def test_under_read_only_auto_is_not_in_force_until_something_writes_the_vpas(app, kube, visit):
    app.configure(read_only=True)
    kube.namespace("shop", labels=ENABLED, annotations=AUTO | {"justright/compare-with": "justright-safe"})
    kube.deployment("shop", "web")
    app.sync()
    for path in (SHOP, WEB):
        page = visit(f"{path}settings/")
        assert in_force(page, "update_mode") == "Off (there is no VPA; the setting is Recreate)"
        assert in_force(page, "compare_with") == "not set (there is no VPA; the setting is justright-safe)"

    app.configure(read_only=False)
    app.sync()
    assert in_force(visit(f"{SHOP}settings/"), "update_mode") == "Recreate (set here)"


@pytest.mark.storage
def test_the_log_tells_a_refused_mode_from_an_applied_setting(app, kube, shop, visit, client):
    kube.refuse("vpa", message="Change freeze", operations=("UPDATE",))
    app.change("shop", "web", strategy="Auto")
    app.change("shop", "web", hold="cpu")
    kube.patch(
        kube.get("Namespace", None, "shop"), {"metadata": {"annotations": {SETTINGS["recommender"].key: "frugal"}}}
    )
    app.sync()

    assert outcomes(client) == ["vpa_refused", "applied", "vpa_refused"]
    rows = visit("/activity/?outcome=vpa_refused").rows
    assert [("Change freeze" in row, row.endswith("Saved, not applied")) for row in rows] == [(True, True)] * 2


def test_a_refusal_that_only_the_sync_meets_reaches_the_log(app, kube, shop, monkeypatch):
    monkeypatch.setattr("collectors.actions.refused.MAX_TRIED", 0)
    kube.refuse("vpa", message="Change freeze", operations=("UPDATE",))
    app.change("shop", strategy="Auto")
    entry = Activity.objects.get()
    assert (entry.user, entry.outcome, "Change freeze" in entry.reason) == ("tester", "vpa_refused", True)


@pytest.mark.storage
def test_a_namespace_in_recommend_shows_the_workloads_that_stay_in_auto(app, kube, shop, visit, client):
    kube.deployment("shop", "cart")
    app.sync()
    app.change("shop", strategy="Auto")
    app.change("shop", "web", strategy="Auto")

    dialog = visit(f"{SHOP}settings/").press("Save", strategy="Recommend")
    assert "A VPA goes on setting the pods of deployment/web." in dialog.text
    dialog.press("Confirm")
    app.work()

    assert in_force(visit(f"{SHOP}settings/"), "strategy") == "Recommend (set here, but 1 workload is in Auto)"
    assert client.get(f"/api/v1{SHOP}").json()["totals"]["active_vpas"] == 1
    for path in ("/", SHOP):
        assert [row.split()[0] for row in visit(path).follow("1 workload in Auto").rows] == ["web"]
