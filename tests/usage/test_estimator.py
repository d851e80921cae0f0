"""The histogram and the estimator give what the VPA's recommender gives, to the unit."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from sizing.quantities import MI
from sizing.recommenders import Parameters, parameters_from
from sizing.usage.checkpoint import Checkpoint
from sizing.usage.estimator import estimate, what_if
from sizing.usage.histogram import EDGES, Histogram, bucket_of
from sizing.values import Resources
from sizing.vpas.model import policy_for, read_recommendations
from tests.usage.samples import histogram_of

RECORDED = json.loads(Path(__file__).with_name("recommender-cases.json").read_text())["cases"]
CPU = Histogram({5: 10000, 10: 6000, 20: 2500, 30: 1200}, 500)
MEMORY = Histogram({20: 10000, 25: 7000, 30: 1500}, 12)


def checkpoint(hours, samples, cpu=CPU, memory=MEMORY):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return Checkpoint("v3", start, start + timedelta(hours=hours), samples, cpu, memory)


@pytest.mark.parametrize("case", RECORDED)
def test_recorded_answers_are_reproduced(case):
    parameters = parameters_from({flag: str(value) for flag, value in case["flags"].items()})
    checkpoints = msgspec.json.decode(json.dumps(case["checkpoints"]), type=dict[str, Checkpoint])

    found = {
        name: estimate(one, parameters, len(checkpoints), policy_for(case["resourcePolicy"], name))
        for name, one in checkpoints.items()
    }

    assert found == read_recommendations({"recommendation": {"containerRecommendations": case["recommendations"]}})


def test_edges_are_exact():
    assert {i: (EDGES["cpu"][i], EDGES["memory"][i]) for i in (1, 2, 3, 4, 10, 50, 175)} == {
        1: (10, 10000000),
        2: (20, 20499999),
        3: (31, 31524999),
        4: (43, 43101249),
        10: (125, 125778925),
        50: (2093, 2093479957),
        175: (1021109, 1021109408904),
    }


def test_percentile_is_the_end_of_its_bucket():
    assert [CPU.percentile("cpu", p) for p in (0.5, 0.9, 0.95)] == [68, 357, 707]
    assert [MEMORY.percentile("memory", p) for p in (0.5, 0.9, 0.95)] == [357192518, 511134537, 707607898]


@pytest.mark.parametrize(
    ("seen", "containers", "cpu", "memory"),
    [
        (checkpoint(72, 8640), 1, (77, 410, 1084), (410497684, 587804717, 1084998776)),
        (checkpoint(1, 45), 3, (73, 410, 26829), (385692148, 587804717, 26853719706)),
        (checkpoint(0, 1), 1, (25, 410, None), (262144000, 587804717, None)),
        (checkpoint(24, 1440, Histogram({0: 10000}, 1), Histogram()), 3, (10, 11, 22), (87381333,) * 3),
    ],
)
def test_bounds_widen_with_fewer_samples(seen, containers, cpu, memory):
    found = estimate(seen, Parameters(), containers)
    assert [found.lower, found.target, found.upper] == [Resources(*pair) for pair in zip(cpu, memory, strict=True)]


def test_what_if_moves_the_target():
    assert estimate(checkpoint(72, 8640), what_if(Parameters(), 0.95, 0)).target == Resources(707, 707607898)
    assert estimate(checkpoint(72, 8640), what_if(Parameters(), 0.5, 1)).target == Resources(136, 714385036)


def test_oom_sample_lands_where_the_recommender_puts_it():
    memory = histogram_of("memory", [(500 * MI, 1.0)])
    assert memory.bucket_weights == {26: 10000}
    assert estimate(checkpoint(24, 1440, memory=memory), Parameters()).target.memory == 628694953


def test_samples_are_scaled_to_the_heaviest_bucket():
    found = histogram_of("cpu", [(5, 3.0), (9, 1.0), (130, 1.0), (900, 0.0001), (1e9, 2.0)])
    assert (found.bucket_weights, found.total_weight) == ({0: 10000, 10: 2500, 175: 5000}, 7.0001)
    assert not histogram_of("cpu", [])
    assert [bucket_of("cpu", edge + 1) for edge in EDGES["cpu"]] == list(range(176))


def test_share_above_counts_part_of_the_bucket_that_is_cut():
    histogram = Histogram({0: 3000, 1: 1000}, 8)
    assert [histogram.share_above("cpu", n) for n in (0, 5, 10, 15, 20)] == [1, 0.625, 0.25, 0.125, 0]
    assert Histogram().share_above("cpu", 10) is None


def test_days_are_the_lesser_of_span_and_samples():
    assert [checkpoint(*seen).days for seen in ((72, 8640), (72, 720), (-1, 5))] == [3, 0.5, 0]
    assert Checkpoint("v3").days == 0
