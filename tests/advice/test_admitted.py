"""The real API server admits what the recommended patch makes, under generated LimitRanges and quotas."""

from random import Random

import yaml

from sizing import limit_ranges, quantities
from sizing.quantities import texts
from sizing.values import RESOURCES
from tests.advice.generate import (
    any_case,
    any_limit_range,
    any_meshed_case,
    any_recommendation,
    any_template,
    applied,
    injected_by_mesh,
    manifest_of,
    resources_of,
)
from tests.support.client import ApiError
from tests.support.waiting import wait_for

KEYS = [f"{side}.{resource}" for side in ("requests", "limits") for resource in RESOURCES]


def spec_of(containers, pod_level=None):
    spec = {
        "containers": [manifest_of(one) for one in containers if one.role == "main"],
        "initContainers": [manifest_of(one) for one in containers if one.role != "main"],
    }
    return spec | ({"resources": resources_of(pod_level)} if pod_level else {})


def make_limit_range(kube, namespace, items):
    def written(key, amounts):
        return {r: amounts[r] for r in RESOURCES if amounts[r]} if key == "maxLimitRequestRatio" else texts(amounts)

    limits = [{"type": kind} | {key: written(key, one) for key, one in item.items()} for kind, item in items.items()]
    made = kube.create(
        {"kind": "LimitRange", "metadata": {"namespace": namespace, "name": "limits"}, "spec": {"limits": limits}}
    )
    return limit_ranges.combine(made["spec"]["limits"])


def test_patched_pod_is_admitted_under_any_limit_range(kube):
    patched = with_pod_level = 0
    for seed in range(30):
        random, namespace = Random(seed), kube.namespace(f"limited-{seed}")
        limit_range = make_limit_range(kube, namespace, any_limit_range(random))
        for before in (any_case(random, limit_range) for _ in range(40)):
            old, new = before.workload, applied(before).workload
            if new != old:
                refusal = kube.refusal_of(namespace, spec_of(new.containers, new.pod_level))
                assert refusal is None, (seed, spec_of(old.containers, old.pod_level), limit_range)
                patched, with_pod_level = patched + 1, with_pod_level + (new.pod_level != old.pod_level)
    assert patched > 200
    assert with_pod_level > 15


def test_pod_with_an_annotated_proxy_is_admitted_under_any_limit_range(kube):
    patched = 0
    for seed in range(20):
        random, namespace = Random(seed), kube.namespace(f"meshed-{seed}")
        limit_range = make_limit_range(kube, namespace, any_limit_range(random))
        for before in (any_meshed_case(random, limit_range) for _ in range(40)):
            if (new := applied(before).workload).proxy_annotations != before.workload.proxy_annotations:
                spec = spec_of([*injected_by_mesh(new), *new.containers], new.pod_level)
                assert kube.refusal_of(namespace, spec) is None, (seed, before.workload, limit_range)
                patched += 1
    assert patched > 100


def test_all_patches_of_a_namespace_are_admitted_together(app, kube, client):
    made = {f"budgeted-{seed}": fill_namespace(kube, f"budgeted-{seed}", Random(seed)) for seed in range(6)}
    app.sync()

    patched = held = 0
    for namespace, deployments in made.items():
        rollouts = [(one, patched_spec(kube, client, one)) for one in deployments]
        patched += sum(new is not None for _, new in rollouts)
        held += sum("quota" in row.held_back_by for row in app.rows(namespace))
        # Admission adds each pod to the quota's status. As the rollouts start, every old pod is still there.
        for one, new in rollouts:
            admit(kube, namespace, new, surge_of(one) if new else 0)
        # As they end, the extra pods are still there.
        quota = kube.get("ResourceQuota", namespace, "budget")
        kube.set_status(quota, {"used": dict.fromkeys(quota["spec"]["hard"], "0")})
        for one, new in rollouts:
            count = one["spec"]["replicas"] + (surge_of(one) if new else 0)
            admit(kube, namespace, new or one["spec"]["template"]["spec"], count)
    assert patched >= 10
    assert held >= 5


def fill_namespace(kube, namespace, random):
    """Deployments with advice, under a quota that has a little room left."""
    kube.namespace(namespace)
    keys = random.sample(KEYS, 2)
    quota = kube.quota(namespace, dict.fromkeys(keys, "1T"))
    deployments = []
    for name in ("a", "b", "c", "d", "e"):
        template = any_template(random, limited=1)
        spec = spec_of(template)
        strategy = random.choice([{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 1}}])
        options = {"init_containers": spec["initContainers"], "spec": {"strategy": strategy}}
        deployments.append(kube.deployment(namespace, name, spec["containers"], random.randint(1, 3), **options))
        kube.vpa(namespace, name, name)
        targets = {one.name: any_recommendation(random).target for one in template if one.role == "main"}
        kube.recommend(namespace, name, {key: tuple(map(texts(one).get, RESOURCES)) for key, one in targets.items()})
        for key in targets:
            kube.checkpoint(namespace, name, key)

    used, hard = kube.get(quota)["status"]["used"], {}
    for key in keys:
        resource = key.partition(".")[2]
        amount = int(quantities.amount(resource, used[key]) * random.uniform(1.05, 1.5))
        hard[key] = f"{amount}m" if resource == "cpu" else str(amount)
    kube.patch(quota, {"spec": {"hard": hard}})
    kube.set_status(quota, {"hard": hard})
    return deployments


def surge_of(deployment):
    return deployment["spec"]["strategy"].get("rollingUpdate", {}).get("maxSurge", 0)


def patched_spec(kube, client, deployment):
    """The pod's spec after the patch that the API serves, or None if that changes nothing."""
    namespace, name = deployment["metadata"]["namespace"], deployment["metadata"]["name"]
    answer = client.get(f"/api/v1/clusters/test/namespaces/{namespace}/workloads/deployment/{name}/patch/")
    if answer.status_code == 409:
        return None
    assert answer.status_code == 200
    patch = yaml.safe_load(answer.content) or {}
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    path = kube.resource("Deployment").path(namespace, name)
    spec = kube.call("PATCH", path, patch, headers=headers, dryRun="All")["spec"]["template"]["spec"]
    return None if spec == deployment["spec"]["template"]["spec"] else spec


def admit(kube, namespace, spec, count):
    def is_made():
        try:
            return kube.create(
                {"kind": "Pod", "metadata": {"namespace": namespace, "generateName": "new-"}, "spec": spec}
            )
        except ApiError as error:
            print(error)
            return False

    for _ in range(count):
        # Admission's copy of the quota can lag a moment behind.
        wait_for(is_made, timeout=10, what="a pod to be admitted")
