"""What was read earlier never wins over what happened later."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from collectors.actions import settings as actions
from collectors.actors import Actor
from collectors.jobs import queue
from collectors.models import Activity, Cluster, Job, Namespace
from collectors.store import presence
from collectors.sync.jobs import sync_namespace_if_safe
from sizing.vpas.model import INSTANCE
from tests.fixtures import ENABLED
from tests.support.workloads import container

pytestmark = pytest.mark.storage


def start_goldilocks(kube):
    controller = container(image="example/goldilocks:4", args=["controller"])
    kube.deployment(kube.namespace("goldilocks"), "controller", [controller], pods=0)


# A full sync lists the nodes before it stores the cluster's info, and the checkpoints before it stores the namespaces.
BEFORE_CLUSTER_INFO, BEFORE_NAMESPACES = "/nodes", "checkpoints"


def test_slow_full_sync_does_not_undo_a_newer_toggle(app, kube, web, meanwhile):
    kube.deployment("shop", "cart")
    meanwhile("GET", BEFORE_NAMESPACES, lambda: app.change("shop", enabled=False))
    app.sync()
    assert (app.namespace("shop").enabled, kube.vpas("shop")) == (False, {})
    assert [row.state for row in app.rows("shop")] == ["no_vpa", "no_vpa"]


@pytest.mark.parametrize("known", [True, False])
def test_slow_full_sync_does_not_bring_back_a_deleted_namespace(app, kube, web, meanwhile, known):
    def delete():
        kube.delete_namespace("brief")
        sync_namespace_if_safe("test", "brief")

    kube.deployment(kube.namespace("brief"), "web")
    if known:
        app.sync()
    meanwhile("GET", BEFORE_NAMESPACES, delete)
    app.sync()
    assert (Namespace.objects.filter(name="brief").exists(), app.rows("brief")) == (False, [])

    kube.deployment(kube.namespace("brief"), "again")
    sync_namespace_if_safe("test", "brief")
    assert [row.workload_name for row in app.rows("brief")] == ["again"]


def test_slow_full_sync_does_not_remove_a_new_namespace(app, kube, web, meanwhile):
    def add():
        kube.deployment(kube.namespace("fresh"), "web")
        sync_namespace_if_safe("test", "fresh")

    meanwhile("GET", BEFORE_NAMESPACES, add)
    app.sync()
    assert [row.workload_name for row in app.rows("fresh")] == ["web"]


def test_earlier_read_does_not_remove_a_new_namespace_that_is_still_being_stored(app, web):
    earlier, later = app.cluster.next_read_sequence(), app.cluster.next_read_sequence()
    presence.rows_for(app.cluster, ["fresh"], later)
    presence.forget(app.cluster, ["fresh"], earlier)
    assert Namespace.objects.filter(name="fresh").exists()


@pytest.mark.parametrize("step", [BEFORE_CLUSTER_INFO, BEFORE_NAMESPACES])
def test_slow_full_sync_does_not_hide_that_goldilocks_has_started(app, kube, web, meanwhile, step):
    kube.deployment("shop", "cart")
    meanwhile("GET", step, lambda: (start_goldilocks(kube), app.sync()))
    app.sync()
    assert (list(kube.vpas("shop")), "standing_by" in app.problems) == (["goldilocks-web"], True)
    assert app.cluster.info.standby.manager == "goldilocks"


@pytest.mark.parametrize("by", ["toggle", "label"])
def test_writes_under_way_stop_at_a_newer_setting(app, kube, web, meanwhile, by):
    def switch_back_on():
        if by == "toggle":
            app.change("shop", enabled=True)
        else:
            kube.label("Namespace", "shop", ENABLED)
            queue.request("test", "namespace", "shop", priority=True)

    def uids():
        return {vpa["metadata"]["uid"] for vpa in kube.vpas("shop").values()}

    for name in ("cart", "mail"):
        kube.deployment("shop", name)
    app.sync()
    before = uids()
    kube.label("Namespace", "shop", dict.fromkeys(ENABLED, "false"))
    meanwhile("DELETE", "verticalpodautoscalers", switch_back_on)
    app.sync()
    # Only the one deletion that was in flight.
    assert (len(uids()), len(uids() & before)) == (3, 2)


def test_vpa_that_is_rightly_made_twice_is_no_finding(app, kube, web, proxy, meanwhile):
    def off_and_on_after_the_write(path, body):
        if "fieldManager" in path:
            proxy.rewrite = None
            with closing(connection):
                app.change("shop", enabled=False)
                actions.change(app.namespace("shop"), None, {"enabled": True}, Actor("tester"))
        return body

    kube.deployment("shop", "cart")
    proxy.rewrite = off_and_on_after_the_write
    app.sync()
    assert (len(kube.vpas("shop")), app.findings("shop", "cart")) == (2, {})


def test_namespace_waits_for_a_full_sync_after_a_long_pause(app, kube, web):
    Cluster.objects.update(last_sync=timezone.now() - timedelta(days=1))
    with kube.requests() as seen:
        sync_namespace_if_safe("test", "shop")
    assert (seen, Job.objects.get().kind) == ([], "cluster")


@pytest.mark.parametrize("rival", [None, "goldilocks", "installation"])
def test_toggle_after_a_long_pause_looks_for_a_rival_and_waits_for_no_full_sync(app, kube, web, rival):
    kube.deployment(kube.namespace("blog"), "web")
    app.sync()
    Cluster.objects.update(last_sync=timezone.now() - timedelta(days=1))
    if rival == "goldilocks":
        start_goldilocks(kube)
    elif rival:
        kube.label("vpa", "shop", "goldilocks-web", {INSTANCE: "production"})
    app.change("blog", enabled=True)
    assert (len(kube.vpas("blog")), Job.objects.get().kind) == (0 if rival else 1, "cluster")


def test_process_that_started_after_the_last_sync_looks_for_goldilocks_before_it_writes(app, kube, web):
    Cluster.objects.update(standby_checked_at=timezone.now() - timedelta(days=1))
    start_goldilocks(kube)
    kube.deployment("shop", "cart")
    sync_namespace_if_safe("test", "shop")
    assert (list(kube.vpas("shop")), app.cluster.info.standby.manager) == (["goldilocks-web"], "goldilocks")


@pytest.mark.parametrize("first_by", ["toggle", "label"])
def test_namespace_that_is_made_again_has_each_opt_in_recorded(app, kube, first_by):
    for by in (first_by, "label"):
        kube.namespace("brief")
        app.sync()
        if by == "toggle":
            app.change("brief", enabled=True)
        kube.label("Namespace", "brief", ENABLED)
        app.sync()
        kube.delete_namespace("brief")
        app.sync()
    assert list(Activity.objects.values_list("user", flat=True)) == [None, "tester" if first_by == "toggle" else None]
