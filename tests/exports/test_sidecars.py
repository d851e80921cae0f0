"""sidecars=annotate: a mesh's proxy changes through the annotations of the pod template."""

import pytest
import yaml
from click.testing import CliRunner
from msgspec.structs import replace

from dashboard.cli.summary import summary
from sizing.changes import plan_of, plans
from sizing.patches import helm, manifests
from sizing.patches.blocks import NoPatch
from sizing.quantities import GI, MI
from sizing.quotas import Quota
from sizing.selection import ALL, Selection
from sizing.values import NOTHING, Resources
from sizing.workloads import Container, Hpa, PodSet, SettingsMetadata
from tests.advice.build import killed
from tests.api.support import SHOP
from tests.exports import test_component, test_patches
from tests.exports.snapshots import TARGET, box, snapshot
from tests.exports.test_component import NEW, ROLLOUT, resources, settings_metadata, workload
from tests.exports.test_patches import REQUESTS
from tests.support.mesh import KEYS, proxy_resources
from tests.support.workloads import container, pod_template

apply, render = test_patches.apply, test_component.render
ANNOTATE = Selection(sidecars="annotate")
CPU, MEMORY, CPU_LIMIT, MEMORY_LIMIT = KEYS["istio"]
LINKERD_CPU, LINKERD_MEMORY, _, LINKERD_MEMORY_LIMIT = KEYS["linkerd"]
WRITTEN = {CPU: "100m", MEMORY: "256Mi", CPU_LIMIT: "2", MEMORY_LIMIT: "1Gi"}
LIMITS = Resources(2000, GI)
ISTIO, LINKERD = box("istio-proxy", limits=LIMITS), box("linkerd-proxy", limits=LIMITS)
RIGHT = Container("app", TARGET)


def proxy(mesh="istio", **fields):
    return container(f"{mesh}-proxy", "500m", "512Mi", "2", "1Gi", **fields)


def template(made):
    return made["spec"].get("jobTemplate", made)["spec"]["template"]


def meshed(*injected, app=None, annotations=None, observed=None, **fields):
    made = snapshot(containers=[app or box(), *(injected or [ISTIO])], **fields)
    pods = replace(made.workload.pods[0], observed=observed)
    changed = {"containers": made.workload.containers[:1], "pods": (pods,), "proxy_annotations": annotations or {}}
    return replace(made, workload=replace(made.workload, **changed))


def written(made, **chosen):
    return plan_of(made, replace(ANNOTATE, **chosen)).annotations


def text(made, **chosen):
    return manifests.patch(plan_of(made, replace(ANNOTATE, **chosen)), "shop")


@pytest.mark.parametrize("mesh", KEYS)
def test_the_next_pods_proxy_changes_in_its_requests_only(kube, app, advise, apply, mesh):
    made = {
        "deployment/web": kube.deployment("shop", "web", injected=[proxy(mesh)]),
        "cronjob/web": kube.cronjob("shop", "web", injected=[proxy(mesh)]),
        "statefulset/web": kube.statefulset(
            "shop", "web", pods=[{"init_containers": [proxy(mesh, restartPolicy="Always")]}]
        ),
    }
    advise("app", f"{mesh}-proxy")
    for name, before in made.items():
        assert "proxy" not in apply(name, "sidecars=keep")
        assert "annotations" not in template(kube.get(before))["metadata"]
        apply(name, "sidecars=annotate")

        after = kube.get(before)
        given = proxy_resources(mesh, proxy()["resources"], template(after)["metadata"].pop("annotations"))
        assert given == {"requests": REQUESTS, "limits": {"cpu": "2", "memory": "1Gi"}}
        template(before)["spec"]["containers"][0]["resources"] = {"requests": REQUESTS}
        assert after["spec"] == before["spec"]

    app.sync()
    assert all("There is nothing to change" in apply(name, "sidecars=annotate") for name in made)


@pytest.mark.parametrize("metadata", [None, {}, {"annotations": {}}, {"annotations": {"team": "shop"}}])
def test_a_custom_resource_gets_the_annotations_and_keeps_its_own(kube, advise, apply, metadata):
    kube.custom_kind("argoproj.io", "Rollout")
    before = {"spec": pod_template("web")["spec"]} | ({} if metadata is None else {"metadata": metadata})
    rollout = kube.custom("Rollout", "shop", "web", {"template": before})
    kube.replicaset("shop", "web-1", owner=rollout, injected=[proxy()])
    advise("app", "istio-proxy")

    apply("rollout.argoproj.io/web", "sidecars=annotate")

    own = (metadata or {}).get("annotations")
    assert template(kube.get(rollout))["metadata"] == {"annotations": (own or {}) | WRITTEN}
    # The same patch is now out of date. It must not replace a map that has come since.
    assert bool(apply("rollout.argoproj.io/web", "sidecars=annotate", check=False).returncode) == (own is None)


