"""PATCH, its dry run, and the activity log."""

import pytest

from tests.api.support import SHOP, WEB
from tests.fixtures import ENABLED


@pytest.fixture
def shop(app, kube):
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", replicas=2)
    kube.deployment("shop", "cart", replicas=2)
    app.sync()


def names(changes):
    return [change["name"] for change in changes]


def test_patch_reaches_the_cluster_and_the_log_and_null_clears(api, app, kube, shop):
    answer = api.patch(WEB, {"update_mode": " initial ", "exclude_containers": "proxy, logs"})
    assert (answer["update_mode"], answer["exclude_containers"]) == ("Initial", ["proxy", "logs"])
    assert answer["effective"]["update_mode"] == {"value": "Initial", "origin": "workload"}
    app.work()
    assert kube.vpas("shop")["goldilocks-web"]["spec"]["updatePolicy"] == {"updateMode": "Initial"}

    assert api.patch(WEB, {"update_mode": None})["effective"]["update_mode"] == {"value": "Off", "origin": "default"}
    assert api.patch(SHOP, b'\xef\xbb\xbf{"enabled": false}')["enabled"] is False
    app.work()
    assert kube.vpas("shop") == {}
    switched, cleared, _ = api.get("activity/")["results"]
    assert (switched["workload"], switched["before"], switched["after"]) == (
        None,
        {"enabled": True},
        {"enabled": False},
    )
    assert (cleared["kind"], cleared["after"], cleared["outcome"]) == ("deployment", {"update_mode": None}, "applied")
    assert api.get("activity/?workload=web&outcome=applied")["count"] == 2


def test_dry_run_tells_what_would_happen_and_writes_nothing(api, kube, shop):
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    with kube.requests() as seen:
        auto = api.patch(f"{SHOP}?dry_run=true", {"strategy": "Auto"})
        compare = api.patch(f"{WEB}?dry_run=True", {"compare_with": ["frugal"]})
        off = api.patch(f"{SHOP}?dry_run=1", {"enabled": False})

    assert (names(auto["changed"]), auto["created"], auto["deleted"]) == (["goldilocks-cart", "goldilocks-web"], [], [])
    modes = [auto["changed"][0][spec]["updatePolicy"]["updateMode"] for spec in ("spec_before", "spec")]
    assert (modes, auto["disruptive"], auto["restarts"]) == (["Off", "Recreate"], True, 1)
    assert [(r["workload"], r["action"]) for r in auto["restarting"]] == [("web", "evict")]
    assert auto["unforeseeable"] == [{"kind": "Deployment", "workload": "cart"}]
    assert (names(compare["created"]), compare["disruptive"], compare["restarts"]) == (["compare-frugal-web"], False, 0)
    assert (names(off["deleted"]), off["loses_history"]) == (["goldilocks-cart", "goldilocks-web"], True)
    assert not seen.writes
    assert api.get("activity/")["count"] == 0
    assert api.get(SHOP)["strategy"] is None


def test_a_slip_in_dry_run_is_never_a_real_write(api, kube, shop):
    slips = ["dry_run", "dry_run=", "dry_run=ture", "dry_run=All", "dry_run=true&dry_run=false", "dry_run=true%00"]
    slips += ["dryrun=true", "dryRun=All", "dry-run=true", "DRY_RUN=true", "preview=true", "?dry_run=true"]
    with kube.requests() as seen:
        for query in slips:
            assert query.partition("=")[0] in api.patch(f"{SHOP}?{query}", {"enabled": False}, 400)
        assert "dry_run" in api.patch(SHOP, {"enabled": False, "dry_run": True}, 400)
        assert "dry_run" in api.call("POST", "clusters/test/sync/?dry_run=true", status=400)
    assert not seen.writes


def test_refusals_have_their_status_and_reason_and_are_logged(api, app, kube, shop, tmp_path):
    error = api.patch(WEB, {"min_replicas": 0, "enabled": True, "strategy": "Auto"}, 400)
    assert error.keys() == {"detail", "min_replicas", "enabled"}

    app.configure(read_only=True)
    [command] = api.patch(WEB, {"min_replicas": 2}, 403)["commands"]
    assert command.startswith("kubectl annotate")
    assert "--read-only" in api.patch(f"{WEB}?dry_run=true", {"min_replicas": 2})["note"]

    app.configure(read_only=False, kubeconfig=kube.restricted({"deployments": ["patch"]}))
    assert "deployments" in api.patch(WEB, {"min_replicas": 2}, 403)["detail"]

    kube.refuse("Namespace", message="Ask the platform team")
    assert "Ask the platform team" in api.patch(SHOP, {"enabled": False}, 409)["detail"]

    app.configure(kubeconfig=tmp_path / "missing")
    api.patch(SHOP, {"enabled": False}, 503)
    assert api.get("activity/?outcome=refused")["count"] == 5
    assert kube.get("Namespace", "shop")["metadata"]["labels"].items() >= ENABLED.items()
