"""A workload's history as pages and API get it."""

from datetime import timedelta

import pytest
from django.db.models import F

from collectors.models import Activity, HistoryPoint
from collectors.store.history import read
from collectors.store.history.record import record
from sizing.values import Resources
from tests.fixtures import ENABLED
from tests.history.build import NOON, change, cluster, fill, point
from tests.support.workloads import container

pytestmark = [pytest.mark.storage, pytest.mark.django_db]
HOUR = timedelta(hours=1)


def test_undo_offers_the_values_before_the_last_change():
    web = fill()
    record(cluster(), NOON)
    assert read.of(web).containers[0].previous is None

    change(cpu_request=250, cpu_limit=1000)
    before = (Resources(500, 2**29), Resources(None, 2**29))
    assert read.of(web).containers[0].previous == read.Previous(*before, until=None)

    record(cluster(), NOON + HOUR)
    change(cpu_target=900)
    record(cluster(), NOON + 2 * HOUR)
    assert read.of(web).containers[0].previous == read.Previous(*before, until=NOON + HOUR)


def test_injected_container_has_nothing_to_undo():
    web = fill(role="injected", cpu_request=None, cpu_running_request=100)
    record(cluster(), NOON)
    assert read.of(web).containers[0].previous is None


def test_former_containers_follow_the_present_ones_unless_they_are_excluded():
    web = fill(containers=["web", "new"], excluded=("proxy",))
    HistoryPoint.objects.bulk_create(point(web, NOON, name) for name in ("app", "proxy", "web"))
    assert [(c.name, len(c.points)) for c in read.of(web).containers] == [("web", 1), ("new", 0), ("app", 1)]


def test_changes_are_those_applied_to_the_workload_or_its_namespace():
    web = fill()
    own = {"slug": "deployment", "workload": "web"}
    others = (
        own | {"outcome": "refused"},
        own | {"slug": "daemonset"},
        {"namespace": "bank"},
        {"cluster": cluster("b")},
    )
    for hours, fields in enumerate(({}, own, *others)):
        common = {"cluster": cluster(), "namespace": "shop", "outcome": "applied", "at": NOON + hours * HOUR}
        Activity.objects.create(**common | fields, before_json="{}", after_json=f'{{"min_replicas": {hours}}}')
    assert [(c.on, c.after["min_replicas"]) for c in read.of(web).changes] == [("namespace", 0), ("workload", 1)]


def test_history_outlives_the_workload_and_its_namespace(app, kube):
    def deploy(cpu, **options):
        kube.namespace("shop", labels=ENABLED)
        kube.deployment("shop", "web", [container(cpu=cpu)], **options)
        app.sync()
        kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
        app.sync()

    deploy("500m", oom_killed="app")
    kube.delete_namespace("shop")
    app.sync()
    assert not app.rows("shop")
    deploy("120m")
    HistoryPoint.objects.update(at=F("at") - HOUR)
    kube.recommend("shop", "goldilocks-web", {"app": ("150m", "300Mi")})
    app.sync()

    [history] = read.of(app.workload("shop", "web")).containers
    assert [(point.request.cpu, point.target.cpu) for point in history.points] == [(500, 100), (120, 150)]
    assert (len(history.kills), history.previous.requests.cpu) == (1, 500)
