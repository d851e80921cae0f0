"""An increase stops where a quota or the nodes have no more room."""

import pytest

from collectors.kube.gateway import ServerFailed
from tests.support.workloads import container

HALF_GI, MORE = [container("app", "100m", "512Mi")], ("100m", "1200Mi")
FIVE_GI, TOO_MUCH = [container("app", "100m", "5Gi")], ("100m", "7800Mi")
RECREATE = {"strategy": {"type": "Recreate"}}


def test_quota_admits_the_surge_too(shop, kube):
    web = kube.deployment("shop", "web", HALF_GI, 2)
    kube.quota("shop", {"requests.memory": "2Gi"}, {"requests.memory": "1Gi"})
    shop.advise(web=MORE)
    assert shop.suggested() == (100, 672, ["quota"])
    # Three pods of 1,200Mi, less the 2,048Mi that it has.
    assert "needs 1,552Mi more requests.memory" in shop.findings()["exceeds_quota"]

    kube.patch(web, {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})
    shop.app.sync()
    assert shop.suggested() == (100, 1024, ["quota"])


def test_quota_on_limits_holds_a_request_that_would_lift_its_limit(shop, kube):
    kube.statefulset("shop", "web", [container("app", "100m", "512Mi", memory_limit="800Mi")], 2)
    kube.quota("shop", {"limits.memory": "2000Mi"}, {"limits.memory": "1600Mi"})
    shop.advise(web=MORE)
    assert shop.patch(kind="statefulset") == {"app": {"requests": {"memory": "1000Mi"}, "limits": {"memory": "1000Mi"}}}
    assert "needs 400Mi more limits.memory" in shop.findings()["exceeds_quota"]


def test_quota_counts_only_the_pods_in_its_scope(shop, kube):
    kube.priority_class("gold", 1000)
    kube.deployment("shop", "web", HALF_GI, spec=RECREATE)
    kube.deployment("shop", "gold", HALF_GI, spec=RECREATE, pod_spec={"priorityClassName": "gold"})
    kube.cronjob("shop", "report", HALF_GI, pods=0, pod_spec={"activeDeadlineSeconds": 60})
    gold = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["gold"]}]}
    kube.quota("shop", {"memory": "1Gi"}, {"memory": "512Mi"}, name="gold", scopeSelector=gold)
    kube.quota("shop", {"memory": "768Mi"}, name="jobs", scopes=["Terminating"])
    kube.quota("shop", {"pods": "0"}, name="none", scopes=["BestEffort"])
    shop.advise(web=MORE, gold=MORE, report=MORE)
    assert [shop.suggested(name)[1] for name in ("web", "gold", "report")] == [1200, 1024, 768]


def test_increases_share_the_quota_and_an_oom_kill_comes_first(shop, kube):
    for name in ("a", "b"):
        kube.deployment("shop", name, HALF_GI, spec=RECREATE)
    kube.deployment("shop", "killed", HALF_GI, spec=RECREATE, oom_killed="app")
    kube.quota("shop", {"requests.memory": "2560Mi"}, {"requests.memory": "1536Mi"})
    shop.advise(a=("100m", "1Gi"), b=("100m", "768Mi"), killed=("100m", "1280Mi"))
    assert [shop.suggested(name)[1:] for name in ("killed", "b", "a")] == [(1280, []), (768, []), (512, ["quota"])]
    assert "beside the namespace's other patches" in shop.findings("a")["exceeds_quota"]


def test_no_rollout_starts_without_room_for_its_extra_pod(shop, kube):
    kube.deployment("shop", "web", HALF_GI, 2)
    kube.quota("shop", {"pods": "2"}, {"pods": "2"})
    shop.advise(web=("100m", "256Mi"))
    assert (shop.patch(), shop.row().held_back_by) == ({}, ["quota"])


def test_pod_must_fit_the_node_beside_its_daemon_sets(shop, kube):
    kube.deployment("shop", "web", FIVE_GI)
    shop.advise(web=TOO_MUCH)
    assert shop.suggested() == (100, 7800, [])

    kube.node(memory="7Gi")
    shop.app.sync()
    assert shop.suggested() == (100, 7168, ["node_size"])
    assert "has 7,168Mi of memory" in shop.findings()["exceeds_node"]

    kube.daemonset(kube.namespace("agents"), "logs", [container("app", "100m", "1Gi")])
    kube.daemonset("agents", "elsewhere", FIVE_GI, pods=0, pod_spec={"nodeSelector": {"pool": "gpu"}})
    shop.app.sync()
    assert shop.suggested() == (100, 6144, ["node_size"])


