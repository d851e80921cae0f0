"""Histograms for tests."""

from collections import Counter

from sizing.usage.histogram import Histogram, bucket_of


def histogram_of(resource, samples):
    """From pairs of amount and weight."""
    weights = Counter()
    for amount, weight in samples:
        weights[bucket_of(resource, amount)] += weight
    return Histogram.of_weights(weights)
