"""The toggle and the recommender list, without JavaScript."""

from collectors.models import Activity
from tests.fixtures import ENABLED

KEY = "goldilocks.fairwinds.com/enabled"


def label(kube, namespace):
    return kube.get("namespace", namespace)["metadata"]["labels"].get(KEY)


def choose(page, namespace, name):
    return page.submit(page.one("select", aria_label=f"Recommender of {namespace}").parent, {"recommender": name})


def test_switching_on_needs_no_question_and_returns_to_the_page(app, kube, visit):
    kube.namespace("shop")
    kube.deployment("shop", "web")
    app.sync()

    page = visit("/clusters/test/namespaces/shop/").press("Opt in shop")

    assert (page.path, label(kube, "shop")) == ("/clusters/test/namespaces/shop/", "true")
    assert "Switched on shop." in page.text
    assert page.one("button", role="switch").attrs["aria-checked"] == "true"


def test_switching_off_asks_first_and_lists_the_vpas(app, kube, visit, shop):
    question = visit("/").press("Opt in shop")

    assert "History goes with the VPAs" in question.text
    assert question.rows == ["Delete goldilocks-web mode Off, recommender default"]
    assert (label(kube, "shop"), Activity.objects.count()) == ("true", 0)

    assert question.press("Confirm").path == "/"
    app.work()
    assert (label(kube, "shop"), kube.vpas("shop")) == ("false", {})


def test_a_confirmation_does_not_cover_what_it_never_showed(app, kube, visit, shop):
    question = visit(shop).press("Opt in shop")
    kube.deployment("shop", "cart")
    app.sync()

    again = question.press("Confirm")

    assert (len(again.rows), label(kube, "shop")) == (2, "true")


def test_switching_on_asks_where_it_would_make_active_vpas(app, kube, visit):
    kube.namespace("shop", labels={"goldilocks.fairwinds.com/vpa-update-mode": "Recreate"})
    kube.deployment("shop", "web", replicas=2)
    app.sync()

    assert "This can restart or resize pods" in visit("/").press("Opt in shop").text
    assert label(kube, "shop") is None


def test_several_are_switched_at_once_and_a_refusal_stops_only_its_own(app, kube, visit):
    for name in ("one", "two", "locked"):
        kube.namespace(name)
    app.sync()
    kube.refuse("Namespace", "object.metadata.name == 'locked'", "Frozen", operations=("UPDATE",))

    page = visit("/").press("Switch on", namespace=["test/one", "test/two", "test/locked"])

    assert [label(kube, name) for name in ("one", "two", "locked")] == ["true", "true", None]
    assert page.status == 409
    assert "Switched on 2 namespaces. locked: The cluster refused" in page.text
    assert "Frozen" in visit("/activity/?outcome=refused").rows[0]


def test_ticking_none_or_a_vanished_one_says_so(app, kube, visit):
    app.sync()
    none, gone = (visit("/").press("Switch on", namespace=keys) for keys in ([], ["test/default", "test/gone"]))

    assert (none.status, gone.status, label(kube, "default")) == (400, 404, None)
    assert "Tick from 1 to 100" in none.text
    assert "no longer exists" in gone.text


def test_a_typed_recommender_is_checked_then_previewed_then_used(app, kube, visit, shop):
    wrong = choose(visit(shop), "shop", "").press("Preview", recommender="a, b")
    assert (wrong.status, wrong.value("recommender")) == (400, "a, b")
    assert "compare_with" in wrong.error("recommender")

    question = wrong.press("Preview", recommender=" frugal ")
    assert "can lose history" in question.text
    assert question.rows == ["Change goldilocks-web recommender default → frugal"]

    assert question.press("Confirm").path == shop
    app.work()
    assert kube.vpas("shop")["goldilocks-web"]["spec"]["recommenders"] == [{"name": "frugal"}]


def test_read_only_offers_a_command_that_does_the_same(app, kube, visit):
    kube.namespace("shop")
    app.configure(read_only=True)
    app.sync()

    with kube.requests() as seen:
        page = visit("/").press("Opt in shop")

    assert not seen.writes
    assert "Confirm" not in page.text
    kube.kubectl(*page.one(id="commands").text.split()[1:], kubeconfig=kube.kubeconfig())
    assert kube.get("namespace", "shop")["metadata"]["labels"].items() >= ENABLED.items()


def test_a_change_that_cannot_be_previewed_is_refused_and_recorded(app, kube, visit, shop):
    page = visit(shop)
    kube.delete_namespace("shop")

    answer = page.press("Opt in shop")

    assert (answer.status, "no longer exists" in answer.text) == (404, True)
    assert [(a.outcome, a.before, a.after) for a in Activity.objects.all()] == [
        ("refused", {"enabled": True}, {"enabled": False})
    ]


def test_a_form_never_leads_back_to_another_site(app, kube, visit):
    app.sync()
    page = visit("/").press("Sync now", back="https://example.com/")
    assert page.response.redirect_chain == [("/", 302)]
