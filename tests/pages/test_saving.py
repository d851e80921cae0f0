"""What the forms and dialogs say of a change is what came of it."""

import json

import pytest
from msgspec.structs import replace

from collectors.models import Activity
from dashboard.access.scope import Scope
from sizing.vpas.model import PROVIDED, SIGNED
from tests.fixtures import ENABLED
from tests.pages.test_settings import POLICY, G, annotations, entries
from tests.pages.test_switches import choose
from tests.support.workloads import container

WEB = ("Deployment", "shop", "web")
HAS_BUMP = "has(object.spec.resourcePolicy) && has(object.spec.resourcePolicy.containerPolicies[0].oomBumpUpRatio)"


def live(page, key):
    return page.one(data_live=key).text


def policy(*listed):
    return {"containerPolicies": list(listed)}


@pytest.fixture
def with_proxy(app, kube, web):
    containers = [container(cpu="500m", memory="512Mi", memory_limit="1Gi"), container("proxy")]
    kube.patch(*WEB, {"spec": {"template": {"spec": {"containers": containers}}}})
    app.sync()
    return web


@pytest.fixture
def role(monkeypatch):
    def take(**rights):
        actor = Scope.actor
        monkeypatch.setattr(Scope, "actor", lambda *arguments: replace(actor(*arguments), **rights))

    return take


def test_refused_vpa_is_on_the_form_at_once_and_in_force_is_what_the_vpa_has(app, kube, visit, shop, web):
    app.change("shop", strategy="Auto")
    kube.refuse("vpa", message="Change freeze", operations=("UPDATE",))

    page = visit(f"{shop}settings/").press("Save", strategy="Recommend")

    assert ("Saved" in page.text, "Change freeze" in live(page, "notices")) == (False, True)
    assert live(page, "update_mode") == "Off (set here, but on the VPA of web: Recreate)"
    assert "Change freeze" in visit("/activity/").rows[0]
    app.work()
    page = visit(f"{web}settings/")
    assert "Change freeze" in live(page, "notices")
    assert live(page, "strategy") == "Auto (on the VPA; the setting is Recommend)"

    kube.stop_refusing()
    app.sync()
    page = visit(f"{web}settings/")
    assert (live(page, "notices"), live(page, "strategy")) == ("", "Recommend (from the namespace)")


@pytest.mark.storage
def test_refused_oom_bump_is_on_the_form_and_not_promised(kube, visit, shop, web):
    kube.refuse("vpa", HAS_BUMP, "not supported when feature flag PerVPAConfig is disabled")

    page = visit(f"{web}policy/").press("Save", {"entry-0-oom_ratio": "1.5"})

    assert ("Saved" in page.text, "--feature-gates=PerVPAConfig=true" in live(page, "notices")) == (False, True)
    assert "In force: not set (on the VPA; the setting is for *: oomBumpUpRatio 1.5)" in page.text
    assert "at least 614.4Mi" in live(page, "kills *")

    page = visit(f"{shop}policy/").press("Save", {"entry-0-oom_ratio": "2"})
    assert "PerVPAConfig" in live(page, "notices")
    assert "at 1,024Mi in use: 1,228.8Mi" in live(page, "kills *")


def test_switch_tells_of_a_refused_vpa_and_its_trial_writes_nothing(app, kube, visit, shop):
    kube.deployment("shop", "cart")
    app.sync()
    before = kube.vpas("shop")
    kube.refuse("vpa", "oldObject.metadata.name == 'goldilocks-web'", "Keep it", operations=("DELETE",))

    page = visit(shop).press("Opt in shop").press("Confirm")

    assert "Not in force on Deployment web. The cluster refused deleting the VPA goldilocks-web" in page.text
    assert ("Deployment cart" in page.text, kube.vpas("shop")) == (False, before)


def test_form_says_that_a_workload_has_no_vpa(app, visit, web):
    app.change("shop", enabled=False)
    assert "no VPA for these settings to act on. The namespace is switched off" in visit(f"{web}settings/").text


def test_in_force_is_what_an_external_vpa_has(app, kube, visit, shop):
    spec = {"recommenders": [{"name": "frugal"}], "resourcePolicy": policy({"containerName": "*", "mode": "Off"})}
    kube.vpa("shop", "theirs", kube.deployment("shop", "cart"), "Recreate", spec=spec)
    app.sync()

    page = visit(f"{shop}workloads/deployment/cart/settings/")

    assert [live(page, field) for field in ("strategy", "update_mode", "recommender")] == [
        f"{value} (on the external VPA)" for value in ("Auto", "Recreate", "frugal")
    ]
    assert "for *: mode Off (on the external VPA)" in page.follow("Resource policy").text


