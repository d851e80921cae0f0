"""From labels and annotations to the VPA, and back."""

import json

import pytest

from tests.fixtures import ENABLED
from tests.support.workloads import container

G = "goldilocks.fairwinds.com/"
OOM_POLICY = {"containerPolicies": [{"containerName": "*", "oomBumpUpRatio": 1.5, "minAllowed": {"cpu": 0.5}}]}


@pytest.fixture
def web(app, kube):
    made = kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    app.sync()
    return made


def spec(kube, name="goldilocks-web"):
    return kube.vpas("shop")[name]["spec"]


def recommender(kube, name, replicas=1, args=()):
    program = container(
        "recommender", image="example.test/vpa-recommender:1.7.1", args=["--recommender-name", name, *args]
    )
    return kube.deployment("kube-system", f"vpa-{name}", [program], replicas=replicas, pods=0)


def test_recommender_follows_the_nearest_choice_and_goes_with_it(app, kube, web):
    kube.deployment("shop", "cart", labels={G + "vpa-recommenders": "frugal"})
    app.change("shop", recommender="generous")
    assert spec(kube)["recommenders"] == [{"name": "generous"}]
    assert spec(kube, "goldilocks-cart")["recommenders"] == [{"name": "frugal"}]
    app.change("shop", recommender=None)
    assert "recommenders" not in spec(kube)


def test_recommenders_are_discovered_without_their_secrets(app, kube, web):
    recommender(kube, "frugal", args=["--target-cpu-percentile=0.5", "--password=hunter2"])
    recommender(kube, "paused", replicas=0)
    kube.vpa("shop", "other", "other", spec={"recommenders": [{"name": "elsewhere"}]})
    cluster = app.sync()
    found = {r.name: (r.source, r.running, r.parameters.target_cpu_percentile) for r in cluster.info.recommenders}
    assert (
        found.items()
        >= {
            "frugal": ("deployment", True, 0.5),
            "paused": ("deployment", False, 0.9),
            "elsewhere": ("vpa", False, 0.9),
        }.items()
    )
    assert "hunter2" not in cluster.info_json


def test_recommender_that_nobody_runs_is_a_finding(app, kube, web):
    app.change("shop", recommender="frugal")
    assert "frugal" in app.findings("shop", "web")["unknown_recommender"]
    recommender(kube, "frugal")
    app.sync()
    assert app.findings("shop", "web") == {}


def test_auto_applies_and_disabled_removes(app, kube, web):
    assert app.change("shop", "web", strategy="auto", min_replicas=1).disruptive
    assert spec(kube)["updatePolicy"] == {"updateMode": "Recreate", "minReplicas": 1}
    assert kube.get(web)["spec"] == web["spec"]
    app.change("shop", "web", update_mode=" inplaceorrecreate ", min_replicas=None)
    assert spec(kube)["updatePolicy"] == {"updateMode": "InPlaceOrRecreate"}
    assert kube.get(web)["metadata"]["annotations"] == {G + "vpa-update-mode": "InPlaceOrRecreate"}
    app.change("shop", "web", strategy="Disabled")
    assert kube.vpas("shop") == {}


def test_numbers_in_a_policy_are_sent_as_strings(app, kube, web):
    kube.annotate("Namespace", "shop", {G + "vpa-resource-policy": json.dumps(OOM_POLICY, indent=2)})
    app.sync()
    [entry] = spec(kube)["resourcePolicy"]["containerPolicies"]
    assert entry == {"containerName": "*", "oomBumpUpRatio": "1.5", "minAllowed": {"cpu": "0.5"}}

    respelled = entry | {"oomBumpUpRatio": "1500m", "minAllowed": {"cpu": "500m"}}
    kube.patch("vpa", "shop", "goldilocks-web", {"spec": {"resourcePolicy": {"containerPolicies": [respelled]}}})
    with kube.requests() as seen:
        app.sync()
    assert not seen.writes


def test_unreadable_policy_leaves_the_one_that_the_vpa_has(app, kube, web):
    app.change("shop", resource_policy=OOM_POLICY)
    before = spec(kube)
    kube.annotate("Namespace", "shop", {G + "vpa-resource-policy": "containerPolicies: []"})
    app.sync()
    assert spec(kube) == before
    assert "is not JSON" in app.findings("shop", "web")["bad_setting"]
    app.change("shop", resource_policy=None)
    assert "resourcePolicy" not in spec(kube)


def test_unreadable_switch_deletes_nothing_and_activates_nothing(app, kube, web):
    kube.label("Namespace", "shop", {G + "enabled": "yes", "justright/strategy": "Auto"})
    kube.deployment("shop", "cart")
    app.sync()
    assert (list(kube.vpas("shop")), spec(kube)["updatePolicy"]) == (["goldilocks-web"], {"updateMode": "Off"})
    assert "'yes' is not one of true, false" in app.findings("shop", "web")["bad_setting"]


