"""The forecast against real evictions, under the real disruption, quota and ReplicaSet controllers."""

from sizing.advice.forecast import forecast
from tests.fixtures import ENABLED
from tests.support.client import metadata
from tests.support.waiting import wait_for
from tests.support.workloads import container

APP = [container(cpu="500m", memory="512Mi")]
BUDGETS = {
    "none-unavailable": [{"maxUnavailable": 0}],
    "zero-percent": [{"maxUnavailable": "0%"}],
    "one-percent": [{"maxUnavailable": "1%"}],
    "all-available": [{"minAvailable": 2}],
    "one-available": [{"minAvailable": 1}],
    "half": [{"minAvailable": "50%"}],
    "over-half": [{"minAvailable": "51%"}],
    "two-budgets": [{"maxUnavailable": 1}, {"minAvailable": 1}],
}


def is_evicted(kube, pod):
    meta = pod["metadata"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata(meta["namespace"], meta["name"])}
    path = kube.resource("Pod").path(meta["namespace"], meta["name"], "eviction")
    # Not through `kube.call`, which tries again after a 429, the answer of a budget that allows nothing.
    with kube.server.connect() as pool:
        status = pool.request("POST", path, json=eviction, retries=False).status
    assert status in (200, 201, 429, 500)
    return status < 300


def forecasts(app, kube, targets):
    app.sync()
    for name, target in targets.items():
        kube.recommend("shop", f"goldilocks-{name}", {"app": target})
    app.sync()
    return {name: forecast(app.workload("shop", name).snapshot) for name in targets}


def test_eviction_is_forecast_where_the_budgets_allow_one(app, kube, controllers):
    kube.namespace("shop", labels=ENABLED)
    made = {name: controllers.deployment("shop", name, APP, replicas=2) for name in BUDGETS}
    for name, specs in BUDGETS.items():
        for number, spec in enumerate(specs):
            selected = spec | {"selector": {"matchLabels": {"app": name}}}
            kube.create(
                {"kind": "PodDisruptionBudget", "metadata": metadata("shop", f"{name}-{number}"), "spec": selected}
            )
    wait_for(
        lambda: all(one["status"]["currentHealthy"] == 2 for one in kube.list("PodDisruptionBudget", "shop")),
        what="the budgets' status",
    )

    found = forecasts(app, kube, dict.fromkeys(made, ("100m", "256Mi")))

    evicted = {name for name, deployment in made.items() if is_evicted(kube, kube.pods(deployment)[0])}
    assert (
        evicted == {name for name in found if found[name].action == "evict"} == {"one-percent", "one-available", "half"}
    )


def test_quota_is_forecast_to_refuse_the_pod_that_does_not_come_back(app, kube, controllers):
    kube.namespace("shop", labels=ENABLED)
    web = controllers.deployment("shop", "web", APP, replicas=2)
    kube.quota("shop", {"requests.memory": "1536Mi"}, {"requests.memory": "1Gi"})
    kube.await_quota("shop")

    assert forecasts(app, kube, {"web": ("500m", "768Mi")})["web"].hazards == ()
    [hazard] = forecasts(app, kube, {"web": ("500m", "769Mi")})["web"].hazards
    assert "lacks 2Mi of requests.memory" in hazard.message

    # The ReplicaSet's template stands in for the VPA's webhook, once the Deployment is paused and leaves it alone.
    kube.patch(web, {"spec": {"paused": True}})
    [replica_set] = kube.list("ReplicaSet", "shop")
    kube.patch(replica_set, {"spec": {"template": {"spec": {"containers": [container(cpu="500m", memory="769Mi")]}}}})
    first, second = kube.pods(web)
    assert is_evicted(kube, first)
    wait_for(lambda: len({pod["metadata"]["name"] for pod in kube.pods(web)} - {first["metadata"]["name"]}) == 2, 60)
    assert is_evicted(kube, second)
    wait_for(lambda: kube.get("ResourceQuota", "shop", "budget")["status"]["used"]["requests.memory"] == "769Mi", 60)
    assert "exceeded quota" in kube.refusal_of("shop", kube.get(replica_set)["spec"]["template"]["spec"])
    assert len(kube.pods(web)) == 1
