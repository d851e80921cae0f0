"""The commands that sync once, as real processes."""

from tests.fixtures import ENABLED


def test_create_and_delete_vpas_touch_one_namespace(spawn, kube, tmp_path):
    kube.deployment(kube.namespace("shop"), "web")
    kube.deployment(kube.namespace("other", labels=ENABLED), "web")
    common = {"kubeconfig": kube.kubeconfig(), "data_dir": tmp_path}

    assert spawn("create-vpas", "-n", "shop", **common).wait() == 0
    assert (list(kube.vpas("shop")), kube.vpas("other")) == (["goldilocks-web"], {})

    assert spawn("delete-vpas", "-n", "shop", **common).wait() == 0
    assert kube.vpas("shop") == {}
    assert kube.get("Namespace", "shop")["metadata"]["labels"]["goldilocks.fairwinds.com/enabled"] == "false"


def test_adopting_in_a_dry_run_lists_every_change_and_makes_none(spawn, kube):
    kube.namespace("shop", labels=ENABLED)
    labels = {"creator": "Fairwinds", "source": "goldilocks"}
    kube.vpa("shop", "goldilocks-web", kube.deployment("shop", "web"), "Recreate", labels=labels)
    kube.deployment("shop", "cart")
    with kube.requests() as seen:
        sync = spawn("sync", "--adopt", "--dry-run", kubeconfig=kube.kubeconfig())
        assert sync.wait() == 0
    assert not seen.writes
    assert "shop: would adopt VPA goldilocks-web for deployment/web (mode Recreate to Off)" in sync.stdout
    assert "shop: would create VPA goldilocks-cart" in sync.stdout
