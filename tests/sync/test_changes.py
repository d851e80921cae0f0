"""The record of what changed about each workload."""

from datetime import timedelta

import pytest
from django.utils import timezone

from collectors.models import WorkloadChange
from collectors.store.history.prune import prune

pytestmark = pytest.mark.storage


def recorded(app):
    app.sync()
    kinds = list(WorkloadChange.objects.order_by("pk").values_list("kind", flat=True))
    WorkloadChange.objects.all().delete()
    return kinds


def test_an_edit_is_recorded_once_and_new_advice_is_not(app, kube, web):
    assert recorded(app) == []
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    kube.oom_kill(kube.pods(web)[0])
    assert recorded(app) == []

    path = "/spec/template/spec/containers/0/resources/requests/cpu"
    kube.patch(web, [{"op": "replace", "path": path, "value": "400m"}])
    assert (recorded(app), recorded(app)) == (["resized"], [])
    cart = kube.statefulset("shop", "cart")
    assert recorded(app) == ["added"]
    kube.delete(cart)
    assert recorded(app) == ["removed"]


def test_record_is_kept_for_a_week(app, kube, web):
    kube.statefulset("shop", "cart")
    app.sync()
    for days, left in ((6, 1), (8, 0)):
        prune(app.cluster, timezone.now() + timedelta(days=days))
        assert WorkloadChange.objects.count() == left


def test_workloads_come_and_go_with_their_namespace(app, kube, web):
    app.sync()
    kube.deployment(kube.namespace("preview"), "web")
    assert recorded(app) == ["added"]
    kube.delete_namespace("preview")
    assert recorded(app) == ["removed"]