def test_old_crd_gets_the_rest_of_the_policy_and_stays_off(app, kube, web):
    kube.install_vpa_crd("old")
    app.sync()
    with kube.requests() as seen:
        result = app.change("shop", resource_policy=OOM_POLICY, update_mode="InPlace")
    assert not result.disruptive
    assert [write.verb for write in seen.writes if write.resource == "verticalpodautoscalers"] == ["patch"]
    assert spec(kube)["resourcePolicy"] == {"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": "0.5"}}]}
    assert spec(kube)["updatePolicy"] == {"updateMode": "Off"}
    oom, mode = (finding.message for finding in app.row("shop", "web").findings if finding.code == "field_unsupported")
    assert ("oomBumpUpRatio" in oom, "1.6.0" in oom, "InPlace" in mode, "1.7.0" in mode) == (True,) * 4

    kube.install_vpa_crd("new")
    app.sync()
    assert (spec(kube)["updatePolicy"], app.findings("shop", "web")) == ({"updateMode": "InPlace"}, {})


def test_closed_feature_gates_are_done_without_one_by_one(app, kube, web):
    has_oom = "has(object.spec.resourcePolicy) && has(object.spec.resourcePolicy.containerPolicies[0].oomBumpUpRatio)"
    kube.refuse("vpa", has_oom, "not supported when feature flag PerVPAConfig is disabled")
    app.change("shop", resource_policy=OOM_POLICY, update_mode="InPlaceOrRecreate")
    assert spec(kube)["resourcePolicy"]["containerPolicies"] == [{"containerName": "*", "minAllowed": {"cpu": "0.5"}}]
    assert spec(kube)["updatePolicy"] == {"updateMode": "InPlaceOrRecreate"}
    assert list(app.findings("shop", "web")) == ["field_unsupported"]
    assert "PerVPAConfig" in app.findings("shop", "web")["field_unsupported"]
    with kube.requests() as seen:
        app.sync(deep=False)
    assert not seen.writes

    kube.refuse("vpa", "object.spec.updatePolicy.updateMode == 'InPlace'", "you must enable feature gate InPlace")
    app.change("shop", update_mode="InPlace")
    assert spec(kube)["updatePolicy"] == {"updateMode": "Off"}

    kube.stop_refusing()
    app.sync()
    assert spec(kube)["resourcePolicy"]["containerPolicies"][0]["oomBumpUpRatio"] == "1.5"
    assert app.findings("shop", "web") == {}


def test_refusal_for_another_reason_is_not_blamed_on_a_gate(app, kube, web):
    kube.refuse("vpa", message="Change freeze")
    app.change("shop", resource_policy=OOM_POLICY)
    assert list(app.findings("shop", "web")) == ["vpa_rejected"]
    assert "Change freeze" in app.findings("shop", "web")["vpa_rejected"]


def test_comparison_vpas_are_off_unboosted_and_counted_nowhere(app, kube, web):
    boost = {"cpu": {"type": "Factor", "factor": 2}}
    policy = {"containerPolicies": [{"containerName": "app", "startupBoost": boost, "maxAllowed": {"cpu": "2"}}]}
    app.change("shop", "web", strategy="Auto", resource_policy=policy)
    main = kube.vpas("shop")["goldilocks-web"]

    assert not app.change("shop", "web", compare_with="frugal, default, Generous_1").disruptive

    vpas = kube.vpas("shop")
    assert vpas.pop("goldilocks-web") == main
    assert sorted(vpas) == ["compare-frugal-web", "compare-generous-1-web"]
    extra = vpas["compare-frugal-web"]
    assert extra["metadata"]["labels"].keys() == {
        "app.kubernetes.io/managed-by",
        "justright/instance",
        "justright/comparison",
    }
    assert extra["spec"]["updatePolicy"] == {"updateMode": "Off"}
    assert extra["spec"]["resourcePolicy"] == {
        "containerPolicies": [{"containerName": "app", "maxAllowed": {"cpu": "2"}}]
    }
    kube.recommend("shop", "compare-frugal-web", {"app": ("10m", "20Mi")})
    app.sync()
    assert [(row.vpa, row.state) for row in app.rows("shop")] == [("goldilocks-web", "waiting")]
    assert "multiple_vpas" not in app.findings("shop", "web")

    app.change("shop", "web", compare_with=None)
    assert list(kube.vpas("shop")) == ["goldilocks-web"]


def test_excluded_containers_add_up_and_only_hide(app, kube):
    kube.namespace("shop", labels=ENABLED, annotations={G + "exclude-containers": "logs, mesh"})
    containers = [container(name, cpu="1") for name in ("app", "logs", "proxy", "cache")]
    kube.deployment("shop", "web", containers, labels={G + "exclude-containers": "cache"})
    app.configure(exclude_containers=("proxy",))
    app.sync()
    assert [row.container for row in app.rows("shop")] == ["app"]
    assert "resourcePolicy" not in spec(kube)


def test_vpa_goes_off_although_the_rest_of_its_change_is_refused(app, kube, web):
    app.change("shop", strategy="Auto")
    kube.refuse("vpa", "has(object.spec.recommenders)")
    app.change("shop", strategy="Recommend", recommender="frugal")
    assert (spec(kube)["updatePolicy"], "recommenders" in spec(kube)) == ({"updateMode": "Off"}, False)
    assert "vpa_rejected" in app.findings("shop", "web")


def test_refused_comparison_leaves_the_main_vpa_alone(app, kube, web):
    app.change("shop", resource_policy=OOM_POLICY)
    main = kube.vpas("shop")
    kube.refuse("vpa", "object.metadata.name.startsWith('compare-')")
    app.change("shop", compare_with="frugal")
    assert kube.vpas("shop") == main
