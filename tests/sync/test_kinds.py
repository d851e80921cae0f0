"""Which object is the workload, and what happens when a kind can't be read."""

import pytest

from collectors.kube import api_server
from collectors.models import Recommendation
from tests.fixtures import ENABLED
from tests.support.workloads import container, pod_template


@pytest.fixture
def shop(kube):
    return kube.namespace("shop", labels=ENABLED)


def targets(kube):
    return sorted((v["spec"]["targetRef"]["kind"], v["spec"]["targetRef"]["name"]) for v in kube.vpas("shop").values())


def test_every_built_in_kind_gets_one_vpa_across_pages(app, kube, shop, monkeypatch):
    monkeypatch.setattr(api_server, "PAGE_SIZE", 2)
    kinds = ["CronJob", "DaemonSet", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"]
    for kind in kinds:
        getattr(kube, kind.lower())(shop, kind.lower(), replicas=2)
    app.sync()
    assert targets(kube) == [(kind, kind.lower()) for kind in kinds]
    assert [(row.kind, row.replicas, row.cpu_request) for row in app.rows(shop)] == [(kind, 2, 500) for kind in kinds]


def test_scalable_owner_is_the_target_and_its_child_has_the_values(app, kube, shop):
    kube.custom_kind("example.test", "Database")
    database = kube.custom("Database", shop, "orders", {"template": "small"})
    child = kube.statefulset(shop, "orders-db", [container("pg", cpu="2")], owner=database)
    app.sync()
    row = app.row(shop, "orders", "pg")
    assert (row.group, row.slug, row.cpu_request, row.replicas) == ("example.test", "database.example.test", 2000, 1)
    assert kube.vpas(shop)["goldilocks-orders"]["spec"]["targetRef"]["apiVersion"] == "example.test/v1"

    app.change(shop, "orders", recommender="frugal")
    kube.delete(child)
    app.sync()
    assert [vpa["spec"]["recommenders"] for vpa in kube.vpas(shop).values()] == [[{"name": "frugal"}]]


def test_owner_of_pods_takes_its_values_from_a_pod(app, kube, shop):
    kube.custom_kind("example.test", "Runner")
    kube.pod(shop, "runner-1", [container(cpu="250m")], owner=kube.custom("Runner", shop, "ci"))
    app.sync()
    assert (targets(kube), app.row(shop, "ci").cpu_request) == ([("Runner", "ci")], 250)


def test_owner_without_scale_ends_the_walk(app, kube, shop):
    kube.custom_kind("example.test", "Site", scale=False)
    kube.deployment(shop, "web", owner=kube.custom("Site", shop, "site"))
    app.sync()
    assert targets(kube) == [("Deployment", "web")]


def test_config_unsupported_is_not_waiting(app, kube, shop):
    kube.custom_kind("example.test", "Database", selector=False)
    kube.statefulset(shop, "orders-db", owner=kube.custom("Database", shop, "orders"))
    app.sync()
    kube.recommend(
        shop, "goldilocks-orders", {}, conditions={"ConfigUnsupported": "Cannot read targetRef: empty selector"}
    )
    app.sync()
    row = app.row(shop, "orders")
    assert row.state == "unsupported"
    assert "empty selector" in row.reason


def test_rollout_borrows_the_containers_of_its_workload_ref(app, kube, shop):
    kube.custom_kind("argoproj.io", "Rollout", version="v1alpha1")
    kube.deployment(shop, "web", [container(cpu="300m")], replicas=0)
    rollout = kube.custom(
        "Rollout", shop, "web", {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
    )
    kube.replicaset(shop, "web-1", [container(cpu="300m")], replicas=2, owner=rollout)
    kube.custom("Rollout", shop, "idle", {"template": pod_template("idle")})
    app.sync()
    assert targets(kube) == [("Rollout", "idle"), ("Rollout", "web")]
    assert [(row.kind, row.cpu_request, row.replicas) for row in app.rows(shop, "web")] == [("Rollout", 300, 2)]


def test_jobs_get_a_vpa_only_by_their_own_strategy_and_pods_never(app, kube, shop):
    kube.cronjob(shop, "report", replicas=50, phase="Succeeded")
    kube.job(shop, "once")
    chosen = kube.job(shop, "backfill", annotations={"justright/strategy": "Recommend"})
    kube.pod(shop, "bare")
    kube.pod(shop, "static", owner={"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", "uid": "1"}})
    app.sync()
    assert targets(kube) == [("CronJob", "report"), ("Job", "backfill")]
    assert [row.workload_name for row in app.rows(shop)] == ["report", "backfill"]

    kube.annotate(chosen, {"justright/strategy": None})
    app.sync()
    assert (targets(kube), len(app.rows(shop))) == ([("CronJob", "report")], 1)


@pytest.mark.storage
def test_forbidden_kind_is_named_once_and_nothing_of_it_is_deleted(app, kube, shop):
    kube.deployment(shop, "web")
    app.sync()
    kube.deployment(shop, "new")
    kube.statefulset(shop, "db")
    app.configure(kubeconfig=kube.restricted({"deployments": ["list"]}))
    cluster = app.sync()
    assert targets(kube) == [("Deployment", "web"), ("StatefulSet", "db")]
    assert [row.workload_name for row in app.rows(shop)] == ["web", "db"]
    [problem] = [problem for problem in cluster.problems if problem.code == "forbidden"]
    assert (cluster.status, "deployments.apps" in problem.message) == ("degraded", True)


def test_forbidden_custom_owner_leaves_its_children_without_a_vpa(app, kube, shop):
    kube.custom_kind("example.test", "Database")
    kube.statefulset(shop, "orders-db", owner=kube.custom("Database", shop, "orders"))
    app.configure(kubeconfig=kube.restricted({"Database": "*"}))
    app.sync()
    assert targets(kube) == []
    assert "databases.example.test" in app.problems["forbidden"].message


@pytest.mark.storage
@pytest.mark.parametrize("kind", ["pods", "replicasets", "vpa", "hpa"])
def test_unreadable_list_keeps_what_was_known(app, kube, shop, kind):
    kube.hpa(shop, "web", kube.deployment(shop, "web", replicas=2, injected=[container("proxy", cpu="50m")]), cpu=70)
    app.sync()
    kube.recommend(shop, "goldilocks-web", {"app": ("100m", "300Mi"), "proxy": ("20m", "200Mi")})
    app.sync()
    fields = ("container", "role", "replicas", "cpu_target", "monthly_saving", "finding_codes")
    before = list(Recommendation.objects.order_by("container").values_list(*fields))

    app.configure(kubeconfig=kube.restricted({kind: ["list"]}))
    with kube.requests() as seen:
        app.sync()
    assert list(Recommendation.objects.order_by("container").values_list(*fields)) == before
    assert (seen.writes, app.cluster.status) == ([], "degraded")


def test_pods_that_were_never_readable_are_null_and_not_zero(app, kube, shop):
    kube.vpa(shop, "mine", kube.deployment(shop, "web", replicas=2))
    kube.recommend(shop, "mine", {"app": ("100m", "300Mi")})
    app.configure(kubeconfig=kube.restricted({"pods": ["list"]}))
    app.sync()
    row = app.row(shop, "web")
    assert (row.verdict, row.replicas, row.monthly_saving) == ("over", None, None)


def test_missing_vpa_crd_is_one_problem_and_recovery_needs_no_restart(app, kube, shop):
    kube.deployment(shop, "web")
    kube.remove_vpa_crd()
    app.sync()
    assert (list(app.problems), app.row(shop, "web").state) == (["vpa_crd_missing"], "no_vpa")
    kube.install_vpa_crd()
    assert (app.sync().status, targets(kube)) == ("ok", [("Deployment", "web")])


def test_broken_metrics_server_does_not_hinder_the_sync(app, kube, shop):
    kube.deployment(shop, "web")
    kube.break_metrics()
    assert (app.sync().status, targets(kube)) == ("ok", [("Deployment", "web")])
    assert "is down" in app.problems["metrics_unavailable"].message


@pytest.mark.storage
def test_hostile_and_huge_values_are_stored(app, kube, shop):
    kube.deployment(
        shop, "web", [container(cpu="9e18", memory="8Ei")], annotations={"justright/strategy": "\0"}, replicas=2
    )
    kube.vpa(shop, "mine", "web", spec={"recommenders": [{"name": "\0" + "r" * 9000}]})
    kube.recommend(shop, "mine", {"app": ("1", "1Gi"), "\0" * 9000: ("1e999", "-1")})
    app.sync()
    assert app.row(shop, "web").cpu_request == 2**63 - 1
    assert app.findings(shop, "web").keys() >= {"bad_setting", "odd_quantity"}


@pytest.mark.parametrize("kind", ["pods", "hpa", "limitranges"])
def test_nothing_is_lowered_while_what_might_forbid_it_is_unreadable(app, kube, shop, kind):
    kube.vpa(shop, "mine", kube.deployment(shop, "web"))
    kube.recommend(shop, "mine", {"app": ("100m", "1Gi")}, upper={"app": ("110m", "1100Mi")})
    app.configure(kubeconfig=kube.restricted({kind: ["list"]}))
    app.sync()
    row = app.row(shop, "web")
    assert (row.cpu_suggested, row.memory_suggested, row.held_back_by) == (500, 2**30, ["unread"])


def test_containers_of_different_children_count_their_own_pods(app, kube, shop):
    kube.custom_kind("example.test", "Database")
    database = kube.custom("Database", shop, "orders")
    kube.statefulset(shop, "store", [container("pg", cpu="2")], owner=database)
    kube.deployment(shop, "pool", [container("proxy", cpu="1")], replicas=3, owner=database)
    app.sync()
    found = {row.container: (row.role, row.replicas, row.cpu_running_request) for row in app.rows(shop)}
    assert found == {"pg": ("main", 1, 2000), "proxy": ("main", 3, 1000)}


def test_pod_level_resources_get_a_verdict(app, kube, shop):
    kube.deployment(shop, "web", [container()], pod_spec={"resources": {"requests": {"cpu": "200m"}}})
    app.sync()
    kube.recommend(shop, "goldilocks-web", {"app": ("300m", "300Mi")})
    app.sync()
    row = app.row(shop, "web")
    assert (row.cpu_request, row.cpu_origin, row.cpu_verdict, row.cpu_suggested) == (200, "pod", "under", 300)
    assert "The pod requests 200m of CPU as a whole" in row.reason


def test_template_of_an_unreadable_rollout_gets_no_vpa(app, kube, shop):
    kube.custom_kind("argoproj.io", "Rollout", version="v1alpha1")
    kube.deployment(shop, "web", replicas=0)
    kube.replicaset(shop, "web-1", owner=kube.custom("Rollout", shop, "web"))
    app.configure(kubeconfig=kube.restricted({"Rollout": "*"}))
    app.sync()
    assert targets(kube) == []