def test_a_borrowed_template_gets_the_annotations(kube, advise, apply):
    kube.custom_kind("argoproj.io", "Rollout")
    lender = kube.deployment("shop", "lender", replicas=0)
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "lender"}
    rollout = kube.custom("Rollout", "shop", "web", {"workloadRef": reference})
    kube.replicaset("shop", "web-1", owner=rollout, injected=[proxy()])
    advise("app", "istio-proxy")
    apply("rollout.argoproj.io/web", "sidecars=annotate")
    assert template(kube.get(lender))["metadata"]["annotations"] == WRITTEN


def test_what_an_annotation_would_take_from_a_proxy_is_read_from_its_pod(kube, advise, apply):
    with_disk = proxy()
    with_disk["resources"]["limits"]["ephemeral-storage"] = "1Gi"
    disk = kube.deployment("shop", "disk", injected=[with_disk])
    threads = proxy("linkerd", env=[{"name": "LINKERD2_PROXY_CORES", "value": "2"}])
    busy = kube.deployment("shop", "busy", injected=[threads])
    advise("app", "istio-proxy", "linkerd-proxy")

    assert "Istio would drop its ephemeral-storage" in apply("deployment/disk", "sidecars=annotate")
    assert "annotations" not in template(kube.get(disk))["metadata"]
    assert "worker threads from its annotation, and could lower" in apply("deployment/busy", "sidecars=annotate")
    assert template(kube.get(busy))["metadata"]["annotations"] == {LINKERD_MEMORY: "256Mi"}


def test_the_report_the_command_and_the_schema_have_the_option(kube, client, advise, tmp_path):
    kube.deployment("shop", "web", injected=[proxy()])
    advise("app", "istio-proxy")

    served = client.get(f"/api/v1/{SHOP}report/?sidecars=annotate").text
    flags = f"--kubeconfig {tmp_path / 'kubeconfig'} -n shop --format markdown --sidecars annotate"
    printed = CliRunner().invoke(summary, flags.split(), catch_exceptions=False).stdout

    assert "| `deployment/web` | `istio-proxy` | 500m → **100m** | 2,000m | 512Mi → **256Mi** | 1,024Mi |" in served
    assert f"| `deployment/web` | `{CPU_LIMIT}` | `2` |" in served
    assert printed.partition("## Changes")[2] == served.partition("## Changes")[2]
    assert "proxy" not in client.get(f"/api/v1/{SHOP}report/").text
    assert "annotate" in client.get(f"/api/v1/{SHOP}report/?sidecars=yes").json()["sidecars"][0]
    paths = yaml.safe_load(client.get("/api/v1/schema/").content)["paths"].values()
    chosen = [{one["name"] for one in path.get("get", {}).get("parameters", ())} for path in paths]
    assert ["sidecars" in names for names in chosen if "hpa" in names] == [True] * 4


def test_istio_gets_all_values_and_linkerd_only_those_that_change():
    assert written(meshed(), resource="memory") == WRITTEN | {CPU: "500m"}
    assert written(meshed(LINKERD), resource="memory") == {LINKERD_MEMORY: "256Mi"}
    assert written(meshed(replace(ISTIO, requests=TARGET))) == {}


def test_annotations_that_the_pods_do_not_have_yet_are_the_present_values():
    assert written(meshed(annotations={MEMORY: "1Gi", MEMORY_LIMIT: "4096Mi"}), resource="memory") == {
        MEMORY: "256Mi",
        MEMORY_LIMIT: "4096Mi",
    }
    assert written(meshed(LINKERD, annotations={LINKERD_MEMORY: "256Mi"})) == {LINKERD_CPU: "100m"}


def test_a_killed_proxy_gets_a_higher_limit_and_its_request_stays():
    made = meshed(LINKERD, kills=killed(1024, container="linkerd-proxy"))
    assert written(made) == {LINKERD_MEMORY: "512Mi", LINKERD_MEMORY_LIMIT: "1280Mi"}


def test_a_limit_that_adds_threads_says_so():
    assert "worker threads from the CPU limit, which now gives 3." in text(meshed(target=Resources(2500, GI)))


def test_an_hpa_holds_the_proxy_or_is_retargeted_with_it():
    made = meshed(hpas=(Hpa("web", "cpu", 15),))
    assert written(made)[CPU] == "500m"
    assert [offer.percent for offer in plan_of(made, replace(ANNOTATE, hpa="retarget")).retargets] == [75]


