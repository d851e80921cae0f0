"""Which VPAs Justright makes, and which it leaves alone."""

import re

import pytest

from collectors.errors import Conflicting
from tests.fixtures import ENABLED
from tests.support.workloads import container

GOLDILOCKS = {"creator": "Fairwinds", "source": "goldilocks"}
MANAGED_BY = "app.kubernetes.io/managed-by"


@pytest.fixture
def shop(kube):
    return kube.namespace("shop", labels=ENABLED)


def targets(kube):
    return {
        name: (v["spec"]["targetRef"]["kind"], v["spec"]["targetRef"]["name"]) for name, v in kube.vpas("shop").items()
    }


def goldilocks_controller(kube, replicas=1):
    kube.namespace("goldilocks")
    program = container(
        "goldilocks", image="example.test/oss/goldilocks:v4.14.1", command=["/goldilocks", "controller"]
    )
    return kube.deployment("goldilocks", "goldilocks-controller", [program], replicas=replicas)


def test_two_kinds_with_one_name_get_two_vpas(app, kube, shop):
    kube.deployment(shop, "dns")
    kube.daemonset(shop, "dns")
    app.sync()
    with kube.requests() as seen:
        app.sync()
    assert sorted(targets(kube).values()) == [("DaemonSet", "dns"), ("Deployment", "dns")]
    assert {row.vpa for row in app.rows(shop)} == set(kube.vpas(shop))
    assert not seen.writes


def test_hand_made_vpa_is_shown_as_external_and_gets_no_rival(app, kube, shop):
    kube.vpa(shop, "mine", kube.deployment(shop, "web"), mode=None)
    theirs = kube.recommend(shop, "mine", {"app": ("100m", "300Mi")})
    app.sync()
    row = app.row(shop, "web")
    assert (row.vpa, row.vpa_managed, row.update_mode, row.cpu_target) == ("mine", False, "Recreate", 100)
    assert kube.vpas(shop) == {"mine": theirs}


def test_taken_name_leads_to_another(app, kube, shop):
    kube.deployment(shop, "web")
    unrelated = kube.vpa(shop, "goldilocks-web", "something-else")
    app.sync()
    assert re.fullmatch(r"goldilocks-web-[0-9a-f]{8}", app.row(shop, "web").vpa)
    assert kube.vpas(shop)["goldilocks-web"] == unrelated


def test_hand_edits_survive_a_change_of_settings(app, kube, shop):
    kube.deployment(shop, "web")
    app.sync()
    requirements = [{"resources": ["memory"], "changeRequirement": "TargetHigherThanRequests"}]
    edit = {"updatePolicy": {"evictionRequirements": requirements, "minReplicas": 4}, "recommenders": [{"name": "own"}]}
    kube.patch("vpa", shop, "goldilocks-web", {"metadata": {"labels": {"team": "payments"}}, "spec": edit})

    app.change(shop, update_mode="Initial")

    vpa = kube.vpas(shop)["goldilocks-web"]
    assert vpa["metadata"]["labels"]["team"] == "payments"
    assert vpa["spec"]["updatePolicy"] == edit["updatePolicy"] | {"updateMode": "Initial"}
    assert vpa["spec"]["recommenders"] == [{"name": "own"}]


def test_mode_changed_by_hand_is_put_back(app, kube, shop):
    kube.deployment(shop, "web")
    app.sync()
    kube.patch("vpa", shop, "goldilocks-web", {"spec": {"updatePolicy": None}})
    app.sync()
    assert kube.vpas(shop)["goldilocks-web"]["spec"]["updatePolicy"] == {"updateMode": "Off"}


def test_on_by_default_enables_what_no_label_or_flag_excludes(app, kube):
    for name, labels in (("plain", None), ("off", {"goldilocks.fairwinds.com/enabled": "F"}), ("excluded", None)):
        kube.deployment(kube.namespace(name, labels=labels), "web")
    app.configure(on_by_default=True, exclude_namespaces=("excluded",))
    app.sync()
    found = {name: (app.namespace(name).enabled, len(kube.vpas(name))) for name in ("plain", "off", "excluded")}
    assert found == {"plain": (True, 1), "off": (False, 0), "excluded": (False, 0)}


