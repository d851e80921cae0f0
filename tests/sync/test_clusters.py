"""Knowing a cluster by its UID, and keeping its data through failures and races."""

from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from collectors import tasks
from collectors.cluster.gateway import Forbidden, Unreachable
from collectors.models import Cluster, Job, Namespace, OomKill
from collectors.options import Source
from collectors.sync import cluster as full
from collectors.sync import identity, presence, store
from tests.fixtures import ENABLED
from tests.support.workloads import container

pytestmark = pytest.mark.storage


@pytest.fixture
def web(app, kube):
    made = kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    app.sync()
    return made


def meanwhile(monkeypatch, module, name, event):
    """Has the event come just before the next call of that function."""
    real = getattr(module, name)

    def delayed(*arguments):
        monkeypatch.setattr(module, name, real)
        event()
        return real(*arguments)

    monkeypatch.setattr(module, name, delayed)


def test_renamed_context_keeps_its_data(app, web):
    before = app.cluster.pk
    app.configure(sources=(Source("prod", "test"),))
    identity.register()
    app.sync(name="prod")
    assert list(Cluster.objects.values_list("pk", "name")) == [(before, "prod")]


def test_context_that_leads_to_another_cluster_starts_afresh(app, web):
    Cluster.objects.update(uid="the-one-before")
    assert app.sync().uid != "the-one-before"
    assert list(Cluster.objects.filter(name=None).values_list("uid", flat=True)) == ["the-one-before"]
    assert Namespace.objects.filter(name="shop").count() == 2


def test_one_cluster_under_two_names_is_synced_once(app, web):
    app.configure(sources=(Source("test", "test"), Source("twin", "test")))
    with pytest.raises(Unreachable, match="twin is the same cluster as test"):
        app.sync(name="twin")
    assert Namespace.objects.filter(name="shop").count() == 1


def test_failed_read_keeps_the_data_and_says_that_it_is_old(app, kube, web):
    last_sync = app.cluster.last_sync
    app.configure(kubeconfig=kube.kubeconfig(token="expired"))
    with pytest.raises(Unreachable):
        app.sync()
    assert (app.cluster.status, app.cluster.stale, app.cluster.last_sync) == ("unreachable", True, last_sync)
    assert len(app.rows("shop")) == 1


def test_forbidden_namespaces_delete_nothing(app, kube, web):
    app.configure(kubeconfig=kube.restricted({"namespaces": ["list"]}))
    with pytest.raises(Forbidden):
        app.sync()
    assert "namespaces" in app.problems["forbidden"].message
    assert (len(app.rows("shop")), len(kube.vpas("shop"))) == (1, 1)


def test_deleted_namespace_goes_and_its_kills_stay(app, kube, web):
    kube.oom_kill(kube.pods(web)[0])
    app.sync()
    app.sync()
    kube.delete_namespace("shop")
    app.sync()
    assert (Namespace.objects.filter(name="shop").count(), app.rows("shop"), OomKill.objects.count()) == (0, [], 1)


def test_kill_is_remembered_after_its_pod_has_gone(app, kube, web):
    [pod] = kube.pods(web)
    kube.oom_kill(pod)
    app.sync()
    kube.delete(pod)
    app.sync()
    assert "once" in app.findings("shop", "web")["oom_killed"]


def test_slow_full_sync_does_not_undo_a_newer_toggle(app, kube, web, monkeypatch):
    kube.deployment("shop", "cart")
    meanwhile(monkeypatch, store, "store", lambda: app.change("shop", enabled=False))
    app.sync()
    assert (app.namespace("shop").enabled, kube.vpas("shop")) == (False, {})
    assert [row.state for row in app.rows("shop")] == ["no_vpa", "no_vpa"]


@pytest.mark.parametrize("known", [True, False])
def test_slow_full_sync_does_not_bring_back_a_deleted_namespace(app, kube, web, monkeypatch, known):
    def delete():
        kube.delete_namespace("brief")
        tasks.sync_namespace("test", "brief")

    kube.deployment(kube.namespace("brief"), "web")
    if known:
        app.sync()
    meanwhile(monkeypatch, store, "store", delete)
    app.sync()
    assert (Namespace.objects.filter(name="brief").exists(), app.rows("brief")) == (False, [])

    kube.deployment(kube.namespace("brief"), "again")
    tasks.sync_namespace("test", "brief")
    assert [row.workload_name for row in app.rows("brief")] == ["again"]


def test_slow_full_sync_does_not_remove_a_new_namespace_that_is_being_stored(app, kube, web, monkeypatch):
    earlier = app.cluster.take_ticket()
    kube.deployment(kube.namespace("fresh"), "web")
    meanwhile(monkeypatch, store, "commit", lambda: presence.forget(app.cluster, ["fresh"], earlier))
    tasks.sync_namespace("test", "fresh")
    assert [row.workload_name for row in app.rows("fresh")] == ["web"]


@pytest.mark.parametrize(("module", "step"), [(full, "survey"), (store, "store")])
def test_slow_full_sync_does_not_hide_that_goldilocks_has_started(app, kube, web, monkeypatch, module, step):
    def start_goldilocks():
        controller = container(image="example/goldilocks:4", args=["controller"])
        kube.deployment(kube.namespace("goldilocks"), "controller", [controller], pods=0)
        app.sync()

    kube.deployment("shop", "cart")
    meanwhile(monkeypatch, module, step, start_goldilocks)
    app.sync()
    assert (list(kube.vpas("shop")), "standing_by" in app.problems) == (["goldilocks-web"], True)
    assert app.cluster.survey.standby.manager == "goldilocks"


def test_failing_credential_plugin_is_not_taken_for_a_missing_permission(app, kube):
    path = kube.kubeconfig()
    config = yaml.safe_load(path.read_text())
    config["users"][0]["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    path.write_text(yaml.safe_dump(config))
    app.configure(kubeconfig=path)
    with pytest.raises(Unreachable, match="gave no credentials"):
        app.sync()
    kube.kubeconfig(path=path)
    assert app.sync().status == "ok"


def test_namespace_waits_for_a_full_sync_after_a_long_pause(app, kube, web):
    Cluster.objects.update(last_sync=timezone.now() - timedelta(days=1))
    with kube.requests() as seen:
        tasks.sync_namespace("test", "shop")
    assert (seen, Job.objects.get().task) == ([], "cluster")