@pytest.mark.parametrize(
    ("hard", "expected"),
    [("2Gi", (100, 2048, ["quota", "node_size"])), ("7500Mi", (100, 7168, ["node_size", "quota"]))],
)
def test_rule_that_sets_the_figure_is_named_first(shop, kube, hard, expected):
    kube.node(memory="7Gi")
    kube.deployment("shop", "web", HALF_GI, spec=RECREATE)
    kube.quota("shop", {"requests.memory": hard}, {"requests.memory": "512Mi"})
    shop.advise(web=TOO_MUCH)
    assert shop.suggested() == expected


def test_only_nodes_that_the_pod_may_use_count(shop, kube):
    def affinity(*terms):
        expressions = [{"matchExpressions": [{"key": k, "operator": o, "values": v}]} for k, o, v in terms]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": expressions}}
        return {"affinity": {"nodeAffinity": required}}

    kube.node("small", memory="6Gi", labels={"pool": "small", "generation": "3"})
    kube.node("medium", memory="7Gi", labels={"pool": "medium", "generation": "5"})
    kube.node("database", memory="64Gi", taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"}])
    kube.node("cordoned", memory="64Gi", unschedulable=True)
    expected = {
        "anywhere": ({}, 7168),
        "selector": ({"nodeSelector": {"pool": "small"}}, 6144),
        "host": ({"nodeSelector": {"kubernetes.io/hostname": "small"}}, 6144),
        "not-in": (affinity(("pool", "NotIn", ["medium"])), 6144),
        "less": (affinity(("generation", "Lt", ["4"])), 6144),
        "either": (affinity(("pool", "In", ["small"]), ("pool", "In", ["medium"])), 7168),
        "tolerant": ({"tolerations": [{"key": "dedicated", "operator": "Exists"}]}, 7800),
        "other-value": ({"tolerations": [{"key": "dedicated", "value": "gpu"}]}, 7168),
        "scaled-to-zero": ({"nodeSelector": {"pool": "huge"}}, 7800),
    }
    for name, (spec, _) in expected.items():
        kube.deployment("shop", name, FIVE_GI, pod_spec=spec)
    shop.advise(**dict.fromkeys(expected, TOO_MUCH))
    assert {name: shop.suggested(name)[1] for name in expected} == {name: pair[1] for name, pair in expected.items()}


def test_daemon_set_must_fit_its_smallest_node(shop, kube):
    kube.node("small", memory="6Gi")
    kube.node("large", memory="64Gi")
    kube.daemonset("shop", "web", FIVE_GI)
    shop.advise(web=TOO_MUCH)
    assert shop.suggested() == (100, 6144, ["node_size"])


def test_sidecars_and_injected_containers_take_their_part_of_the_node(shop, kube):
    kube.node(memory="7Gi")
    sidecar = container("logs", memory="512Mi", restartPolicy="Always")
    kube.deployment("shop", "web", FIVE_GI, init_containers=[sidecar], injected=[container("proxy", memory="512Mi")])
    shop.advise(web=TOO_MUCH)
    assert shop.suggested() == (100, 6144, ["node_size"])


def test_missing_rights_are_named_once_and_the_advice_says_what_it_left_out(shop, app, kube):
    kube.node(memory="7Gi")
    kube.deployment("shop", "web", [container("app", "1", "5Gi")])
    optional = ["resourcequotas", "nodes", "priorityclasses", "poddisruptionbudgets"]
    app.configure(kubeconfig=kube.restricted(dict.fromkeys(optional, "*")))
    shop.advise(web=TOO_MUCH)
    app.change("shop", "web", min_replicas=1)

    [problem] = [one for one in app.cluster.problems if one.code == "forbidden"]
    assert all(name in problem.message for name in optional)
    unchecked = "not checked against ResourceQuotas, nodes, PriorityClasses and PodDisruptionBudgets"
    assert shop.suggested() == (100, 7800, [])
    assert unchecked in shop.row().reason
    assert unchecked in " ".join(shop.answer().text.replace("#", "").split())

    kube.restricted()
    app.sync()
    assert ("forbidden" in app.problems, shop.row().reason) == (False, None)
    assert shop.suggested() == (100, 7168, ["node_size"])


def test_failed_list_of_quotas_releases_nothing(shop, app, kube, proxy):
    kube.deployment("shop", "web", HALF_GI, spec=RECREATE)
    kube.quota("shop", {"requests.memory": "1Gi"}, {"requests.memory": "512Mi"})
    shop.advise(web=MORE)
    app.configure(kubeconfig=proxy.kubeconfig())
    proxy.fault = lambda method, path: (500, {}) if "/resourcequotas" in path else None
    with pytest.raises(ServerFailed):
        app.sync()
    assert shop.suggested() == (100, 1024, ["quota"])