def test_vpa_stays_at_zero_replicas_and_goes_with_its_workload(app, kube, shop):
    web = kube.deployment(shop, "web", replicas=0)
    app.sync()
    assert (app.row(shop, "web").state, list(kube.vpas(shop))) == ("no_pods", ["goldilocks-web"])
    kube.delete(web)
    app.sync()
    assert (app.rows(shop), kube.vpas(shop), app.namespace(shop).workloads) == ([], {}, 0)


def test_long_name_gives_a_valid_stable_vpa_without_the_workloads_labels(app, kube, shop):
    name = "a" * 168 + "." + "b" * 71
    kube.deployment(shop, name, labels={"app.kubernetes.io/instance": "argo-app"})
    app.sync()
    [(first, vpa)] = kube.vpas(shop).items()
    kube.delete(vpa)
    app.sync()
    assert list(kube.vpas(shop)) == [first]
    assert len(first) <= 189
    assert "argo-app" not in vpa["metadata"]["labels"].values()


def test_one_refused_vpa_does_not_stop_the_others(app, kube, shop):
    for number in range(20):
        kube.deployment(shop, f"web-{number}", pods=0)
    kube.refuse("vpa", "object.metadata.name == 'goldilocks-web-7'", "Not for this one")
    app.sync()
    assert len(kube.vpas(shop)) == 19
    assert "Not for this one" in app.findings(shop, "web-7")["vpa_rejected"]
    assert app.findings(shop, "web-8") == {}
    with kube.requests() as seen:
        app.sync(deep=False)
    assert not seen.writes

    kube.stop_refusing()
    app.sync()
    assert (len(kube.vpas(shop)), app.findings(shop, "web-7")) == (20, {})


def test_missing_write_permission_is_tried_once_and_named_once(app, kube, shop):
    for number in range(3):
        kube.deployment(shop, f"web-{number}", pods=0)
    app.configure(kubeconfig=kube.restricted({"vpa": ["create"]}))
    with kube.requests() as seen:
        cluster = app.sync()
    assert len(seen.writes) == 1
    assert [p.message for p in cluster.problems if p.code == "forbidden"] == [
        "Justright may not create verticalpodautoscalers.autoscaling.k8s.io."
    ]


def test_vpa_that_was_replaced_after_the_read_is_not_deleted(app, kube, shop, meanwhile):
    web = kube.deployment(shop, "web")
    app.sync()

    def replace():
        kube.delete("vpa", shop, "goldilocks-web")
        kube.vpa(shop, "goldilocks-web", web)

    kube.label("Namespace", shop, dict.fromkeys(ENABLED, "false"))
    meanwhile("DELETE", "goldilocks-web", replace)
    app.sync()
    assert MANAGED_BY not in kube.vpas(shop)["goldilocks-web"]["metadata"].get("labels", {})


def test_terminating_namespace_gets_no_writes(app, kube, shop):
    kube.deployment(shop, "web")
    kube.delete("Namespace", shop)
    with kube.requests() as seen:
        app.sync()
    assert (seen.writes, app.row(shop, "web").reason) == ([], "The namespace is being deleted.")


