"""The values for a patch, and Goldilocks' two ways to choose them."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

from msgspec.structs import replace

from sizing.advice import admission
from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.quantities import tidy
from sizing.values import RESOURCES, Resource, Resources, Value
from sizing.workloads import Container, Role

Preset = Literal["recommended", "guaranteed", "burstable"]
PRESETS: tuple[Preset, ...] = get_args(Preset)
HoldCode = Literal["low_confidence", "oom_killed", "hpa_conflict", "guaranteed", "limit_range", "zero_limit", "unread"]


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


def present_pod(case: Case, everyone: Sequence[Subject]) -> list[Container]:
    """A new pod of the template as it is, with the sidecars that the last one was given."""
    found = (subject.written or subject.running for subject in everyone)
    return [case.limit_range.defaulted(container) for container in found if container]


def of_goldilocks(case: Case, everyone: Sequence[Subject], preset: Callable[[Subject], Proposal]) -> list[Proposal]:
    """These presets follow no rule of safety, but they do say when the LimitRange would refuse the result."""
    found = [preset(subject) for subject in patchable(case, everyone)]
    pod = patched(present_pod(case, everyone), found)
    why = "the namespace's LimitRange refuses a pod with these values; use the recommended preset"
    notes = tuple(
        Note(resource, why) for resource in RESOURCES if not admission.admits(case.limit_range, resource, pod)
    )
    return [replace(proposal, notes=notes) for proposal in found]


def patched(pod: Sequence[Container], proposals: Sequence[Proposal]) -> list[Container]:
    named = {proposal.container: proposal for proposal in proposals}
    return [_patched(c, named[c.name]) if c.name in named else c for c in pod]


def _patched(container: Container, proposal: Proposal) -> Container:
    requests = Resources.each(lambda resource: proposal.requests[resource] or container.requests[resource])
    limits = Resources.each(lambda resource: proposal.limits[resource] or container.limits[resource])
    return replace(container, requests=requests, limits=limits)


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
        return request if request and old is not None and old < request else None

    return Proposal(subject.name, subject.role, requests, Resources.each(limit))


def _tidied(values: Resources) -> Resources:
    return Resources.each(lambda resource: tidy(resource, value) if (value := values[resource]) else None)
