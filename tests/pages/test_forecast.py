"""What the dialogs, the API's preview and the workload's page say of a change that reaches the pods."""

import pytest

from tests.api.support import SHOP, WEB, Api
from tests.fixtures import ENABLED
from tests.pages.test_settings import annotations
from tests.support.client import metadata

AUTO = {"strategy": "Auto"}
FITS = {"app": ("500m", "512Mi")}
HELM = {"meta.helm.sh/release-name": "storefront"}


@pytest.fixture
def api(client):
    return Api(client)


def quota(kube, memory):
    kube.quota("shop", {"requests.memory": memory}, name="team")


def node(kube, memory):
    kube.node(memory=memory)


def budget(kube, name="web", **spec):
    selector = kube.get("Deployment", "shop", "web")["spec"]["selector"]
    kube.create(
        {"kind": "PodDisruptionBudget", "metadata": metadata("shop", name), "spec": spec | {"selector": selector}}
    )


@pytest.mark.parametrize(
    ("obstacle", "code", "why"),
    [(quota, "exceeds_quota", "team lacks 7,168Mi of requests.memory"), (node, "exceeds_node", "fits no node")],
)
def test_pod_that_would_not_come_back_is_the_first_line(app, kube, visit, api, shop, web, obstacle, code, why):
    obstacle(kube, "2Gi")
    kube.recommend("shop", "goldilocks-web", {"app": ("500m", "3Gi")})
    app.sync()

    question = visit(f"{shop}settings/").press("Save", AUTO)

    dialog = question.one(name="confirmed").within("form")
    first = next(one for one in dialog.all() if "notice" in one.attrs.get("class", ""))
    assert (first.attrs["id"], "would not come back" in first.text, why in first.text) == ("blockers", True, True)
    assert why in visit(web).one(id="running").text
    [blocker] = api.patch(f"{SHOP}?dry_run=true", AUTO)["blockers"]
    assert (blocker["workload"], blocker["code"]) == ("web", code)
    assert [hazard["message"] for hazard in api.get(WEB)["forecast"]["hazards"]] == [blocker["message"]]
    assert api.patch(f"{SHOP}?dry_run=true", {"update_mode": "Initial"})["blockers"] == [blocker]


def test_dialog_names_an_hpa_a_falling_limit_and_a_budget(app, kube, visit, api, web):
    kube.hpa("shop", "scaler", kube.get("Deployment", "shop", "web"), cpu=70)
    budget(kube, maxUnavailable=0)

    question = visit(f"{web}settings/").press("Save", AUTO)

    cautions = question.one(id="cautions").text
    assert ("from 1,024Mi to 534Mi" in cautions, "the HPA scaler scales at 70%" in cautions) == (True, True)
    assert "No workload would restart now" in question.text
    assert "the PodDisruptionBudget web allows no eviction" in question.text
    preview = api.patch(f"{WEB}?dry_run=true", AUTO)
    assert [one["code"] for one in preview["cautions"]] == ["memory_limit_falls", "hpa_conflict"]
    assert (preview["restarts"], [one["workload"] for one in preview["held_by_budget"]]) == (0, ["web"])
    app.sync()
    assert "Held by a budget" in visit(web).one(id="forecast").text


def test_dialog_says_what_it_could_not_check(app, kube, visit, web):
    app.configure(kubeconfig=kube.restricted({"resourcequotas": "*"}))
    assert "This leaves out ResourceQuotas" in visit(f"{web}settings/").press("Save", AUTO).text


def test_adopting_a_recommender_is_judged_on_its_comparison(app, kube, visit, web):
    def asked(name):
        return visit(f"{web}settings/").press("Save", recommender=name).text

    kube.recommend("shop", "goldilocks-web", FITS)
    app.change("shop", strategy="Auto", compare_with="frugal")
    assert "too early to tell" in asked("frugal")
    assert "No workload would restart" not in asked("frugal")

    kube.recommend("shop", "compare-frugal-web", {"app": ("100m", "128Mi")})
    assert "evict all 3 pods" in asked("frugal")
    assert "from 1,024Mi to 256Mi" in asked("frugal")
    kube.recommend("shop", "compare-frugal-web", FITS)
    assert "No workload would restart now" in asked("frugal")


