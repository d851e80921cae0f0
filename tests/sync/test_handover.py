"""A VPA's status does not say who wrote it, and nothing clears it when the VPA names another recommender."""

import pytest

pytestmark = pytest.mark.storage


@pytest.fixture
def answered(app, kube, web):
    app.configure(known_recommenders=("frugal",))
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    kube.checkpoint("shop", "goldilocks-web")
    app.sync()


def shown(app):
    row = app.row("shop", "web")
    return row.recommender, row.state, row.cpu_target, row.confidence


def test_new_recommender_is_waited_for_and_does_not_inherit_the_confidence(app, kube, answered):
    app.change("shop", recommender="frugal")
    app.sync()
    assert shown(app) == ("frugal", "waiting", None, None)

    kube.recommend("shop", "goldilocks-web", {"app": ("50m", "300Mi")}, upper={"app": ("50", "300Gi")})
    app.sync()
    assert shown(app) == ("frugal", "ready", 50, "low")


def test_going_back_before_an_answer_restores_the_figures(app, answered):
    app.change("shop", recommender="frugal")
    app.change("shop", recommender=None)
    assert shown(app) == ("default", "ready", 100, "high")


def test_dead_recommender_that_is_only_compared_raises_no_finding(app, answered):
    app.change("shop", compare_with=["mistyped"])
    assert (shown(app), app.findings("shop", "web")) == (("default", "ready", 100, "high"), {})