def test_goldilocks_vpas_are_external_until_adopted_in_place(app, kube, shop):
    policy = {"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "1"}}]}
    key = "goldilocks.fairwinds.com/vpa-resource-policy"
    kube.annotate(
        "Namespace", shop, {key: '{"containerPolicies":[{"containerName":"*","maxAllowed":{"cpu":"1000m"}}]}'}
    )
    theirs = kube.vpa(
        shop, "goldilocks-web", kube.deployment(shop, "web"), labels=GOLDILOCKS, spec={"resourcePolicy": policy}
    )
    elsewhere = kube.vpa(kube.namespace("off"), "goldilocks-db", kube.deployment("off", "db"), labels=GOLDILOCKS)
    app.sync()
    assert (kube.vpas(shop), app.namespace(shop).adoptable_vpas) == ({"goldilocks-web": theirs}, 1)

    app.configure(adopt=True)
    app.sync()
    adopted = kube.vpas(shop)["goldilocks-web"]
    assert (adopted["metadata"]["uid"], adopted["spec"]) == (theirs["metadata"]["uid"], theirs["spec"])
    assert app.row(shop, "web").vpa_managed
    assert kube.vpas("off") == {"goldilocks-db": elsewhere}

    app.change(shop, resource_policy=None)
    assert "resourcePolicy" not in kube.vpas(shop)["goldilocks-web"]["spec"]


def test_running_goldilocks_controller_makes_justright_stand_by(app, kube, shop):
    controller = goldilocks_controller(kube)
    kube.vpa(shop, "goldilocks-web", kube.deployment(shop, "web"), "Initial", labels=GOLDILOCKS)
    kube.deployment(shop, "cart")
    app.configure(adopt=True)
    with kube.requests() as seen:
        app.sync()
        app.change(shop, update_mode="Recreate")
        with pytest.raises(Conflicting, match="Goldilocks would ignore this recommender"):
            app.change(shop, recommender="frugal")
    assert [write.resource for write in seen.writes] == ["namespaces"]
    assert "goldilocks/goldilocks-controller" in app.problems["standing_by"].fix
    assert app.row(shop, "web").update_mode == "Initial"

    kube.patch(controller, {"spec": {"replicas": 0}})
    app.sync()
    assert (len(kube.vpas(shop)), "standing_by" in app.problems) == (2, False)


def test_named_installation_takes_over_from_local_which_then_stands_by(app, kube, shop):
    def instance():
        return kube.vpas(shop)["goldilocks-web"]["metadata"]["labels"]["justright/instance"]

    kube.deployment(shop, "web")
    app.sync()
    app.configure(instance="prod")
    app.sync()
    assert instance() == "prod"

    kube.deployment(shop, "cart")
    app.configure(instance="local", adopt=True)
    app.sync()
    assert (list(kube.vpas(shop)), instance()) == (["goldilocks-web"], "prod")
    assert "prod" in app.problems["standing_by"].message

    app.configure(instance="other", adopt=False)
    app.sync()
    assert (instance(), app.row(shop, "web").vpa_managed) == ("prod", False)
    app.configure(adopt=True)
    app.sync()
    assert instance() == "other"


@pytest.mark.parametrize("flag", ["read_only", "dry_run"])
def test_no_vpa_is_written_with(app, kube, shop, flag):
    kube.deployment(shop, "web")
    app.configure(**{flag: True})
    with kube.requests() as seen:
        app.sync()
    assert not seen.writes
    assert f"--{flag.replace('_', '-')}" in app.row(shop, "web").reason


def test_own_vpa_yields_to_an_active_one_that_arrives_later(app, kube, shop):
    web = kube.deployment(shop, "web", annotations={"justright/strategy": "Auto"})
    app.sync()
    theirs = kube.vpa(shop, "from-chart", web, "Initial")
    app.sync()
    assert kube.vpas(shop)["goldilocks-web"]["spec"]["updatePolicy"] == {"updateMode": "Off"}
    assert (app.row(shop, "web").vpa, list(app.findings(shop, "web"))) == ("from-chart", ["multiple_vpas"])
    kube.delete(theirs)
    app.sync()
    assert app.row(shop, "web").update_mode == "Recreate"


def test_write_that_something_undoes_is_a_finding_and_not_a_loop(app, kube, shop, proxy):
    kube.deployment(shop, "web")
    app.configure(kubeconfig=proxy.kubeconfig())
    app.sync()

    def undo(path, body):
        if "/goldilocks-web?" in path and "dryRun" not in path:
            kube.patch("vpa", shop, "goldilocks-web", {"spec": {"updatePolicy": {"minReplicas": 2}}})
        return body

    proxy.rewrite = undo
    with kube.requests() as seen:
        app.change(shop, min_replicas=1)
        app.sync(deep=False)
    assert [write.verb for write in seen.writes if write.resource == "verticalpodautoscalers"] == ["patch"]
    assert "undoes the write" in app.findings(shop, "web")["vpa_rejected"]
