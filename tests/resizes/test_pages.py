"""Resizes on the pages, without JavaScript."""

import shlex

import pytest

from tests.exports.test_patches import resources
from tests.resizes.rollouts import LARGE, SMALL, replace_pods, roll_out
from tests.support.workloads import container

SHOP = "/clusters/test/namespaces/shop/"
WEB = f"{SHOP}workloads/deployment/web/"
LIST = "/savings/resizes/"


def test_a_regression_comes_first_until_it_is_dismissed(app, kube, visit, regression):
    kube.namespace("blog")
    app.sync()
    for url in ("/", SHOP, WEB):
        first = visit(url).one(id="summary").all()[0]
        assert first.text.startswith("1 resize regressed"), url
        assert "was killed for lack of memory, at a limit of 300Mi. The image changed in the same rollout" in first.text
    assert not visit("/clusters/test/namespaces/blog/").all(id="regressions")

    question = visit("/").follow("Dismiss…")
    assert "memory limit 1,024Mi → 300Mi" in question.text
    assert "This can't be undone." in question.text
    assert question.follow("Cancel").all(id="regressions")

    overview = question.press("Dismiss")

    assert "Dismissed the regression of shop / web." in overview.text
    assert not overview.all(id="regressions")
    assert "has no regression to dismiss" in visit(question.path).text
    assert "dismissed the regression on" in visit(LIST).rows[0]
    dismissed, resized = visit("/activity/").rows
    assert "shop / web Regression of app: open → dismissed Applied" in dismissed
    cut = "of app: 1,024Mi → 300Mi"
    assert f"in the cluster shop / web Memory request {cut} Memory limit {cut}" in resized


def test_the_commands_on_the_page_revert_one_regression_or_all(app, kube, visit, advise):
    made = [kube.deployment("shop", name, [LARGE]) for name in ("cart", "mail", "web")]
    advise()
    for workload in made:
        roll_out(app, kube, workload, [SMALL], killed=["app"])

    def run(page):
        for line in "".join(page.one(id="commands").children).splitlines():
            kube.kubectl(*shlex.split(line)[1:])
        app.sync()
        return [resources(kube.get(workload)) == resources(workload) for workload in made]

    assert run(visit(WEB).follow("Revert…")) == [False, False, True]
    assert run(visit(SHOP).follow("Revert all…")) == [True, True, True]
    assert not visit("/").all(id="regressions")
    late = visit(f"{SHOP}revert/")
    assert (late.status, "No regression in shop needs attention." in late.text) == (409, True)


def test_a_workloads_page_lists_its_resizes_and_marks_each_on_its_own_chart(app, kube, visit, web, regression):
    roll_out(app, kube, web, [container(cpu="700m", memory="300Mi", memory_limit="300Mi", image="example/app:3")])

    page = visit(WEB)

    raised, lowered = (row.text for row in page.one(id="resizes").one("tbody").all("tr"))
    assert "CPU request 500m → 700m" in raised
    assert "Watching The image changed in the same rollout, from example/app:2 to example/app:3." in raised
    assert "Advised then: memory request 256Mi and memory limit 1,024Mi, with high confidence." in lowered
    assert "Regressed The container app of the pod" in lowered
    charts = page.one(id="history").all("figure")
    marks = [[title.children[0] for title in chart.all("title") if "→" in title.children[0]] for chart in charts]
    assert marks == [
        ["Watching: CPU request 500m → 700m"],
        ["Regressed: memory request 1,024Mi → 300Mi and memory limit 1,024Mi → 300Mi"],
    ]
    assert "Settings change" not in page.one(id="history").text


def test_what_a_vpa_does_to_the_pods_is_shown_apart_and_is_no_resize(app, kube, visit, web):
    assert not visit(WEB).all(id="resizes")
    app.change("shop", "web", strategy="Auto")
    assert "the running pods still request what the template asks for" in visit(WEB).one(id="vpa-effect").text

    replace_pods(kube, web, [container(cpu="100m", memory="2Gi", memory_limit="2Gi")])
    app.sync()

    section = visit(WEB).one(id="resizes")
    assert "request 0.80 cores less and 2.0 GiB more than the template asks for" in section.text
    assert not section.all("table")


@pytest.mark.storage
def test_the_list_filters_says_what_is_wrong_and_outlives_the_workload(app, kube, visit, web):
    assert "No resize since" in visit("/savings/").follow("All resizes").text
    assert "No resizes yet" in visit(LIST).text
    roll_out(app, kube, web, [SMALL])

    page = visit(f"{LIST}?namespace=shop&outcome=watching&since=7d")
    assert len(page.rows) == 1
    assert page.follow("shop / web · app").path == WEB
    assert visit.client.get(page.link("Download CSV")).getvalue().count(b"\n") == 3
    assert "No resize matches" in visit(f"{LIST}?outcome=held").text
    wrong = visit(f"{LIST}?since=soon")
    assert (wrong.status, "is not a date like" in wrong.text) == (400, True)

    kube.delete(web)
    app.sync()
    (row,) = visit(LIST).one("tbody").all("tr")
    assert ("deleted" in row.text, row.all("a")) == (True, [])
