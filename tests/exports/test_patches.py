"""Patches and the component, applied with kubectl."""

import io
import json
import shlex
import zipfile

import pytest
import yaml

from tests.api.support import SHOP
from tests.exports.snapshots import ADVICE
from tests.support.workloads import container, pod_template

REQUESTS = {"cpu": "100m", "memory": "256Mi"}
SYSTEM = "config-management-system"
SIDECARS = [container("setup", "1", "1Gi"), container("proxy", "1", "1Gi", restartPolicy="Always")]


@pytest.fixture
def apply(client, kube, tmp_path):
    """Saves a patch under the name that it comes with, and runs the command in its first line."""

    def apply(workload, query="", namespace="shop", check=True):
        response = client.get(f"/api/v1/clusters/test/namespaces/{namespace}/workloads/{workload}/patch/?{query}")
        assert response.status_code == 200, response.text
        program, *arguments, file = shlex.split(response.text.splitlines()[0].removeprefix("# "))
        assert (program, response["Content-Disposition"]) == ("kubectl", f'attachment; filename="{file}"')
        (tmp_path / file).write_bytes(response.content)
        result = kube.kubectl(*arguments, tmp_path / file, check=check)
        assert not check or not result.stderr
        return response.text if check else result

    return apply


def pod(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]


def resources(workload, key="containers"):
    return [(entry["name"], entry["resources"]) for entry in pod(workload)[key]]


def test_each_built_in_kind_gets_the_values_and_nothing_else_changes(kube, advise, apply):
    kinds = ("deployment", "statefulset", "daemonset", "replicaset", "replicationcontroller", "cronjob")
    made = [getattr(kube, kind)("shop", "web", pods=0) for kind in kinds]
    advise()
    for kind, before in zip(kinds, made, strict=True):
        apply(f"{kind}/web")
        pod(before)["containers"][0]["resources"] = {"requests": REQUESTS}
        assert kube.get(before)["spec"] == before["spec"]


def test_only_advised_containers_of_the_template_change_and_a_hold_is_explained(kube, advise, apply):
    gpu = container("y", "500m", "512Mi")
    gpu["resources"]["limits"] = {"example.com/gpu": "1"}
    web = kube.deployment(
        "shop",
        "web",
        [container("logs", "1", "1Gi"), gpu, container("1e3", "1", "1Gi")],
        init_containers=SIDECARS,
        injected=[container("istio-proxy", "1", "1Gi")],
        annotations={"goldilocks.fairwinds.com/exclude-containers": "logs"},
    )
    metric = {"name": "cpu", "container": "y", "target": {"type": "Utilization", "averageUtilization": 70}}
    kube.hpa("shop", "web", web, metrics=[{"type": "ContainerResource", "containerResource": metric}])
    advise("logs", "y", "1e3", "proxy", "istio-proxy", "renamed")

    text = apply("deployment/web")

    untouched = {"requests": {"cpu": "1", "memory": "1Gi"}}
    assert resources(kube.get(web)) == [
        ("logs", untouched),
        ("y", {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"example.com/gpu": "1"}}),
        ("1e3", {"requests": REQUESTS}),
    ]
    assert resources(kube.get(web), "initContainers") == [("setup", untouched), ("proxy", {"requests": REQUESTS})]
    assert "# y: The CPU request stays, because the HPA web scales on its utilisation. (hpa_conflict)" in text


def test_presets_give_the_target_or_the_bounds(kube, client, advise, apply):
    web = kube.deployment("shop", "web", pods=0)
    advise()
    apply("deployment/web", "preset=Guaranteed")
    assert resources(kube.get(web)) == [("app", {"requests": REQUESTS, "limits": REQUESTS})]
    apply("deployment/web", "preset=burstable")
    assert resources(kube.get(web)) == [("app", {"requests": REQUESTS, "limits": {"cpu": "105m", "memory": "270Mi"}})]
    assert "burstable" in client.get(f"/api/v1/{SHOP}patches/?preset=cheap").json()["preset"][0]


