"""While a resize rolls out, what it saves is not counted as held back."""

from datetime import date

import pytest

from sizing.advice.assess import assess
from sizing.advice.snapshot import ResizeHold
from tests.advice.build import advice, box, pods, snapshot, vpa

WATCHED = (ResizeHold("app", "cpu", "watching", date(2026, 3, 4)),)


def held_back(template, running, *others):
    """Three pods run, and the target is 150m."""
    containers = [box(requests=(template, 512)), *others]
    old_pods = pods(box(requests=(running, 512)), *others)
    rows = assess(snapshot(containers, [vpa(advice((150, 512)))], [old_pods], resize_holds=WATCHED)).rows
    return rows[0].held_back("cpu")


@pytest.mark.parametrize(
    ("template", "running", "expected"),
    [(200, 200, ("watching", 150)), (200, 1000, ("watching", 150)), (150, 1000, (None, None))],
    ids=["rolled out", "rolling out", "rolling out to the target"],
)
def test_only_what_the_template_leaves_above_the_target_is_held_back(template, running, expected):
    assert held_back(template, running) == expected


@pytest.mark.parametrize(("init", "expected"), [(400, (None, None)), (180, ("watching", 60))])
def test_what_an_init_container_reserves_anyway_is_not_held_back(init, expected):
    assert held_back(200, 1000, box("setup", (init, 64), role="init")) == expected
