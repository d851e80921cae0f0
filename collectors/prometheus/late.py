"""Finding samples that reached Prometheus after their time had been read, as when remote write catches up.

Prometheus totals the last day in a few windows, which is far cheaper than reading it again. A history that has less
than those totals is incomplete. A backlog of any age is noticed, since it ends in the last day.
"""

from collections import Counter
from dataclasses import dataclass, field

from collectors.prometheus import queries as promql
from collectors.prometheus.queries import Key, PodFilter, Queries
from sizing.builtin.aggregate import HOUR
from sizing.builtin.history import STEP, ContainerHistory

WINDOW = 6 * HOUR
WHOLE_WINDOWS = 3  # before the one that is under way


@dataclass
class WindowTotals:
    """What Prometheus has of one container, by the start of each window."""

    cpu_samples: Counter[int] = field(default_factory=Counter)
    memory_peaks: dict[int, int] = field(default_factory=dict)

    def add(self, other: "WindowTotals") -> None:
        self.cpu_samples += other.cpu_samples
        for start, peak in other.memory_peaks.items():
            self.memory_peaks[start] = max(peak, self.memory_peaks.get(start, 0))

    def exceeds(self, history: ContainerHistory) -> bool:
        for start in self.cpu_samples.keys() | self.memory_peaks.keys():
            hours = [history.hours[hour] for hour in range(start, start + WINDOW, HOUR) if hour in history.hours]
            if self.cpu_samples[start] > sum(hour.cpu_samples for hour in hours):
                return True
            if self.memory_peaks.get(start, 0) > max((hour.memory_peak or 0 for hour in hours), default=0):
                return True
        return False


def first_window(end: int) -> int:
    return _window_of(end) - WHOLE_WINDOWS * WINDOW


def read_totals(queries: Queries, scope: PodFilter, end: int) -> dict[Key, WindowTotals]:
    """Returns the totals of each pod's containers, up to the step `end`."""
    totals: dict[Key, WindowTotals] = {}
    current = _window_of(end)
    whole = (first_window(end) + WINDOW, current, WINDOW, WINDOW)
    under_way = (end, end, STEP, end - current)
    for first, last, step, seconds in (whole, under_way):
        counts = queries.range(promql.cpu_samples(seconds), scope, first, last, step)
        for key in counts.series:
            by_window = {_window_of(at): int(count) for at, count in counts.points(key).items()}
            totals.setdefault(key, WindowTotals()).cpu_samples.update(by_window)
        peaks = queries.range(promql.memory_peak(seconds), scope, first, last, step)
        for key in peaks.series:
            by_window = {_window_of(at): int(peak) for at, peak in peaks.points(key).items()}
            totals.setdefault(key, WindowTotals()).memory_peaks.update(by_window)
    return totals


def _window_of(step: float) -> int:
    """A step is known by its end, and a window by its start."""
    return int(step - 1) // WINDOW * WINDOW
