"""What a change of settings would do to the pods, judged on the VPAs that it would leave."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sizing.advice.case import Case
from sizing.advice.forecast import Forecast, forecast, updating_vpa
from sizing.settings.effective import Effective
from sizing.values import Resource, Resources
from sizing.vpas.model import ContainerPolicy, Recommendation, Vpa
from sizing.vpas.plan import Change
from sizing.workloads import Ref

if TYPE_CHECKING:
    from collectors.actions.settings import Preview


def restarts(preview: "Preview") -> list[tuple[Ref, Forecast]]:
    """The workloads whose pods the updater would evict or resize straight away."""
    found = ((case.workload.ref, forecast(case)) for case in _exposed(preview))
    return [(ref, outcome) for ref, outcome in found if outcome.action != "none"]


def unforeseeable(preview: "Preview") -> list[Ref]:
    """Those that may follow: their recommender has yet to answer, or their pods are too young or can't be read."""
    switched = {change.vpa.target for change in preview.changes if change.action == "change" and change.loses_history}

    def may_follow(case: Case) -> bool:
        workload = case.workload
        if workload.pods is None or workload.ref in switched or not case.vpas[0].recommendations:
            return True
        aged = replace(workload, pods=tuple(replace(pods, mature=True) for pods in workload.pods))
        return forecast(replace(case, workload=aged)).action != "none"

    return [case.workload.ref for case in _exposed(preview) if forecast(case).action == "none" and may_follow(case)]


def _exposed(preview: "Preview") -> Iterator[Case]:
    """The workloads on which the updater would act by another VPA, or another spec, than today. Each with that VPA."""
    before: dict[Ref, list[Vpa]] = defaultdict(list)
    for vpa in preview.state.vpas or ():
        before[vpa.target].append(vpa)
    after = {target: {vpa.name: vpa for vpa in vpas} for target, vpas in before.items()}
    for change in preview.changes:
        vpas = after.setdefault(change.vpa.target, {})
        if change.action == "delete":
            vpas.pop(change.vpa.name, None)
        else:
            vpas[change.vpa.name] = _resulting(change)
    for workload in preview.state.workloads:
        old, new = updating_vpa(before[workload.ref]), updating_vpa(list(after.get(workload.ref, {}).values()))
        if new and (old is None or (old.name, old.spec) != (new.name, new.spec)):
            yield Case(workload, Effective(), (new,), limit_range=preview.state.limit_range)


def _resulting(change: Change) -> Vpa:
    """The status still has the old policy's caps in it. The forecast applies the new ones."""
    vpa, before = change.vpa, change.before
    if before is None:
        return vpa
    advice = dict(vpa.recommendations)
    for name, found in advice.items():
        old, new = before.policy(name), vpa.policy(name)
        if (old.min, old.max) != (new.min, new.max) and found.uncapped:
            advice[name] = _uncapped(found, old)
    return replace(vpa, recommendations=advice)


def _uncapped(found: Recommendation, old: ContainerPolicy) -> Recommendation:
    """Where a cap moved a bound, all that is known is on which side of the target it lies."""

    def lower(resource: Resource) -> int | None:
        bound = found.lower[resource]
        return None if bound == old.min[resource] else bound

    def upper(resource: Resource) -> int | None:
        bound = found.upper[resource]
        return None if bound == old.max[resource] else bound

    return Recommendation(found.uncapped, Resources.each(lower), Resources.each(upper), found.uncapped)
