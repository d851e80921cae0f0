"""Made-up usage, as the checkpoint that a recommender would have kept of it."""

import math
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from random import Random
from statistics import NormalDist

from collectors.demo.shapes import App, Container, amounts
from sizing.recommenders import Parameters
from sizing.usage.checkpoint import VERSION, Checkpoint
from sizing.usage.histogram import EDGES, Histogram
from sizing.values import Resource

# Ranges for the standard deviation of log(usage). CPU follows the traffic, while daily memory peaks vary little.
_SPREADS: dict[Resource, tuple[float, float]] = {"cpu": (0.35, 0.5), "memory": (0.07, 0.12)}
_DEFAULTS = Parameters()


def checkpoint(app: App, container: Container, now: datetime) -> Checkpoint:
    return Checkpoint(
        version=VERSION,
        first_sample_start=now - timedelta(days=app.days),
        last_sample_start=now,
        total_samples_count=round(app.days * 1440 * max(app.replicas, 1)),
        cpu_histogram=_histogram(app.name, container, "cpu"),
        memory_histogram=_histogram(app.name, container, "memory"),
    )


def curve(workload: str, container: Container, resource: Resource) -> NormalDist:
    return _curve(Random(f"{workload}/{container.name}/{resource}"), container, resource)


def _curve(rng: Random, container: Container, resource: Resource) -> NormalDist:
    """The distribution of log(usage), placed so that the default recommender answers with the container's `needs`."""
    edges = EDGES[resource]
    need = amounts(container.needs)[resource] or (amounts(container.requests)[resource] or 0) * rng.uniform(0.87, 0.99)
    # The recommender answers with a bucket's upper edge, so the percentile belongs in the middle of that bucket.
    index = min(range(1, len(edges)), key=lambda index: abs(edges[index] * (1 + _DEFAULTS.margin) - need))
    spread = rng.uniform(*_SPREADS[resource])
    offset = spread * NormalDist().inv_cdf(_DEFAULTS.target_cpu_percentile)
    return NormalDist(math.log((edges[index - 1] + edges[index]) / 2) - offset, spread)


@cache
def _histogram(workload: str, container: Container, resource: Resource) -> Histogram:
    rng = Random(f"{workload}/{container.name}/{resource}")
    cdf = _curve(rng, container, resource).cdf
    shares = (
        after - before for before, after in pairwise([0.0, *(cdf(math.log(edge)) for edge in EDGES[resource][1:])])
    )
    return Histogram.of_weights(
        {bucket: 100 * share * rng.uniform(0.85, 1.15) for bucket, share in enumerate(shares) if share > 0.001}
    )
