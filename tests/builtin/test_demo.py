"""The built-in recommenders answer in the demo, through the jobs that a real cluster runs."""

import pytest

from collectors.cluster import connect
from collectors.options import Source
from tests.fixtures import App


@pytest.fixture
def demo(db, settings):
    app = App(settings, None)
    app.configure(sources=(Source("test", sample=True),))
    connect._gateway.cache_clear()
    yield app
    connect._gateway.cache_clear()


def test_both_can_be_chosen_and_answer_from_the_samples_history(demo):
    demo.sync()
    demo.change("storefront", "web", recommender="justright-balanced", compare_with=["justright-safe"])
    demo.work()

    case, row = demo.workload("storefront", "web").case, demo.row("storefront", "web")
    targets = {vpa.recommender: vpa.recommendations["app"].target for vpa in case.vpas}
    assert row.memory_target == targets["justright-balanced"].memory < targets["justright-safe"].memory
    assert (row.confidence, row.reason) == ("high", None)
    assert case.vpa.conditions["RecommendationProvided"].startswith("Recommended by justright-balanced")