def test_dialog_warns_of_a_recommender_that_is_unknown_or_not_running(app, kube, visit, shop):
    frugal = container(image="autoscaling/vpa-recommender:1.6.0", args=["--recommender-name=frugal"])
    kube.deployment("kube-system", "vpa-recommender-frugal", [frugal], replicas=0)
    app.sync()
    page = visit(shop)

    assert "The recommender frugal is not running" in choose(page, "shop", "frugal").text
    unknown = choose(page, "shop", "justright-blanced").text
    assert "No recommender called justright-blanced was found" in unknown
    assert "Did you mean justright-balanced?" in unknown
    assert "No advice comes" not in choose(page, "shop", "justright-safe").text
    assert "Did you mean frugal?" in visit(f"{shop}settings/").press("Save", compare_with="frugl").text
    assert "is not a recommender name" in choose(page, "shop", "Bad Name!").error("recommender")


@pytest.mark.parametrize(("present", "chosen"), [("frugal", "default"), ("default", "-")])
def test_recommender_list_clears_the_setting(app, kube, visit, shop, present, chosen):
    app.change("shop", recommender=present)

    choose(visit(shop), "shop", chosen).press("Confirm")
    app.work()

    assert annotations(kube, "Namespace", "shop") == {}
    assert "recommenders" not in kube.vpas("shop")["goldilocks-web"]["spec"]


def test_two_edits_of_a_policy_merge_unless_they_touch_one_entry(kube, visit, with_proxy):
    first, second, third = (visit(f"{with_proxy}policy/") for _ in range(3))

    first.press("Save", {"entry-1-name": "proxy", "entry-1-mode": "Off"})
    assert "Saved" in second.press("Save", {"entry-0-max_cpu": "2"}).text
    clash = third.press("Save", {"entry-0-min_cpu": "3"})

    assert (clash.status, clash.value("entry-0-min_cpu")) == (409, "3")
    assert "Someone else has changed the entry for *" in clash.text
    assert clash.press("Save").status == 409
    assert entries(kube) == [
        {"containerName": "*", "maxAllowed": {"cpu": "2"}},
        {"containerName": "proxy", "mode": "Off"},
    ]


def test_policy_that_no_sync_has_seen_yet_is_not_overwritten(kube, visit, web):
    page, theirs = visit(f"{web}policy/"), {"containerName": "proxy", "mode": "Off"}
    kube.annotate(*WEB, {POLICY: json.dumps(policy(theirs))})

    page = page.press("Save", {"entry-0-max_cpu": "2"})
    assert ("Someone else has changed" in page.text, entries(kube)) == (True, [theirs])

    page.press("Save")
    assert entries(kube) == [{"containerName": "*", "maxAllowed": {"cpu": "2"}}, theirs]


def test_two_edits_of_one_setting_conflict_until_the_second_insists(kube, visit, web):
    first, second = (visit(f"{web}settings/") for _ in range(2))
    first.press("Save", min_replicas="3", hold="cpu")

    page = second.press("Save", min_replicas="4", max_step="10")
    assert (page.status, page.value("min_replicas")) == (409, "4")
    assert "Someone else has set this to 3" in page.error("min_replicas")
    assert annotations(kube, *WEB) == {G + "vpa-min-replicas": "3", "justright/hold": "cpu"}

    page.press("Save")
    assert annotations(kube, *WEB) == {G + "vpa-min-replicas": "4", "justright/hold": "cpu", "justright/max-step": "10"}


def test_new_mode_does_not_bring_back_a_strategy_that_someone_has_left(app, kube, visit, web):
    app.change("shop", "web", strategy="Auto")
    page = visit(f"{web}settings/")
    app.change("shop", "web", strategy="Recommend")

    assert "set this to Recommend" in page.press("Save", update_mode="Initial").error("strategy")


def test_removing_a_policy_asks_first_and_again_if_it_has_changed(app, kube, visit, web):
    app.change("shop", "web", resource_policy=policy({"containerName": "*", "mode": "Off"}))
    question = visit(f"{web}policy/").press("Remove the policy")
    app.change("shop", "web", resource_policy=policy({"containerName": "app", "mode": "Off"}))

    again = question.press("Confirm")
    assert ("for app: mode Off → not set" in again.text, len(entries(kube))) == (True, 1)

    assert again.press("Confirm").value("entry-0-name") == "*"
    assert annotations(kube, *WEB) == {}


def test_read_only_says_that_something_must_write_the_vpas_and_has_the_command_in_an_outage(app, kube, visit, tmp_path):
    kube.deployment(kube.namespace("shop"), "web")
    app.configure(read_only=True)
    app.sync()
    page = visit("/")
    assert "a controller that writes them is running" in page.press("Opt in shop").text

    app.configure(kubeconfig=tmp_path / "missing")
    dialog = page.press("Opt in shop")

    assert "There is no preview for shop" in dialog.text
    assert "a controller that writes them is running" in dialog.text
    kube.kubectl(*dialog.one(id="commands").text.split()[1:], kubeconfig=kube.kubeconfig())
    assert kube.get("namespace", "shop")["metadata"]["labels"].items() >= ENABLED.items()


