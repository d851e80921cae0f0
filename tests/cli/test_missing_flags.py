"""A one-off command that lacks the server's flags takes nothing away."""

import pytest
from click.testing import CliRunner

from collectors.models import Account, Cluster, HistoryPoint, Namespace, Workload
from dashboard.cli import justright, syncing
from tests.fixtures import ENABLED

LABEL = next(iter(ENABLED))


@pytest.fixture
def run(app, kube, settings, monkeypatch):
    """Runs a command on the test's database. Afterwards `app` is the server again."""
    monkeypatch.setattr(syncing, "start", lambda config: setattr(settings, "JUSTRIGHT", config.options))
    kube.deployment(kube.namespace("shop"), "web", labels={"owner": "retail"})

    def invoke(*arguments):
        server = app.options
        flags = ["--kubeconfig", server.kubeconfig, "--context", "test"]
        result = CliRunner().invoke(justright, [*arguments, *flags], catch_exceptions=False)
        settings.JUSTRIGHT = server
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


def stored():
    return [list(model.objects.order_by("pk").values()) for model in (Account, HistoryPoint)] + [
        list(Namespace.objects.order_by("name").values_list("name", "enabled", "managed_vpas")),
        list(Workload.objects.order_by("key").values_list("snapshot_digest")),
    ]


@pytest.mark.parametrize(
    "flags",
    [
        {"on_by_default": True},
        {"include_namespaces": ("shop",), "exclude_namespaces": ("shop",)},
        {"on_by_default": True, "instance": "prod", "team_label": "owner", "ignore_controller_kind": ("statefulset",)},
    ],
)
def test_sync_changes_no_vpa_history_or_account_of_the_server(app, kube, run, flags):
    kube.statefulset("shop", "db")
    app.configure(**flags)
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "256Mi")})
    app.sync()
    vpas, before = kube.vpas("shop"), stored()

    run("sync")

    assert (kube.vpas("shop"), stored()) == (vpas, before)


def test_switching_another_namespace_leaves_the_ledger(app, kube, run):
    app.configure(on_by_default=True)
    kube.namespace("other")
    app.sync()
    accounts = list(Account.objects.values())

    run("create-vpas", "-n", "other")
    run("delete-vpas", "-n", "other")

    assert (list(Account.objects.values()), app.namespace("shop").enabled) == (accounts, True)
    assert list(kube.vpas("shop")) == ["goldilocks-web"]


@pytest.mark.parametrize("has_database", [True, False])
def test_only_an_opt_out_or_a_deleted_workload_removes_a_vpa(app, kube, run, has_database):
    gone, disabled = kube.deployment("shop", "gone"), kube.deployment("shop", "disabled")
    for name in ("excluded", "off"):
        kube.deployment(kube.namespace(name), "web")
    app.configure(on_by_default=True)
    app.sync()
    if not has_database:
        Cluster.objects.all().delete()
    kube.delete(gone)
    kube.patch(disabled, {"metadata": {"labels": {"justright/strategy": "Disabled"}}})
    kube.patch(kube.get("Namespace", "off"), {"metadata": {"labels": {LABEL: "false"}}})
    kube.deployment("shop", "new")

    output = run("sync", "--exclude-namespaces", "excluded")
    run("sync", "--exclude-namespaces", "excluded")

    assert [list(kube.vpas(name)) for name in ("shop", "excluded", "off")] == [["goldilocks-web"], [], []]
    assert "the VPAs of shop are kept" in output


def test_label_that_was_removed_is_an_opt_out_unless_the_server_enables_all(app, kube, run):
    def sync_with_label_then_without():
        kube.patch(kube.get("Namespace", "shop"), {"metadata": {"labels": ENABLED}})
        run("sync")
        assert kube.vpas("shop")
        kube.patch(kube.get("Namespace", "shop"), {"metadata": {"labels": {LABEL: None}}})
        run("sync")
        return list(kube.vpas("shop"))

    assert sync_with_label_then_without() == []
    app.configure(on_by_default=True)
    app.sync()
    assert sync_with_label_then_without() == ["goldilocks-web"]


def test_flags_of_a_dry_run_cause_no_write_later(app, kube, run):
    kube.deployment(kube.namespace("labelled", labels=ENABLED), "web")
    app.sync()
    app.configure(dry_run=True, on_by_default=True, ignore_controller_kind=("deployment",))
    app.sync()

    with kube.requests() as seen:
        run("sync")

    assert not seen.writes
