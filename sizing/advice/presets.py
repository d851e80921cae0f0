"""The values for a patch, and Goldilocks' two ways to choose them."""

from collections.abc import Sequence
from typing import Literal, get_args

from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.quantities import tidy
from sizing.values import Resource, Resources, Value
from sizing.workloads import Role

Preset = Literal["recommended", "guaranteed", "burstable"]
PRESETS: tuple[Preset, ...] = get_args(Preset)
HoldCode = Literal["low_confidence", "oom_killed", "hpa_conflict", "guaranteed", "limit_range"]


class Note(Value, frozen=True):
    """Why a value is not simply the target. With a code, it is a request that was held back."""

    resource: Resource
    message: str
    code: HoldCode | None = None


class Proposal(Value, frozen=True):
    """What to write for one container. A value that is None stays as it is."""

    container: str
    role: Role
    requests: Resources
    limits: Resources
    notes: tuple[Note, ...] = ()


def patchable(case: Case, everyone: Sequence[Subject]) -> list[Subject]:
    return [s for s in everyone if s.state == "ready" and s.written and s.name not in case.settings.exclude_containers]


def guaranteed(subject: Subject) -> Proposal:
    target = _tidied(subject.advice.target)
    return Proposal(subject.name, subject.role, target, target)


def burstable(subject: Subject) -> Proposal:
    advice, present = subject.advice, subject.template.limits
    requests = _tidied(Resources.each(lambda r: advice.target[r] and (advice.lower[r] or advice.target[r])))
    upper = _tidied(advice.upper)

    def limit(resource: Resource) -> int | None:
        request, bound, old = requests[resource], upper[resource], present[resource]
        if request and bound:
            return max(request, bound)
        # A limit that stays in place must not end up below the new request.
        return request if request and old and old < request else None

    return Proposal(subject.name, subject.role, requests, Resources.each(limit))


def _tidied(values: Resources) -> Resources:
    return Resources.each(lambda resource: tidy(resource, value) if (value := values[resource]) else None)
