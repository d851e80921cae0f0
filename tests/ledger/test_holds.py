"""What a decrease, and its regression, keep the next patch from doing."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from collectors.advice.stored_state import active_resizes
from collectors.models import Cluster
from sizing.quantities import MI
from tests.ledger.story import LESS_MEMORY, USUAL, report


@pytest.fixture
def story(real_story):
    return real_story


def advised(story):
    """Deploys `web` with advice far below its requests, and returns a function for what its row then says."""
    story.deploy()
    story.kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")}, upper={"app": ("105m", "310Mi")})
    story.look()

    def suggested():
        row = story.app.row("shop", "web")
        return row.cpu_suggested, row.memory_suggested / MI, row.held_back_by

    assert suggested() == (100, 300, [])
    return suggested


def test_resource_that_is_being_watched_is_not_lowered_again_until_it_has_held(story):
    suggested = advised(story)
    story.resize(LESS_MEMORY)
    assert suggested() == (100, 512, ["watching"])
    assert report().held_back["watching"].memory == 2 * 212 * MI

    for _ in range(3):
        story.passes(days=2.4)
    assert suggested() == (100, 300, [])


def test_resource_that_regressed_keeps_its_old_value_for_30_days(story):
    suggested = advised(story)
    story.crash(story.begin(LESS_MEMORY))
    story.resize(USUAL)
    assert suggested() == (100, 1024, ["regressed"])

    story.passes(days=29.9)
    assert suggested() == (100, 1024, ["regressed"])
    story.passes(days=0.2)
    assert suggested() == (100, 300, [])


def test_a_sync_reads_no_old_resizes(db):
    with CaptureQueriesContext(connection) as queries:
        active_resizes(Cluster.objects.create(name="test"), ["shop", "bank"])
    with connection.cursor() as cursor:
        plan = [row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {queries[-1]['sql']}").fetchall()]
    assert [step.split()[4] for step in plan if "collectors_resize" in step] == ["active_resizes", "regressions"]
