"""The evidence on a workload's page: why its advice is what it is, and what would follow from it."""

from collectors.models import Workload
from dashboard.evidence import distributions, offers, past, running
from sizing.advice.containers import subjects
from sizing.values import Json


def sections(workload: Workload) -> Json:
    """The context for templates/evidence/sections.html. It has one key, so that it merges into any page's."""
    case = workload.case
    everyone = subjects(case)
    shown = [subject for subject in everyone if subject.name not in case.settings.exclude_containers]
    return {
        "evidence": {
            "offers": offers.of(workload),
            "usage": distributions.of(workload, case, shown),
            "history": past.of(workload, case),
            "running": running.of(case, shown),
        }
    }
