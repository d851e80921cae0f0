"""Prometheus' text format, streamed. The client library would hold every sample in memory, and take seconds."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LINES_AT_ONCE = 2000
# A sample's labels, as `labels` writes them, and its value.
Sample = tuple[str, float | None]


class Metric(NamedTuple):
    name: str
    help: str
    samples: Iterable[Sample]
    type: Literal["gauge", "counter"] = "gauge"


def labels(**values: str) -> str:
    return ",".join(f'{name}="{_escaped(value)}"' for name, value in values.items())


def text(metrics: Iterable[Metric]) -> Iterator[str]:
    """A sample without a value is left out."""
    for metric in metrics:
        name = f"justright_{metric.name}"
        yield f"# HELP {name} {metric.help}\n# TYPE {name} {metric.type}\n"
        lines = (f"{name}{{{series}}} {value}\n" for series, value in metric.samples if value is not None)
        while piece := "".join(islice(lines, _LINES_AT_ONCE)):
            yield piece


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