def test_a_rollout_keeps_its_containers_and_one_that_borrows_a_template_patches_that(kube, advise, apply):
    kube.custom_kind("argoproj.io", "Rollout")
    containers = [container("logs"), container("app", "500m", "512Mi", args=["serve"])]
    del containers[1]["resources"]["limits"]
    own = kube.custom("Rollout", "shop", "own", {"template": pod_template("own", containers)})
    template_holder = kube.deployment("shop", "lender", replicas=0)
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "lender"}
    borrower = kube.custom("Rollout", "shop", "borrower", {"workloadRef": reference})
    advise()

    apply("rollout.argoproj.io/borrower")
    assert resources(kube.get(template_holder)) == [("app", {"requests": REQUESTS})]
    assert kube.get(borrower) == borrower

    apply("rollout.argoproj.io/own", "preset=guaranteed")
    containers[1]["resources"] = {"requests": REQUESTS, "limits": REQUESTS}
    assert pod(kube.get(own))["containers"] == containers

    # The patch is from the last sync. On a Rollout that has changed since, it must fail and not overwrite.
    gpu = containers[1] | {"resources": {"requests": REQUESTS, "limits": {"example.com/gpu": "1"}}}
    for since in ([containers[1], containers[0]], [containers[0], gpu]):
        kube.patch(own, {"spec": {"template": {"spec": {"containers": since}}}})
        assert apply("rollout.argoproj.io/own", "preset=guaranteed", check=False).returncode
        assert pod(kube.get(own))["containers"] == since


def test_a_reconciler_patches_its_sync_object_and_keeps_the_other_entries(kube, advise, apply):
    kube.custom_kind("configsync.gke.io", "RepoSync", scale=False, version="v1beta1")
    others = [{"containerName": "git-sync", "cpuLimit": "1"}, {"containerName": "reconciler", "memoryLimit": "2Gi"}]
    sync = kube.custom("RepoSync", "shop", "repo-sync", {"override": {"resources": others, "logLevels": []}})
    labels = {f"configsync.gke.io/sync-{k}": v for k, v in (("kind", "RepoSync"), ("namespace", "shop"))}
    labels["configsync.gke.io/sync-name"] = "repo-sync"
    containers = [container("reconciler", "1", "1Gi", memory_limit="2Gi"), container("otel-agent"), container("odd")]
    reconciler = kube.deployment(kube.namespace(SYSTEM), "ns-reconciler-shop", containers, labels=labels, pods=0)
    advise("reconciler", "otel-agent", "odd", namespace=SYSTEM)

    text = apply("deployment/ns-reconciler-shop", namespace=SYSTEM)

    new = {"cpuRequest": "100m", "memoryRequest": "256Mi"}
    wanted = [others[0], others[1] | new, {"containerName": "otel-agent", **new}]
    assert kube.get(sync)["spec"]["override"] == {"resources": wanted, "logLevels": []}
    assert kube.get(reconciler)["spec"] == reconciler["spec"]
    assert "# Config Sync takes no override for odd." in text


def test_where_no_patch_can_be_right_the_answer_says_why_and_gives_the_values(kube, client, advise):
    kube.custom_kind("example.com", "Database")
    kube.custom_kind("example.com", "Stack", scale=False)
    kube.job("shop", "once", pods=0, annotations={"justright/strategy": "Recommend"})
    kube.statefulset("shop", "db", pods=0, owner=kube.custom("Database", "shop", "db"))
    kube.custom("Database", "shop", "bare", {"template": pod_template("bare", [container()])})
    kube.deployment("shop", "managed", pods=0, owner=kube.custom("Stack", "shop", "all"))
    advise()

    reasons = {
        "job/once": "can't be changed",
        "database.example.com/db": "no pod template",
        "database.example.com/bare": "could overwrite",
        "deployment/managed": "stack.example.com/all owns",
    }
    for workload, reason in reasons.items():
        response = client.get(f"/api/v1/{SHOP}workloads/{workload}/patch/")
        assert (response.status_code, reason in response.json()["detail"]) == (409, True), workload
        assert yaml.safe_load(response.json()["values"]) == {"app": {"resources": {"requests": REQUESTS}}}
    assert client.get(f"/api/v1/{SHOP}patches/").status_code == 409


@pytest.mark.parametrize("base_has_namespace", [True, False])
def test_the_component_changes_its_own_objects_and_keeps_the_order(kube, client, advise, tmp_path, base_has_namespace):
    kube.custom_kind("argoproj.io", "Rollout")
    containers = [container("logs", "1", "1Gi"), container("app", "500m", "512Mi")]
    made = [
        kube.deployment("shop", "web.1", containers, init_containers=SIDECARS, pods=0),
        kube.cronjob("shop", "web.1", pods=0),
        kube.replicationcontroller("shop", "old", pods=0),
        kube.custom("Rollout", "shop", "canary", {"template": pod_template("canary")}),
    ]
    kube.job("shop", "once", pods=0, annotations={"justright/strategy": "Recommend"})
    advise("app", "proxy")
    bystanders = [kube.deployment("shop", "web-1", pods=0)]
    bystanders += [kube.deployment(kube.namespace("blog"), "web.1", pods=0)] if base_has_namespace else []

    archive = client.get(f"/api/v1/{SHOP}patches/").content
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    kept = ("name", "namespace") if base_has_namespace else ("name",)
    base = [
        {key: o[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {k: o["metadata"][k] for k in kept}}
        for o in made + bystanders
    ]
    (tmp_path / "base.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": base}))
    overlay = {"resources": ["base.json"], "components": ["justright-shop"]}
    (tmp_path / "kustomization.yaml").write_text(
        json.dumps(overlay if base_has_namespace else overlay | {"namespace": "shop"})
    )
    kube.kubectl("apply", "--kustomize", tmp_path)

    for before in made:
        for entry in pod(before)["containers"] + pod(before).get("initContainers", []):
            entry["resources"] |= {"requests": REQUESTS} if entry["name"] in ("app", "proxy") else {}
    for expected in made + bystanders:
        assert pod(kube.get(expected)) == pod(expected)
    assert "# Left out: job/once." in (tmp_path / "justright-shop/kustomization.yaml").read_text()


