"""The record of what changed about each workload."""

from datetime import timedelta

import pytest
from django.utils import timezone

from collectors.models import WorkloadChange
from collectors.store.history.prune import prune

pytestmark = pytest.mark.storage


def recorded(app):
    app.sync()
    found = list(WorkloadChange.objects.order_by("pk"))
    WorkloadChange.objects.all().delete()
    return found


def aspects(app):
    return [change.aspects for change in recorded(app)]


def test_what_people_would_want_to_know_is_recorded_once_and_a_drifting_target_is_not(app, kube, web):
    assert aspects(app) == []
    kube.checkpoint("shop", "goldilocks-web", cpu={1: 1}, memory={1: 1})
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    assert aspects(app) == [["verdict"]]
    kube.recommend("shop", "goldilocks-web", {"app": ("150m", "300Mi")})
    assert aspects(app) == []

    path = "/spec/template/spec/containers/0/resources/requests/cpu"
    kube.patch(web, [{"op": "replace", "path": path, "value": "400m"}])
    [change] = recorded(app)
    before, after = change.before["app"], change.after["app"]
    assert ("resized" in change.aspects, change.workload_key) == (True, app.workload("shop", "web").key)
    assert (before.requests.cpu, before.suggested.cpu, after.requests.cpu) == (500, 150, 400)

    kube.oom_kill(kube.pods(web)[0])
    assert "oom_killed" in recorded(app)[0].after["app"].findings
    cart = kube.statefulset("shop", "cart")
    assert aspects(app) == [["added"]]
    kube.delete(cart)
    assert aspects(app) == [["removed"]]


def test_record_is_kept_for_a_week(app, kube, web):
    kube.statefulset("shop", "cart")
    app.sync()
    for days, left in ((6, 1), (8, 0)):
        prune(app.cluster, timezone.now() + timedelta(days=days))
        assert WorkloadChange.objects.count() == left


def test_workloads_come_and_go_with_their_namespace(app, kube, web):
    app.sync()
    kube.deployment(kube.namespace("preview"), "web")
    assert aspects(app) == [["added"]]
    kube.delete_namespace("preview")
    [change] = recorded(app)
    assert (change.aspects, change.before["app"].requests.cpu) == (["removed"], 500)
