"""Importing history from a VPA's checkpoint, and exporting an aggregate as a checkpoint for charts and confidence."""

import math
from collections import defaultdict
from datetime import UTC, datetime

from sizing.builtin.aggregate import DAY, UsageAggregate
from sizing.builtin.rule import settle
from sizing.usage.checkpoint import VERSION, Checkpoint
from sizing.usage.histogram import Histogram, bucket_of

# A checkpoint halves its weights daily, so this leaves out only peaks that are well over a week old.
_PEAK = 0.999


def knows_more(aggregate: UsageAggregate, days: float, last: datetime | None, now: datetime) -> bool:
    """Whether a checkpoint has far more history, or covers days in which no built-in recommender was chosen."""
    if not last or not days:
        return False
    known = max(aggregate.cpu_seconds, aggregate.memory_seconds)
    return days * DAY > 2 * known or min(last, now).timestamp() > aggregate.last + DAY


def inherit(aggregate: UsageAggregate, checkpoint: Checkpoint, now: float) -> None:
    first, last, seconds = checkpoint.first_sample_start, checkpoint.last_sample_start, checkpoint.days * DAY
    if not (first and last and seconds and (checkpoint.cpu_histogram or checkpoint.memory_histogram)):
        return
    end = min(last.timestamp(), now)
    if checkpoint.cpu_histogram:
        faded = 2 ** -(max(end - aggregate.last, 0) / DAY)
        aggregate.cpu = {bucket: weight * faded for bucket, weight in aggregate.cpu.items() if weight * faded > 0.01}
        # The weight that samples over the checkpoint's time span would have by now.
        total = DAY / math.log(2) * -math.expm1(-checkpoint.days * math.log(2)) * aggregate.growth
        for bucket, share in _shares(checkpoint.cpu_histogram).items():
            aggregate.cpu[bucket] = aggregate.cpu.get(bucket, 0.0) + share * total
        aggregate.add_cpu_history(checkpoint.cpu_histogram)
        aggregate.cpu_seconds = max(aggregate.cpu_seconds, seconds)
    if peak := checkpoint.memory_histogram.percentile("memory", _PEAK):
        day = aggregate.day(end)
        day.peak, day.seconds = max(day.peak, float(peak)), day.seconds + min(seconds, DAY)
        day.inherited = _shares(checkpoint.memory_histogram)
        aggregate.memory_seconds = max(aggregate.memory_seconds, seconds)
    aggregate.first, aggregate.last = min(aggregate.first or end, max(first.timestamp(), 1.0)), max(aggregate.last, end)
    aggregate.samples = max(aggregate.samples, checkpoint.total_samples_count)
    settle(aggregate)


def checkpoint_of(aggregate: UsageAggregate) -> Checkpoint:
    """Exports the aggregate. Unlike the VPA's checkpoints, the result includes the current day's peak."""
    peaks: dict[int, float] = defaultdict(float)
    for age, day in enumerate(reversed(aggregate.days)):
        for bucket, share in (day.inherited or {}).items():
            peaks[bucket] += share * 2 ** (1 - age)
        # An inherited peak is in the chart already.
        if day.byte_seconds and (bucket := bucket_of("memory", day.peak - 1)) > max(day.inherited or (), default=-1):
            peaks[bucket] += 2**-age
    return Checkpoint(
        version=VERSION,
        first_sample_start=datetime.fromtimestamp(aggregate.first, UTC),
        last_sample_start=datetime.fromtimestamp(aggregate.last, UTC),
        # A checkpoint's age is inferred from this, at one sample a minute. Prometheus' samples stand for five.
        total_samples_count=max(aggregate.samples, round(aggregate.cpu_seconds / 60)),
        cpu_histogram=Histogram.of_weights(aggregate.cpu),
        memory_histogram=Histogram.of_weights(peaks),
    )


def _shares(histogram: Histogram) -> dict[int, float]:
    total = sum(histogram.bucket_weights.values())
    return {bucket: weight / total for bucket, weight in histogram.bucket_weights.items() if weight}
