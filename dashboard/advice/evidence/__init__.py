"""The evidence on a workload's page: why its advice is what it is, and what would follow from it."""

from collections.abc import Sequence

from collectors.models import Workload
from collectors.store.history import read
from dashboard.advice.evidence import distributions, offers, past, running
from sizing.advice.containers import container_states
from sizing.ledger.resizes import Resize
from sizing.values import Json


def sections(workload: Workload, resizes: Sequence[Resize] = ()) -> Json:
    """The context for templates/evidence/sections.html. It has one key, so that it merges into any context."""
    snapshot, history = workload.snapshot, read.of(workload)
    states = container_states(snapshot)
    shown = [state for state in states if state.name not in snapshot.settings.exclude_containers]
    return {
        "evidence": {
            "offers": offers.of(workload),
            "usage": distributions.of(workload, snapshot, shown, history),
            "history": past.of(history, snapshot, resizes),
            "running": running.of(snapshot, shown),
        }
    }