@pytest.mark.parametrize(
    ("recommender", "shown", "limit"),
    [("default", "1.2 (default)", "1.25Gi"), ("justright-safe", "1.5 (from *)", "1.5Gi")],
)
def test_form_and_patch_use_the_oom_bump_of_the_recommender(app, kube, visit, client, web, recommender, shown, limit):
    listed = ({"containerName": "*", "oomBumpUpRatio": "1.5"}, {"containerName": "app", "maxAllowed": {"cpu": "2"}})
    app.change("shop", recommender=recommender, resource_policy=policy(*listed))
    kube.oom_kill(kube.pods(kube.get(*WEB))[0])
    signed = {PROVIDED: SIGNED.format(recommender, "local")} if recommender != "default" else None
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "267Mi")}, conditions=signed)
    app.sync()

    page = visit(f"{web}policy/")

    assert page.one(name="entry-1-oom_ratio").attrs["placeholder"] == shown
    assert f"at least {512 * float(shown[:3]):g}Mi" in live(page, "kills app")
    assert f"memory: {limit}" in client.get(f"/api/v1{web}patch/").text


def test_next_oom_kill_follows_a_save_before_the_sync(visit, web):
    page = visit(f"{web}policy/").press("Save", {"entry-0-oom_ratio": "2"})
    assert "at least 1,024Mi" in live(page, "kills *")


def test_slips_do_not_pass_the_policy_form_unless_they_are_meant(kube, visit, web):
    page = visit(f"{web}policy/")
    for typed, field, words in [
        ({"entry-1-name": "ap", "entry-1-mode": "Off"}, "entry-1-name", "Did you mean app?"),
        ({"entry-0-min_cpu": "500"}, "entry-0-min_cpu", "write 500m"),
        ({"entry-0-max_cpu": "0"}, "entry-0-max_cpu", "leave it empty"),
        ({"entry-0-max_memory": "0 Gi"}, "entry-0-max_memory", "leave it empty"),
    ]:
        assert words in page.press("Save", typed).error(field)
    assert annotations(kube, *WEB) == {}

    refused = page.press("Save", {"entry-0-min_cpu": "16 cores", "entry-1-name": "later"})
    refused.press("Save", {refused.one(name="entry-1-anyway").attrs["name"]: "on"})
    assert entries(kube) == [{"containerName": "*", "minAllowed": {"cpu": "16"}}, {"containerName": "later"}]


def test_policy_that_stands_with_such_slips_is_applied_and_can_be_edited(app, kube, visit, web):
    entry = {"containerName": "gone", "minAllowed": {"cpu": "500"}, "maxAllowed": {"memory": "0"}}
    kube.annotate(*WEB, {POLICY: json.dumps(policy(entry))})
    app.sync()
    assert kube.vpas("shop")["goldilocks-web"]["spec"]["resourcePolicy"] == policy(entry)

    visit(f"{web}policy/").press("Save", {"entry-1-values": "RequestsOnly"})

    assert entries(kube) == [entry | {"controlledValues": "RequestsOnly"}]


def test_viewer_gets_no_live_field_or_button(app, visit, role, shop, web):
    app.change("shop", resource_policy=policy({"containerName": "*", "mode": "Off"}))
    role(may_edit=False)
    for address in (f"{owner}{tab}/" for owner in (shop, web) for tab in ("settings", "policy")):
        form = visit(address).one(id="editor")
        fields = [field for field in form.all("input") + form.all("select") if field.attrs.get("type") != "hidden"]
        assert {"disabled" in field.attrs for field in fields} == {True}
        assert form.all("button") == []


def test_editor_is_refused_auto_before_confirming(visit, role, web):
    role(may_disrupt=False)

    page = visit(f"{web}settings/").press("Save", strategy="Auto")

    assert (page.status, page.value("strategy"), "takes the admin role" in page.text) == (403, "Auto", True)
    assert [entry.outcome for entry in Activity.objects.all()] == ["refused"]


def test_settings_of_the_patch_keep_false_and_zero(app, kube, visit, web):
    app.change("shop", allow_burstable=True, max_step=50)
    page = visit(f"{web}settings/")
    assert [live(page, field) for field in ("allow_burstable", "max_step")] == [
        f"{value} (from the namespace)" for value in ("yes", "50%")
    ]
    assert "from 0 to 100" in page.press("Save", max_step="0.5").error("max_step")

    page = page.press("Save", hold="memory", allow_burstable="false", max_step="0 %")

    assert [page.value(field) for field in ("hold", "allow_burstable", "max_step")] == ["memory", "false", "0"]
    assert live(page, "max_step") == "0% (set here)"
    page.press("Save", allow_burstable="", max_step="")
    assert annotations(kube, *WEB) == {"justright/hold": "memory"}
