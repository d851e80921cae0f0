"""The sample cluster, as the ordinary sync and actions see it."""

import json
from collections import Counter
from datetime import timedelta
from itertools import pairwise
from typing import get_args

import msgspec
import pytest
import urllib3
from django.utils import timezone

from collectors.actions.errors import NotAllowed
from collectors.demo.gateway import sample_cluster
from collectors.demo.setup import prepare
from collectors.kube import connect, kinds
from collectors.kube.gateway import Conflict, NotFound
from collectors.models import Activity, DailyTotal, HistoryPoint, Namespace, OomKill, Recommendation, Usage, Workload
from collectors.options import Source
from collectors.store.history import read
from collectors.store.history.record import FIGURES, TOTALS
from dashboard.evidence.usage import of as usage_of
from sizing.advice.containers import State
from sizing.advice.forecast import Action, forecast
from sizing.advice.presets import HoldCode
from sizing.advice.snapshot import Confidence
from sizing.advice.verdicts import VERDICTS
from sizing.usage.checkpoint import Checkpoint
from sizing.usage.estimator import estimate
from sizing.values import FindingCode
from sizing.workloads import BUILT_IN_GROUPS, Role, Tool
from tests.fixtures import App


@pytest.fixture
def sample(db, settings, monkeypatch):
    """Not yet synced."""
    app = App(settings, None)
    app.configure(sources=(Source("test", sample=True),))
    monkeypatch.setitem(connect.IN_MEMORY, "test", sample_cluster())
    return app


def test_demo_is_mostly_healthy_and_has_an_instance_of_everything(sample, caplog):
    prepare("test")
    rows, snapshots = list(Recommendation.objects.all()), [workload.snapshot for workload in Workload.objects.all()]
    assert (sample.cluster.status, sample.problems, caplog.text.count("WARNING")) == ("ok", {}, 0)
    assert (Namespace.objects.count(), len(snapshots)) == (16, 97)

    verdicts = Counter(row.verdict for row in rows if row.verdict)
    assert verdicts.keys() == set(VERDICTS)
    assert verdicts["right"] > 0.7 * verdicts.total()
    assert {row.state for row in rows} == set(get_args(State))
    assert {row.role for row in rows} == set(get_args(Role))
    assert {row.confidence for row in rows} == {None, *get_args(Confidence)}
    assert {finding.code for row in rows for finding in row.findings} == set(get_args(FindingCode))
    assert {code for row in rows for code in row.held_back_by} == set(get_args(HoldCode)) - {"zero_limit", "unread"}
    assert {row.manager_tool for row in rows} == {None, *get_args(Tool)}
    assert {row.team for row in rows} == {None, "storefront", "checkout", "search", "data", "platform"}
    assert sample.row("messaging", "inbox", "app").cpu_origin == "pod"
    assert "init container build-index" in sample.row("search", "suggest", "app").reason
    assert {budget.allows_eviction for snapshot in snapshots for budget in snapshot.workload.budgets} == {True, False}
    assert {(snapshot.unchecked, snapshot.resizing) for snapshot in snapshots} == {((), "full")}
    assert {forecast(snapshot).action for snapshot in snapshots} == set(get_args(Action))
    assert {pods.observed for snapshot in snapshots for pods in snapshot.workload.pods} >= {
        ("app",),
        ("app", "istio-proxy"),
    }
    assert {row.kind for row in rows} > {*BUILT_IN_GROUPS, "Rollout"}
    assert {hpa.scaled_object for snapshot in snapshots for hpa in snapshot.workload.hpas} == {None, "order-events"}
    assert sample.workload("monitoring", "grafana").snapshot.workload.operator.kind == "Grafana"
    assert sample.row("config-management-system", "root-reconciler", "reconciler").state == "ready"
    assert sample.row("data", "postgres", "postgres").vpa_managed is False
    assert sample.namespace("ingress").adoptable_vpas == 3
    web = sample.workload("storefront", "web").snapshot
    assert len({vpa.recommendations["app"].target for vpa in web.vpas}) == 3


def test_answers_follow_from_the_checkpoints_but_for_one_lagging_and_one_missing(sample):
    sample.sync()
    differing = {}
    usage = {(u.namespace, u.vpa, u.container): u.checkpoint_json for u in Usage.objects.all()}
    for workload in Workload.objects.select_related("namespace"):
        snapshot = workload.snapshot
        for vpa in snapshot.vpas:
            for name, answer in vpa.recommendations.items():
                text = usage.pop((workload.namespace.name, vpa.name, name), '{"version": "v3"}')
                checkpoint = msgspec.json.decode(text, type=Checkpoint)
                parameters = snapshot.recommenders[vpa.recommender].parameters
                if estimate(checkpoint, parameters, len(vpa.recommendations), vpa.policy(name)) != answer:
                    differing[workload.name] = usage_of(workload)[0].memory_bytes.checkpoint
    assert differing == {"pricing": "lagging", "promotions": "missing"}
    assert list(usage) == [("monitoring", "goldilocks-metrics", "config-reloader")]  # switched off by its policy


