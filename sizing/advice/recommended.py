"""The `recommended` preset: the target as the request, unless a rule of safety says otherwise.

The rules are listed in docs/advice.md. Where two disagree the earlier wins, except that nothing passes a LimitRange:
a pod that is refused helps nobody. Where no values satisfy both, the workload stays as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizing.advice import admission, hpa, oom, presets
from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.advice.presets import HoldCode, Note, Preset, Proposal
from sizing.limit_ranges import NO_LIMIT_RANGE, Bounds
from sizing.quantities import shown, tidy
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Resources
from sizing.workloads import Container


@dataclass
class _Draft:
    """One resource of one container, while the rules work on it."""

    subject: Subject
    resource: Resource
    request: int | None
    limit: int | None
    wary: bool = False  # nothing may go below the template
    fixed: bool = False  # the request may not move
    tied: bool = False  # the limit is the request
    least_limit: int = 0  # after an OOM kill
    notes: list[Note] = field(default_factory=list)

    @property
    def old(self) -> tuple[int | None, int | None]:
        template = self.subject.template
        return template.requests[self.resource], template.limits[self.resource]

    def hold(self, request: int | None, code: HoldCode, why: str) -> None:
        self.request = request
        self.notes.append(Note(self.resource, why, code))

    def fit(self, request: int, limit: int | None) -> None:
        if request != self.request:
            self.hold(request, "limit_range", "moved into what the namespace's LimitRange admits")
        elif limit != self.limit:
            self.notes.append(Note(self.resource, "limit held to what the namespace's LimitRange admits"))
        self.limit = limit

    def give_up(self, code: HoldCode, why: str) -> None:
        (request, self.limit), self.notes = self.old, []
        self.hold(request, code, why)


def proposals(case: Case, everyone: Sequence[Subject], preset: Preset = "recommended") -> list[Proposal]:
    if preset != "recommended":
        return presets.of_goldilocks(
            case, everyone, presets.guaranteed if preset == "guaranteed" else presets.burstable
        )
    template = [subject.template for subject in everyone if subject.written]
    was = admission.qos_class(template) == "Guaranteed"
    found = _recommended(case, everyone, guaranteed=was)
    # Where another rule changes the pod's class, it is sized for the new one now, and not by the next patch.
    will_be = admission.qos_class(presets.patched(template, found)) == "Guaranteed"
    return found if will_be == was else _recommended(case, everyone, guaranteed=will_be)


def _recommended(case: Case, everyone: Sequence[Subject], *, guaranteed: bool) -> list[Proposal]:
    chosen = presets.patchable(case, everyone)
    drafts = [_draft(case, s, r, guaranteed) for s in chosen for r in RESOURCES if s.advice.target[r]]
    if case.limit_range != NO_LIMIT_RANGE:
        _keep_admitted(case, everyone, drafts)
    return [_proposal(subject, [draft for draft in drafts if draft.subject is subject]) for subject in chosen]


def _draft(case: Case, subject: Subject, resource: Resource, guaranteed: bool) -> _Draft:
    target = tidy(resource, subject.advice.target[resource] or 0)
    kills = case.kills.get(subject.name) if resource == "memory" else None
    draft = _Draft(subject, resource, target, subject.template.limits[resource])
    written, old_limit = draft.old
    if old_limit == 0:
        draft.give_up(
            "zero_limit", "kept, because Kubernetes refuses a request above its limit of 0; remove that limit"
        )
        return draft

    # Neither the template nor the running pods may go down.
    draft.wary = subject.confidence == "low" or kills is not None or bool(case.unread)
    least = max(written or 0, subject.in_force[resource] or 0) if draft.wary else 0
    if target < least and subject.confidence == "low":
        draft.hold(least, "low_confidence", "not lowered on less than a day of samples")
    if target < least and kills:
        draft.hold(least, "oom_killed", "not lowered within seven days of an OOM kill")
    if target < least and case.unread:
        draft.hold(
            least, "unread", f"not lowered, because {' and '.join(case.unread)} can't be read, and may forbid it"
        )
    # From what it had when it was killed, so that applying the patch does not raise the next one again.
    if kills and old_limit and (had := kills.last.limit or kills.last.request):
        draft.least_limit = tidy(resource, oom.asked_bump(case, subject.name).after(had))
        draft.limit = max(old_limit, draft.least_limit)

    if scaler := hpa.conflict(case.workload, subject.name, resource):
        stays = least or written or subject.in_force[resource] or written
        draft.hold(stays, "hpa_conflict", f"kept, because {hpa.owner_name(scaler)} scales on its utilisation")
        draft.fixed = True
    elif guaranteed and old_limit:
        _tie(draft, old_limit)
    if draft.limit and draft.request:
        draft.limit = max(draft.limit, draft.request)
    return draft


def _tie(draft: _Draft, old_limit: int) -> None:
    upper = draft.subject.advice.upper.memory
    size = max(draft.least_limit, min(old_limit, tidy("memory", upper)) if upper else old_limit)
    if draft.resource == "memory" and size > (draft.request or 0):
        if size == draft.least_limit:
            draft.hold(size, "oom_killed", "equal to the limit, which rises after an OOM kill, to stay Guaranteed")
        else:
            draft.hold(size, "guaranteed", "equal to the limit, so that the pod stays Guaranteed, with room for peaks")
    draft.limit, draft.tied = draft.request, True


def _keep_admitted(case: Case, everyone: Sequence[Subject], drafts: Sequence[_Draft]) -> None:
    def pod(resource: Resource) -> list[Container]:
        new = {draft.subject.name: draft for draft in drafts if draft.resource == resource}
        return [
            replace(c, requests=Resources(d.request, d.request), limits=Resources(d.limit, d.limit))
            if (d := new.get(c.name))
            else c
            for c in present
        ]

    def admitted(resource: Resource) -> bool:
        return admission.admits(case.limit_range, resource, pod(resource))

    present = presets.present_pod(case, everyone)
    for draft in drafts:
        _fit_container(draft, case.limit_range.container)
    for draft in drafts:
        if not admitted(draft.resource):
            _fit_pod(draft, case.limit_range.pod, pod(draft.resource))
    for resource in (resource for resource in RESOURCES if not admitted(resource)):
        for draft in (draft for draft in drafts if draft.resource == resource):
            why = f"kept, because the LimitRange would refuse the pod's new {RESOURCE_NAMES[resource]}"
            draft.give_up("limit_range", why)
    # Any change starts a rollout, whose pods would all be refused.
    if refused := next((resource for resource in RESOURCES if not admitted(resource)), None):
        for draft in drafts:
            why = (
                f"kept, because the LimitRange refuses this pod's {RESOURCE_NAMES[refused]} as it is; settle that first"
            )
            draft.give_up("limit_range", why)


def _fit_container(draft: _Draft, bounds: Bounds) -> None:
    resource, request, limit = draft.resource, draft.request, draft.limit
    least, most, ratio = bounds.min[resource] or 0, bounds.max[resource], bounds.ratio[resource]
    if not request:
        return
    old_request, old_limit = (amount or 0 for amount in draft.old)
    if most:
        # A limit that is above the maximum already comes down only where the earlier rules allow it.
        upper = draft.subject.advice.upper[resource]
        if draft.wary or (resource == "memory" and (upper is None or upper > most)):
            most = max(most, old_limit)
        request, limit = min(request, max(most, old_request) if draft.fixed else most), limit and min(limit, most)
    if draft.fixed and ratio and limit:
        limit = min(limit, max(request * ratio // 1000, old_limit))
    elif not draft.fixed:
        needed = max(least, -(-limit * 1000 // ratio) if ratio and limit else 0)
        if request < needed:
            request = min(tidy(resource, needed), max(limit, needed) if limit else tidy(resource, needed))
    draft.fit(request, request if draft.tied else limit and max(limit, request))


def _fit_pod(draft: _Draft, bounds: Bounds, pod: Sequence[Container]) -> None:
    """Takes back as much of this container's change as the pod's total is out by."""
    resource, request, limit = draft.resource, draft.request, draft.limit
    least, most = bounds.min[resource], bounds.max[resource]
    if not request:
        return
    old_request, old_limit = (amount or 0 for amount in draft.old)
    requests = sum(c.requests[resource] or 0 for c in pod if c.role != "init")
    limits = sum(c.limits[resource] or 0 for c in pod if c.role != "init")
    if most and limit and limits > most:
        limit = min(limit, max(old_limit, limit - (limits - most)))
        request = min(request, limit)
    elif most and requests > most:
        request = min(request, max(old_request, request - (requests - most), 1))
    elif least and requests < least:
        request = max(request, min(old_request, tidy(resource, request + least - requests)))
    draft.fit(request, request if draft.tied else limit and max(limit, request))


def _proposal(subject: Subject, drafts: Sequence[_Draft]) -> Proposal:
    requests, limits, notes = {}, {}, []
    for draft in drafts:
        resource, old_limit = draft.resource, draft.old[1]
        requests[resource] = draft.request
        # A LimitRange's default is written into the template only if it has to change.
        if draft.limit != old_limit or (subject.written and subject.written.limits[resource]):
            limits[resource] = draft.limit
        held = draft.request != tidy(resource, subject.advice.target[resource] or 0)
        notes += [n if held else replace(n, code=None) for n in draft.notes if held or n.code in (None, "limit_range")]
        if resource in subject.floored and (draft.request or 0) > (subject.in_force[resource] or 0) > 0:
            notes.append(Note(resource, "raised to the recommender's minimum, which may be more than it needs"))
        if draft.limit and old_limit and draft.limit > old_limit:
            why = "after an OOM kill" if draft.least_limit > old_limit else "to stay at or above the request"
            notes.append(Note(resource, f"limit raised from {shown(resource, old_limit)} {why}"))
    held_once = tuple(dict.fromkeys(notes))
    return Proposal(subject.name, subject.role, Resources.each(requests.get), Resources.each(limits.get), held_once)
