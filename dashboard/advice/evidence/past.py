"""The history section: request, target and bounds over time, and what happened meanwhile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.safestring import SafeString

from collectors.store.history import read
from dashboard.advice.evidence.distributions import TITLES
from dashboard.charts.timeline import Axis, Line, Span, TimelineEvent, timeline_chart
from dashboard.ui.wording import SETTING_NAMES, advised, amount, setting
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.ledger.resizes import Resize, described
from sizing.quantities import MI, shown
from sizing.values import RESOURCES, Resource
from sizing.workloads import POD_LEVEL, Kill

LISTED_EVENTS = 30


@dataclass(frozen=True)
class HistoryBlock:
    name: str
    former: bool
    charts: Sequence[tuple[str, SafeString]]


@dataclass(frozen=True)
class HistorySection:
    blocks: Sequence[HistoryBlock]
    events: Sequence[TimelineEvent]  # the newest first
    unlisted: int


def of(history: read.WorkloadHistory, snapshot: WorkloadSnapshot, resizes: Sequence[Resize]) -> HistorySection:
    now = timezone.now()
    changes = [_change(change) for change in history.changes]
    present = {container.name for container in snapshot.workload.containers}
    present |= {container.name for pods in snapshot.workload.pods or () for container in pods.containers}
    events, blocks = list(changes), []
    for container in history.containers:
        kills = [_kill(kill) for kill in container.kills]
        events += kills
        own = [resize for resize in resizes if resize.container in (container.name, POD_LEVEL)]
        charts = [
            (TITLES[r], _chart(container, r, now, [*_resizes(own, r), *changes, *(kills if r == "memory" else ())]))
            for r in RESOURCES
            if any(point.request[r] or point.target[r] for point in container.points)
        ]
        if charts:
            # A line that starts only minutes ago would be too short to see.
            young = not (kills or own) and now - container.points[0].at < timedelta(minutes=10)
            former = container.name not in present
            blocks.append(HistoryBlock(container.name, former, [] if young else charts))
    events.sort(key=lambda event: event.at, reverse=True)
    return HistorySection(blocks, events[:LISTED_EVENTS], len(events[LISTED_EVENTS:]))


def _kill(kill: Kill) -> TimelineEvent:
    limit = f"at a limit of {shown('memory', kill.limit)}" if kill.limit else "with no limit"
    return TimelineEvent("kill", "OOM kill", kill.at, f"{kill.container} was killed in {kill.pod}, {limit}")


def _resizes(resizes: Sequence[Resize], resource: Resource) -> Iterator[TimelineEvent]:
    for resize in resizes:
        if any(changed == resource for _, changed in resize.before.differences(resize.after)):
            whose = "" if resize.container else "the pod's "
            text = f"{resize.outcome.capitalize()}: {whose}{described(resize.before, resize.after)}"
            yield TimelineEvent("resize", "Resize", resize.at, text)


def _change(change: read.SettingsChange) -> TimelineEvent:
    parts = (
        f"{SETTING_NAMES.get(field, field)}: {'changed' if isinstance(value, dict) else setting(value)}"
        for field, value in change.after.items()
    )
    who = f"by {change.user}" if change.user else "in the cluster"
    return TimelineEvent("change", "Settings change", change.at, f"{'; '.join(parts)}. Set on the {change.on}, {who}")


def _chart(
    container: read.StoredPast, resource: Resource, now: datetime, events: Sequence[TimelineEvent]
) -> SafeString:
    points, last = container.points, container.points[-1]
    end = max(now, last.at)
    # A kill or a resize shortly before the first point is often why someone came to look.
    moments = [*(kill.at for kill in container.kills), *(event.at for event in events if event.kind == "resize")]
    start = min(points[0].at, end - timedelta(hours=6), *(at for at in moments if end - at < timedelta(days=7)))
    high = max(max(point.request[resource] or 0, point.target[resource] or 0) for point in points)
    # A young VPA's upper bound, or a generous limit, would flatten all else.
    high = max(high, *(n for n in (last.upper[resource] or 0, last.limit[resource] or 0, high) if n <= 2 * high))
    lines = [
        Line("request", "Request", [(point.at, point.request[resource]) for point in points]),
        Line("aim", "Target", [(point.at, point.target[resource]) for point in points]),
    ]
    if any(0 < (point.limit[resource] or 0) <= high for point in points):
        lines.append(Line("cap", "Limit", [(point.at, point.limit[resource]) for point in points]))
    band = [Span(p.at, p.lower[resource] or 0, p.upper[resource] if p.target[resource] else 0) for p in points]
    before, after = (amount(resource, point.request[resource], point.target[resource]) for point in (points[0], last))
    description = (
        f"{TITLES[resource]} of {container.name} since {start.day} {start:%B}. "
        f"Request from {before} to {after}; "
        f"target from {advised(resource, points[0].target[resource])} to {advised(resource, last.target[resource])}."
    )
    axis = Axis(0, high, lambda value: shown(resource, int(value)) if value else "0", MI if resource == "memory" else 1)
    return timeline_chart(lines, (start, end), axis, description, stepped=True, band=band, events=events)