@pytest.mark.storage
def test_weeks_of_history_end_at_todays_values(sample):
    prepare("test")
    for row in Recommendation.objects.filter(state="ready", role="main"):
        newest = HistoryPoint.objects.filter(workload_key=row.workload_id, container=row.container).latest("at")
        assert [getattr(newest, name) for name in FIGURES] == [getattr(row, name) for name in FIGURES]
    for namespace in Namespace.objects.all():
        today, yesterday, *earlier = DailyTotal.objects.filter(namespace=namespace.name).order_by("-day")
        assert [getattr(today, name) for name in TOTALS] == [getattr(namespace, name) for name in TOTALS]
        assert (yesterday.cpu_target or 0) == pytest.approx(today.cpu_target or 0, rel=0.12)
        assert len(earlier) == 40

    catalog = read.of(sample.workload("storefront", "catalog")).containers[0]
    assert timezone.now() - catalog.points[0].at > timedelta(weeks=5)
    assert min(later.at - earlier.at for earlier, later in pairwise(catalog.points)) >= timedelta(hours=1)
    assert (catalog.previous.requests.cpu, catalog.points[-1].request.cpu) == (1500, 400)
    resizer = read.of(sample.workload("storefront", "image-resizer"))
    assert (len(resizer.containers[0].kills), len(resizer.changes), OomKill.objects.count()) == (5, 2, 6)
    assert "3 times" in sample.findings("storefront", "image-resizer", "resizer")["oom_killed"]

    for entry in Activity.objects.filter(outcome="applied"):
        holder = sample.workload(entry.namespace, entry.workload).snapshot.settings if entry.workload else None
        settings = msgspec.to_builtins(holder or sample.namespace(entry.namespace).effective)
        assert entry.after.items() <= ({"enabled": False} | json.loads(json.dumps(settings))).items()


def test_toggles_and_recommenders_work(sample):
    sample.sync()
    assert sample.row("staging", "web").state == "no_vpa"
    sample.change("staging", enabled=True)
    assert (sample.row("staging", "web").verdict, sample.namespace("staging").covered) == ("over", 5)

    targets = {"default": sample.row("staging", "load-generator", "k6").cpu_target}
    for name in ("frugal", "performance", "absent"):
        sample.change("staging", recommender=name)
        targets[name] = sample.row("staging", "load-generator", "k6").cpu_target
    assert targets["frugal"] < targets["default"] < targets["performance"]
    waiting = sample.row("staging", "load-generator", "k6")
    assert (targets["absent"], waiting.state) == (None, "waiting")
    assert "still holds the figures of performance" in waiting.reason

    sample.change("staging", enabled=False)
    assert {row.state for row in sample.rows("staging")} == {"no_vpa"}


def test_every_workload_can_be_advised_and_adopted(sample):
    sample.configure(adopt=True, on_by_default=True)
    sample.sync()
    sample.change("kube-system", enabled=True)
    assert set(Recommendation.objects.filter(state="no_vpa").values_list("workload_name", flat=True)) == {
        "vault",
        "blackbox",
    }
    assert {(row.vpa_managed, row.state) for row in sample.rows("ingress")} == {(True, "ready")}


def test_read_only_demo_has_advice_and_refuses_changes(sample):
    sample.configure(read_only=True)
    prepare("test")
    with pytest.raises(NotAllowed, match="read-only"):
        sample.change("storefront", enabled=False)
    sample.sync()
    assert sample.row("storefront", "web").state == "ready"


def test_real_cluster_is_never_given_a_past(db, settings, tmp_path):
    App(settings, tmp_path / "kubeconfig")
    with pytest.raises(TypeError, match="real cluster"):
        prepare("test")


def test_sample_is_the_same_each_time_and_keeps_preconditions():
    one, other, path = sample_cluster(), sample_cluster(), kinds.VPAS.path("storefront", "goldilocks-cart")
    vpa = json.loads(one.get(path))
    assert vpa["status"] == json.loads(other.get(path))["status"]
    with pytest.raises(Conflict):
        one.create(kinds.VPAS.path("storefront"), vpa)
    version = json.loads(one.patch(path, {"metadata": {"labels": {"a": "b"}}}))["metadata"]["resourceVersion"]
    with pytest.raises(Conflict):
        one.delete(path, uid=vpa["metadata"]["uid"], version=vpa["metadata"]["resourceVersion"])
    one.delete(path, uid=vpa["metadata"]["uid"], version=version)
    with pytest.raises(NotFound):
        one.get(path)


def test_command_serves_the_sample_without_a_kubeconfig(spawn):
    demo = spawn("demo").ready()
    found = urllib3.request("GET", f"{demo.url}/api/v1/recommendations/?verdict=unset", timeout=30).json()
    assert [row["workload"] for row in found["results"]] == ["email"]
    assert demo.stop() == 0
    assert "WARNING" not in demo.output
    assert not demo.data_dir.exists()