def test_pod_level_resources_are_patched_with_the_containers(kube, advise, apply):
    web = kube.deployment("shop", "web", [container("app", "500m", "512Mi")], pods=0)
    whole = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}
    kube.patch(web, {"spec": {"template": {"spec": {"resources": whole}}}})
    advise()
    apply("deployment/web")
    assert pod(kube.get(web))["resources"] == whole | {"requests": REQUESTS}
    assert resources(kube.get(web)) == [("app", {"requests": REQUESTS})]


def test_a_patch_with_nothing_to_change_says_so_and_changes_nothing(kube, client, advise, apply):
    kube.custom_kind("argoproj.io", "Rollout")
    right = [container("app", *ADVICE)]
    made = {
        "deployment/web": kube.deployment("shop", "web", right, pods=0),
        "rollout.argoproj.io/own": kube.custom("Rollout", "shop", "own", {"template": pod_template("own", right)}),
    }
    advise()
    for name, before in made.items():
        assert "# There is nothing to change: its requests are right." in apply(name)
        assert kube.get(before) == before
    response = client.get(f"/api/v1/{SHOP}patches/")
    assert (response.status_code, response.json()["detail"][:35]) == (409, "There is nothing to change in shop:")


def test_an_owner_that_is_no_controller_still_forbids_a_patch(kube, client, advise):
    kube.custom_kind("operators.coreos.com", "ClusterServiceVersion", scale=False)
    owner = kube.custom("ClusterServiceVersion", "shop", "v1")
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": "v1", "uid": owner["metadata"]["uid"]}
    web = kube.deployment("shop", "web", pods=0)
    kube.patch(web, {"metadata": {"ownerReferences": [reference | {"controller": False}]}})
    advise()
    for route in ("workloads/deployment/web/patch/", "workloads/deployment/web/values/", "patches/"):
        response = client.get(f"/api/v1/{SHOP}{route}")
        assert (response.status_code, "would undo a patch" in response.json()["detail"]) == (409, True)


def test_retarget_gives_the_command_for_the_hpa_too(kube, advise, apply):
    web = kube.deployment("shop", "web", [container("app", "200m", "512Mi")], pods=0)
    scaler = kube.hpa("shop", "web", web, cpu=40)
    advise()
    commands = [line for line in apply("deployment/web", "hpa=retarget").splitlines() if line.startswith("# kubectl")]
    kube.kubectl(*shlex.split(commands[1])[2:])
    assert resources(kube.get(web)) == [("app", {"requests": REQUESTS})]
    assert kube.get(scaler)["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"] == 80
    assert ["--context" in command for command in commands] == [True, True]


def test_a_new_export_over_the_folder_keeps_what_was_applied(app, kube, client, advise, tmp_path):
    made = [kube.deployment("shop", name, pods=0) for name in ("cart", "lost", "web")]
    base = [
        {key: o[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": n}}
        for o, n in zip(made, ("cart", "lost", "web"), strict=True)
    ]
    (tmp_path / "base.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": base}))
    overlay = {"resources": ["base.json"], "components": ["justright-shop"], "namespace": "shop"}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    advise()
    old = resources(made[0])[0][1]["requests"]

    def export(query):
        zipfile.ZipFile(io.BytesIO(client.get(f"/api/v1/{SHOP}patches/?{query}").content)).extractall(tmp_path)
        kube.kubectl("apply", "--kustomize", tmp_path)
        app.sync()
        return [resources(kube.get(one))[0][1]["requests"] for one in made]

    cpu_only = old | {"cpu": "100m"}
    assert export("workload=cart,lost&resource=cpu") == [cpu_only, cpu_only, old]
    app.change("shop", "lost", strategy="Disabled")
    app.sync()
    assert export("workload=web") == [cpu_only, cpu_only, REQUESTS]
    assert export("") == [REQUESTS, cpu_only, REQUESTS]
    assert export("") == [REQUESTS, cpu_only, REQUESTS]