def test_recommender_that_has_answered_a_comparison_is_not_said_to_give_no_advice(app, kube, visit, web):
    def hints():
        text = visit(f"{web}settings/").press("Save", recommender="frugal").text
        return [
            words in text for words in ("No advice comes", "To see its recommendations first", "frugal has answered")
        ]

    app.change("shop", compare_with="frugal")
    assert hints() == [True, True, False]
    kube.recommend("shop", "compare-frugal-web", FITS)
    assert hints() == [False, False, True]


def test_mode_initial_is_not_said_to_restart_pods(visit, web):
    question = visit(f"{web}settings/").press("Save", AUTO | {"update_mode": "Initial"})
    assert ("In mode Initial it restarts none" in question.text, "Any workload can restart later" in question.text) == (
        True,
        False,
    )
    assert "from 1,024Mi to 534Mi" in question.one(id="cautions").text


def test_old_figures_count_until_the_new_recommender_answers(app, kube, api, web):
    app.change("shop", compare_with="frugal")
    kube.recommend("shop", "compare-frugal-web", FITS)
    [restart] = api.patch(f"{WEB}?dry_run=true", AUTO | {"recommender": "frugal"})["restarting"]
    assert "the figures of default, until frugal answers" in restart["reason"]


def test_auto_is_too_early_to_tell_after_an_unanswered_switch(app, kube, api, web):
    kube.recommend("shop", "goldilocks-web", FITS)
    app.sync()
    app.change("shop", recommender="frugal")
    assert [one["workload"] for one in api.patch(f"{WEB}?dry_run=true", AUTO)["unforeseeable"]] == ["web"]


def test_confirm_asks_again_if_the_forecast_has_changed_but_not_if_a_bound_has_moved(kube, visit, web):
    kube.recommend("shop", "goldilocks-web", FITS)
    question = visit(f"{web}settings/").press("Save", AUTO)
    assert "No workload would restart now" in question.text
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "512Mi")})

    again = question.press("Confirm")

    assert ("Nothing was changed yet" in again.text, "1 workload would restart" in again.text) == (True, True)
    assert annotations(kube, "Deployment", "shop", "web") == {}
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "512Mi")}, upper={"app": ("150m", "600Mi")})
    assert "Saved" in again.press("Confirm").text


def test_api_changes_nothing_once_its_preview_is_out_of_date(kube, api, web):
    old = api.patch(f"{WEB}?dry_run=true", AUTO)["confirmation"]
    kube.recommend("shop", "goldilocks-web", FITS)

    for token in (old, ""):
        assert "Preview it again" in api.patch(f"{WEB}?confirm={token}", AUTO, status=412)["detail"]

    assert annotations(kube, "Deployment", "shop", "web") == {}
    new = api.patch(f"{WEB}?dry_run=true", AUTO)["confirmation"]
    api.patch(f"{WEB}?confirm={new}", AUTO | {"min_replicas": 1}, status=412)
    assert api.patch(f"{WEB}?confirm={new}", AUTO)["strategy"] == "Auto"


def test_form_warns_before_a_setting_that_the_chart_sets_and_only_then(app, kube, visit, web):
    settings_metadata = {"metadata": {"annotations": HELM | {"justright/hold": "cpu"}}}
    kube.patch("Deployment", "shop", "web", settings_metadata, manager="helm")
    app.sync()

    question = visit(f"{web}settings/").press("Save", hold="all")

    assert "The Helm release storefront manages this workload. It also sets justright/hold" in question.text
    for step in ("10", "20"):
        assert "Saved" in visit(f"{web}settings/").press("Save", max_step=step).text
    assert "all (set here)" in question.press("Confirm").text


def test_switch_warns_of_what_labels_the_namespace(kube, api, shop):
    labels = {"kustomize.toolkit.fluxcd.io/name": "tenants"}
    kube.patch("Namespace", "shop", {"metadata": {"labels": labels}}, manager="kustomize-controller")
    preview = api.patch(f"{SHOP}?dry_run=true", {"enabled": False})
    [warning], [command] = preview["warnings"], preview["commands"]
    assert ("tenants manages this namespace" in warning, "--context test" in command) == (True, True)


def test_bulk_switch_says_which_namespace_is_managed(app, kube, visit, shop):
    kube.namespace("blog", labels=ENABLED | {"argocd.argoproj.io/instance": "tenants"})
    app.sync()
    question = visit("/").press("Switch off", namespace=["test/blog", "test/shop"])
    assert "blog: The Argo CD Application tenants manages this namespace" in question.text
    assert question.text.count("manages this namespace") == 1
