"""The settings form and the form for the resource policy."""

import json

import pytest

G = "goldilocks.fairwinds.com/"
POLICY = G + "vpa-resource-policy"


def annotations(kube, *names):
    return kube.get(*names)["metadata"].get("annotations", {})


def annotate(app, kube, values):
    kube.patch("Deployment", "shop", "web", {"metadata": {"annotations": values}})
    app.sync()


def entries(kube, *names):
    return json.loads(annotations(kube, *(names or ("Deployment", "shop", "web")))[POLICY])["containerPolicies"]


def test_only_what_was_changed_is_written(app, kube, visit, web):
    app.change("shop", recommender="frugal", min_replicas=3)
    page = visit(f"{web}settings/")
    assert "frugal (from the namespace)" in page.text
    annotate(app, kube, {G + "vpa-min-replicas": "4"})

    page = page.press("Save", exclude_containers="Proxy,  logs")

    assert annotations(kube, "Deployment", "shop", "web") == {
        G + "exclude-containers": "proxy,logs",
        G + "vpa-min-replicas": "4",
    }
    assert "proxy, logs (set here)" in page.text
    assert "Nothing was changed" in page.press("Save").text


def test_auto_asks_first_and_says_how_many_would_restart(app, kube, visit, shop):
    question = visit(f"{shop}settings/").press("Save", strategy="Auto")

    assert "1 workload would restart" in question.text
    assert question.rows == ["Change goldilocks-web mode Off → Recreate"]
    assert annotations(kube, "Namespace", "shop") == {}

    saved = question.press("Confirm")
    assert "Recreate (set here, but no workload is in Auto)" in saved.text
    app.work()
    assert "Recreate (set here)" in visit(saved.path).text
    app.work()
    assert kube.vpas("shop")["goldilocks-web"]["spec"]["updatePolicy"]["updateMode"] == "Recreate"


def test_strategy_and_mode_stay_together(app, kube, visit, web):
    annotate(app, kube, {"justright/strategy": "Auto"})

    page = visit(f"{web}settings/").press("Save", update_mode="Initial").press("Confirm")
    assert (page.value("strategy"), page.value("update_mode")) == ("Auto", "Initial")

    page = page.press("Save", strategy="Recommend")
    assert (page.value("strategy"), page.value("update_mode")) == ("Recommend", "")
    assert "Choose Auto" in page.press("Save", update_mode="Recreate").error("update_mode")


def test_a_bad_value_is_named_beside_its_field_and_all_input_stays(kube, visit, shop):
    page = visit(f"{shop}settings/").press("Save", min_replicas="0,5", exclude_containers="proxy")

    assert (page.status, page.value("min_replicas"), page.value("exclude_containers")) == (400, "0,5", "proxy")
    assert "write it like 2" in page.error("min_replicas")
    assert "Refused" in visit(f"{shop}activity/").rows[0]

    page.press("Save", min_replicas="2")
    assert annotations(kube, "Namespace", "shop") == {G + "vpa-min-replicas": "2", G + "exclude-containers": "proxy"}


def test_a_bad_setting_in_the_cluster_is_shown_and_can_be_cleared(app, kube, visit, web):
    annotate(app, kube, {"justright/strategy": "Sometimes"})
    page = visit(f"{web}settings/")
    assert page.value("strategy") == "Sometimes"
    assert "Correct or remove justright/strategy" in page.text

    page.press("Save", strategy="")

    assert annotations(kube, "Deployment", "shop", "web") == {}


def test_policy_is_read_as_typed_and_says_what_the_next_kill_records(kube, visit, web):
    page = visit(f"{web}policy/")
    assert page.one(name="entry-0-oom_ratio").attrs["placeholder"] == "1.2 (default)"
    assert "app: at least 614.4Mi, from its request of 512Mi" in page.text
    assert "Nothing was changed" in page.press("Save").text

    typed = {"entry-0-max_memory": "1 Gi", "entry-0-oom_ratio": "1.5", "entry-1-name": "Proxy"}
    page = page.press(
        "Save", typed | {"entry-1-anyway": "on", "entry-1-resources": "none", "entry-1-min_memory": "512mi"}
    )

    assert entries(kube) == [
        {"containerName": "*", "maxAllowed": {"memory": "1Gi"}, "oomBumpUpRatio": "1.5"},
        {"containerName": "proxy", "controlledResources": [], "minAllowed": {"memory": "512Mi"}},
    ]
    assert page.value("entry-1-resources") == "none"
    assert "for *: maxAllowed (memory 1Gi), oomBumpUpRatio 1.5; for proxy:" in visit("/activity/").rows[0]


def test_policy_errors_stand_beside_their_fields(kube, visit, web):
    page = visit(f"{web}policy/")
    for typed, field, words in [
        ({"entry-0-max_memory": "1GB"}, "entry-0-max_memory", "write 1Gi"),
        ({"entry-0-min_cpu": "2", "entry-0-max_cpu": "1"}, "entry-0-max_cpu", "below minAllowed"),
        ({"entry-0-oom_ratio": "0.5"}, "entry-0-oom_ratio", "from 1 to 100"),
        ({"entry-1-mode": "Off"}, "entry-1-name", "is required"),
        ({"entry-0-mode": "Off", "entry-1-name": "*", "entry-1-mode": "Auto"}, "entry-1-name", "has an entry already"),
    ]:
        answer = page.press("Save", typed)
        assert (answer.status, {name: answer.value(name) for name in typed}) == (400, typed)
        assert words in answer.error(field)
    assert annotations(kube, "Deployment", "shop", "web") == {}


@pytest.mark.parametrize("holder", ["namespace", "vpa"])
def test_policy_starts_from_the_one_in_force_and_keeps_what_the_form_lacks(app, kube, visit, web, holder):
    entry = {"containerName": "*", "minAllowed": {"cpu": "50m", "hugepages-2Mi": "4Mi"}}
    entry |= {"startupBoost": {"cpu": {"type": "Factor", "factor": 2}}}
    if holder == "namespace":
        app.change("shop", resource_policy={"containerPolicies": [entry]})
    else:
        kube.patch("vpa", "shop", "goldilocks-web", {"spec": {"resourcePolicy": {"containerPolicies": [entry]}}})
        app.sync()
    page = visit(f"{web}policy/")
    assert page.value("entry-0-min_cpu") == "50m"
    assert "Nothing was changed" in page.press("Save").text

    page.press("Save", {"entry-0-min_cpu": "", "entry-0-values": "RequestsOnly"}).press("Confirm")

    assert entries(kube) == [entry | {"minAllowed": {"hugepages-2Mi": "4Mi"}, "controlledValues": "RequestsOnly"}]


def test_emptying_an_inherited_policy_overrides_it_and_removing_inherits_again(app, kube, visit, web):
    app.change("shop", resource_policy={"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": "1"}}]})

    page = visit(f"{web}policy/").press("Save", {"entry-0-remove": "on"})
    assert entries(kube) == []

    assert page.press("Remove the policy").press("Confirm").value("entry-0-max_cpu") == "1"
    assert annotations(kube, "Deployment", "shop", "web") == {}


def test_the_clusters_refusal_keeps_the_form(kube, visit, shop):
    kube.refuse("Namespace", message="Frozen", operations=("UPDATE",))

    page = visit(f"{shop}policy/").press("Save", {"entry-0-max_cpu": "2"})

    assert (page.status, page.value("entry-0-max_cpu"), "Frozen" in page.text) == (409, "2", True)