def test_the_saving_counts_the_init_container_that_changes_with_the_proxy():
    def saved(init):
        made = meshed(init, ISTIO)
        del made.vpa.recommendations["istio-init"]
        rows = plan_of(made, ANNOTATE).assessment.rows
        return {row.container.name: row.safe_amounts.cpu for row in rows}

    init = replace(ISTIO, name="istio-init", role="init")
    assert saved(init) == {"app": 800, "istio-proxy": 800}
    assert saved(replace(init, limits=NOTHING)) == {"app": 500, "istio-proxy": 500}


def test_proxies_share_the_quota():
    made = [meshed(app=Container("app", Resources(1000, GI)), name=n, target=Resources(1000, GI)) for n in "ab"]
    quota = Quota("budget", "requests.memory", hard=7 * GI + 100 * MI, used=6 * GI)
    assert [plan.annotations[MEMORY] for plan in plans(made, ANNOTATE, [quota])] == ["1Gi", "550Mi"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"annotations": {CPU: "lots"}}, "is not an amount"),
        ({"observed": ("app", "istio-proxy")}, "a VPA may have"),
        ({"pod_level": Container("", limits=Resources(4000, 4 * GI))}, "would not cover the proxy"),
    ],
)
def test_a_proxy_that_annotations_could_harm_is_left_out_with_the_cause(fields, cause):
    made = meshed(**fields)
    assert (written(made), cause in text(made)) == ({}, True)
    assert cause in plan_of(meshed(app=RIGHT, **fields), ANNOTATE).why_unchanged


def test_an_excluded_proxy_another_sidecar_and_a_proxy_in_the_template_get_no_annotations():
    made = meshed()
    excluded = replace(made, settings=replace(made.settings, exclude_containers=("istio-proxy",)))
    for other in (excluded, meshed(box("vault-agent")), snapshot(containers=[box(), ISTIO])):
        assert text(other) == text(other, sidecars="keep")


def test_helm_values_need_the_path_of_the_annotations():
    plan = plan_of(meshed(), ANNOTATE)
    with pytest.raises(NoPatch, match=r"can't know .* app=resources, istio-proxy=podAnnotations$") as refusal:
        helm.values(plan, "shop")
    assert yaml.safe_load(refusal.value.values)["istio-proxy"] == {"annotations": WRITTEN}
    with pytest.raises(NoPatch, match=r"app=app\.resources"):
        helm.values(plan, "shop", "istio-proxy=podAnnotations")

    path = SettingsMetadata(annotations={"justright/values-path": "web.resources, istio-proxy=web.podAnnotations"})
    for selection, more in ((ANNOTATE, {"podAnnotations": WRITTEN}), (ALL, {})):
        values = helm.values(plan_of(meshed(settings_metadata=path), selection), "shop")
        assert yaml.safe_load(values) == {"web": {"resources": NEW, **more}}


@pytest.mark.parametrize("kind", [{}, ROLLOUT])
@pytest.mark.parametrize("own", [{}, {"team": "shop"}])
def test_the_component_sets_the_annotations_and_no_later_one_takes_them_back(render, kind, own):
    base = workload(**kind)
    template(base).update({"metadata": {"annotations": own}} if own else {})

    [alone] = render(meshed(app=RIGHT, **kind), base, selection=ANNOTATE)
    assert template(alone) == template(base) | {"metadata": {"annotations": own | WRITTEN}}
    [once] = render(meshed(**kind), base, selection=ANNOTATE)
    assert (template(once)["metadata"], resources(once)) == ({"annotations": own | WRITTEN}, NEW)

    pending = meshed(app=RIGHT, annotations=WRITTEN, settings_metadata=settings_metadata(once), **kind)
    rolled_out = (PodSet((RIGHT, replace(ISTIO, requests=TARGET)), pending.workload.ref),)
    for pods in (pending.workload.pods, rolled_out, ()):
        for selection in (ANNOTATE, ALL, Selection(workloads=("other",))):
            later = replace(pending, workload=replace(pending.workload, pods=pods))
            assert render(later, base, selection=selection) == [once]


def test_the_component_adds_to_linkerds_earlier_annotations(render):
    [once] = render(meshed(LINKERD), workload(), selection=replace(ANNOTATE, resource="cpu"))
    later = meshed(LINKERD, annotations={LINKERD_CPU: "100m"}, settings_metadata=settings_metadata(once))
    [twice] = render(later, workload(), selection=replace(ANNOTATE, resource="memory"))
    assert template(twice)["metadata"]["annotations"] == {LINKERD_CPU: "100m", LINKERD_MEMORY: "256Mi"}
