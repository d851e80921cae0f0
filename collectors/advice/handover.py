"""Telling whose figures a VPA holds after its recommender was changed, since nothing clears the status."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from sizing.advice.snapshot import Handover, WorkloadSnapshot
from sizing.values import Resources
from sizing.vpas.model import Vpa

# A recommender that runs answers within minutes. If the status is still the same by then, the new one agrees.
ANSWER_TIME = timedelta(minutes=10)


def handover_of(
    old: WorkloadSnapshot | None, new: WorkloadSnapshot, now: datetime, checkpoints_every: timedelta
) -> Handover | None:
    """Tracks a change of recommender, until the stored checkpoints are the new recommender's too."""
    before, vpa = old.vpa if old else None, new.vpa
    if old is None or before is None or vpa is None or before.uid != vpa.uid:
        return None
    if before.recommender != vpa.recommender:
        previous = old.leftover_from or before.recommender
        # The previous recommender may have moved the bounds since the last read. Targets move far less often.
        return None if previous == vpa.recommender else Handover(previous, now, _targets(before) != _targets(vpa))
    if old.handover is None:
        return None
    if old.handover.at > now + ANSWER_TIME:
        # It was noted by a clock that ran ahead.
        return replace(old.handover, at=now)
    age = now - old.handover.at
    agrees = age > ANSWER_TIME and new.recommender.running is not False
    if not (old.handover.answered or agrees or before.recommendations != vpa.recommendations):
        return old.handover
    return replace(old.handover, answered=True) if age < ANSWER_TIME + checkpoints_every else None


def recommenders_of(vpas: Sequence[Vpa]) -> str:
    """Stored beside each snapshot, so that a sync loads only the snapshots whose recommender has changed."""
    return ",".join(vpa.recommender for vpa in vpas if not vpa.compares)


def _targets(vpa: Vpa) -> dict[str, Resources]:
    return {name: recommendation.target for name, recommendation in vpa.recommendations.items()}
