"""The `recommended` preset: the target as the request, unless a rule of safety says otherwise.

The rules are listed in docs/advice.md. Where two disagree the earlier wins, except that nothing passes a LimitRange's
maximum: a pod that is refused helps nobody.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizing.advice import hpa, oom, presets
from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.advice.presets import HoldCode, Note, Preset, Proposal
from sizing.limit_ranges import Bounds
from sizing.quantities import MI, shown, tidy
from sizing.values import RESOURCE_NAMES, RESOURCES, Resource, Resources
from sizing.workloads import Container


@dataclass
class _Draft:
    """One resource of one container, while the rules work on it."""

    resource: Resource
    request: int | None
    limit: int | None
    notes: list[Note] = field(default_factory=list)

    def hold(self, request: int | None, code: HoldCode, why: str) -> None:
        self.request = request
        self.note(why, code)

    def note(self, why: str, code: HoldCode | None = None) -> None:
        self.notes.append(Note(self.resource, why, code))


def proposals(case: Case, everyone: Sequence[Subject], preset: Preset = "recommended") -> list[Proposal]:
    chosen = presets.patchable(case, everyone)
    if preset != "recommended":
        return [(presets.guaranteed if preset == "guaranteed" else presets.burstable)(subject) for subject in chosen]
    templates = [subject.template for subject in everyone if subject.written]
    is_guaranteed = all(c.limits[r] and c.requests[r] == c.limits[r] for c in templates for r in RESOURCES)
    drafts = {s.name: {r: _draft(case, s, r, is_guaranteed) for r in RESOURCES if s.advice.target[r]} for s in chosen}
    for resource in RESOURCES:
        _keep_pod_admitted(case, everyone, drafts, resource)
    return [_proposal(subject, drafts[subject.name]) for subject in chosen]


def _draft(case: Case, subject: Subject, resource: Resource, is_guaranteed: bool) -> _Draft:
    target = tidy(resource, subject.advice.target[resource] or 0)
    written, in_force = subject.template.requests[resource], subject.in_force[resource]
    old_limit, upper = subject.template.limits[resource], subject.advice.upper[resource]
    draft = _Draft(resource, target, old_limit)
    kills = case.kills.get(subject.name) if resource == "memory" else None

    # Neither the template nor the running pods may go down.
    present = max(written or 0, in_force or 0)
    least = present if subject.confidence == "low" or kills else 0
    if target < least and subject.confidence == "low":
        draft.hold(least, "low_confidence", "not lowered on less than a day of samples")
    if target < least and kills:
        draft.hold(least, "oom_killed", "not lowered within seven days of an OOM kill")
    least_limit = 0
    if kills and old_limit:
        # From the limit that it was killed at, so that applying the patch does not raise the next one again.
        least_limit = tidy(resource, oom.asked_bump(case, subject.name).after(kills.last.limit or old_limit))
        draft.limit = max(old_limit, least_limit)

    scaler = hpa.conflict(case.workload, subject.name, resource)
    if scaler:
        stays = written or in_force
        if stays == target:
            draft.request, draft.notes = stays, []
        else:
            draft.hold(stays, "hpa_conflict", f"kept, because {hpa.owner_name(scaler)} scales on its utilisation")
    elif is_guaranteed and old_limit:
        if resource == "memory":
            size = max(least_limit, min(old_limit, tidy(resource, upper)) if upper else old_limit)
            if size > (draft.request or 0):
                code: HoldCode = "oom_killed" if size == least_limit else "guaranteed"
                draft.hold(size, code, "equal to the limit, so that the pod stays Guaranteed, with room for its peaks")
        draft.limit = draft.request

    if draft.limit and draft.request and draft.limit < draft.request:
        draft.limit = draft.request
    _fit(draft, case.limit_range.container, subject, fixed=scaler is not None, tied=is_guaranteed and not scaler)
    if draft.limit and old_limit and draft.limit > old_limit:
        why = "after an OOM kill" if least_limit > old_limit else "to stay at or above the request"
        draft.note(f"limit raised from {shown(resource, old_limit)} {why}")
    return draft


def _fit(draft: _Draft, bounds: Bounds, subject: Subject, *, fixed: bool, tied: bool) -> None:
    resource, request, limit = draft.resource, draft.request, draft.limit
    least, most, ratio = bounds.min[resource], bounds.max[resource], bounds.ratio[resource]
    if request is None or not (least or most or ratio):
        return
    if most:
        # What already stands above the maximum is not this patch's to lower.
        most = max(most, subject.template.limits[resource] or 0)
        request, limit = request if fixed else min(request, most), limit and min(limit, most)
    if fixed and ratio and limit:
        limit = max(min(limit, request * ratio // 1000), subject.template.limits[resource] or 0)
    elif not fixed:
        needed = max(least or 0, -(-limit * 1000 // ratio) if ratio and limit else 0)
        if request < needed:
            request = min(tidy(resource, needed), max(limit or needed + MI, needed))
    limit = request if tied else limit and max(limit, request)
    if request != draft.request:
        draft.hold(request, "limit_range", "moved into what the namespace's LimitRange admits")
    elif limit != draft.limit:
        draft.note("limit held to what the namespace's LimitRange admits")
    draft.limit = limit


def _keep_pod_admitted(
    case: Case, everyone: Sequence[Subject], drafts: dict[str, dict[Resource, _Draft]], resource: Resource
) -> None:
    """No one container is to blame for a pod's total, so if that is refused the resource stays as it is in all."""

    def after(subject: Subject) -> Container:
        base = subject.template if subject.written else subject.running or subject.template
        draft = drafts.get(subject.name, {}).get(resource)
        if draft is None:
            return base
        return replace(
            base, requests=Resources(**{resource: draft.request}), limits=Resources(**{resource: draft.limit})
        )

    if case.limit_range.pod == Bounds() or case.limit_range.admits_pod(resource, [after(s) for s in everyone]):
        return
    for subject in everyone:
        if resource in drafts.get(subject.name, {}):
            draft = _Draft(resource, None, subject.template.limits[resource])
            why = f"kept, because the LimitRange would refuse the pod's new total of {RESOURCE_NAMES[resource]}"
            draft.hold(subject.template.requests[resource], "limit_range", why)
            drafts[subject.name][resource] = draft


def _proposal(subject: Subject, drafts: dict[Resource, _Draft]) -> Proposal:
    def limit(resource: Resource) -> int | None:
        """A LimitRange's default is written into the template only if it has to change."""
        draft = drafts.get(resource)
        own = subject.written and subject.written.limits[resource]
        return draft.limit if draft and (own or draft.limit != subject.template.limits[resource]) else None

    requests = Resources.each(lambda resource: drafts[resource].request if resource in drafts else None)
    notes = tuple(note for draft in drafts.values() for note in draft.notes)
    return Proposal(subject.name, subject.role, requests, Resources.each(limit), notes)
