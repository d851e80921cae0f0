"""What a change of settings would do to the pods, judged on the VPAs that it would leave."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from collectors.models import Namespace
from collectors.store.snapshots import SyncContext, with_capacity
from collectors.store.stored_state import node_sizes
from sizing.advice.forecast import Forecast, forecast, updating_vpa
from sizing.advice.hazards import Claims, sharing_quotas
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.effective import Effective
from sizing.values import Resource, Resources
from sizing.vpas.model import ContainerPolicy, Recommendation, Vpa
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.plan import Change
from sizing.workloads import Ref, Workload


class WorkloadForecast(NamedTuple):
    ref: Ref
    forecast: Forecast
    too_early: bool  # nothing happens yet, but its recommender has to answer, or its pods are young or can't be read
    unchecked: tuple[str, ...]  # the kinds that could not be listed

    @property
    def essentials(self) -> object:
        """What a confirmation covers. Bounds and a quota's use move by the minute, so their figures are left out."""
        found = self.forecast
        hazards = [one.message if one.code == "memory_limit_falls" else one.code for one in found.hazards]
        return self.ref, found.action, found.pods, found.restarted_containers, self.too_early, hazards


class _Exposed(NamedTuple):
    workload: Workload
    before: Sequence[Vpa]
    after: tuple[Vpa, ...]


def forecasts(
    namespace: Namespace, state: NamespaceState, changes: Sequence[Change], context: SyncContext
) -> list[WorkloadForecast]:
    """For each workload whose pods would be set by another VPA, or another spec, than today."""
    exposed = list(_exposed(state, changes))
    if not exposed:
        return []
    nodes = node_sizes(namespace.cluster)
    snapshots = {
        workload.ref: with_capacity(
            WorkloadSnapshot(workload, Effective(), limit_range=state.limit_range), state.name, nodes, context.failed
        )
        for workload in state.workloads
    }
    rows = namespace.workload_set.all()
    rows = rows.filter(name=exposed[0].workload.ref.name) if len(exposed) == 1 else rows
    # Only the stored case knows of an earlier switch of recommender that has not been answered.
    waiting = {row.ref for row in rows if row.snapshot.leftover_from}
    answered = [
        replace(snapshots[one.workload.ref], vpas=tuple(_with_answer(vpa, one.before) for vpa in one.after))
        for one in exposed
    ]
    shared = sharing_quotas(answered, state.quotas, [snapshot.workload for snapshot in snapshots.values()])
    return [
        _forecast(one, snapshot, claimed, is_waiting=one.workload.ref in waiting)
        for one, (snapshot, claimed) in zip(exposed, shared, strict=True)
    ]


def _forecast(exposed: _Exposed, snapshot: WorkloadSnapshot, claimed: Claims, *, is_waiting: bool) -> WorkloadForecast:
    workload, found, vpa = snapshot.workload, forecast(snapshot, claimed), updating_vpa(exposed.after)
    if vpa is None:
        return WorkloadForecast(workload.ref, found, False, snapshot.unchecked)
    old = next((one for one in exposed.before if one.name == vpa.name), vpa)
    if _comparison(vpa, exposed.before):
        is_waiting = False
        found = replace(found, reason=f"{found.reason} This rests on the comparison with {vpa.recommender}.")
        # The updater does not wait for the new recommender, and may act on the figures that the VPA still holds.
        meanwhile = forecast(replace(snapshot, vpas=exposed.after), claimed)
        if found.action == "none" and meanwhile.action != "none" and updating_vpa(exposed.before) is None:
            reason = f"{meanwhile.reason} These are the figures of {old.recommender}, until {vpa.recommender} answers."
            found = replace(meanwhile, reason=reason)
    else:
        is_waiting = is_waiting or old.recommender != vpa.recommender or not vpa.recommendations
    aged = replace(workload, pods=tuple(replace(pods, mature=True) for pods in workload.pods or ()))
    too_early = found.action == "none" and (
        is_waiting or workload.pods is None or forecast(replace(snapshot, workload=aged), claimed).action != "none"
    )
    return WorkloadForecast(workload.ref, found, too_early, snapshot.unchecked)


def _exposed(state: NamespaceState, changes: Sequence[Change]) -> Iterator[_Exposed]:
    before: dict[Ref, list[Vpa]] = defaultdict(list)
    for vpa in state.vpas or ():
        before[vpa.target].append(vpa)
    after = {target: {vpa.name: vpa for vpa in vpas} for target, vpas in before.items()}
    for change in changes:
        vpas = after.setdefault(change.vpa.target, {})
        if change.action == "delete":
            vpas.pop(change.vpa.name, None)
        else:
            vpas[change.vpa.name] = _with_figures_of(change.vpa, change.before or change.vpa)
    for workload in state.workloads:
        old, new = before[workload.ref], list(after.get(workload.ref, {}).values())
        if any(vpa.mode != "Off" for vpa in _acting(new)) and _specs(_acting(old)) != _specs(_acting(new)):
            yield _Exposed(workload, old, _acting(new))


def _acting(vpas: Sequence[Vpa]) -> tuple[Vpa, ...]:
    """The one that the webhook uses, and the one that the updater uses."""
    chosen = (next((vpa for vpa in vpas if vpa.active), None), updating_vpa(vpas))
    return tuple({vpa.name: vpa for vpa in chosen if vpa}.values())


def _specs(vpas: Sequence[Vpa]) -> list[object]:
    return [(vpa.name, vpa.spec) for vpa in vpas]


def _comparison(vpa: Vpa, before: Sequence[Vpa]) -> Vpa | None:
    """The comparison VPA that already has the answer of this VPA's new recommender."""
    return next((one for one in before if one.compares == vpa.recommender and one.recommendations), None)


def _with_answer(vpa: Vpa, before: Sequence[Vpa]) -> Vpa:
    comparison = _comparison(vpa, before)
    return _with_figures_of(vpa, comparison) if comparison else vpa


def _with_figures_of(vpa: Vpa, source: Vpa) -> Vpa:
    """The source's status has the caps of its own policy in it. The forecast applies the new ones."""
    advice = dict(source.recommendations)
    for name, found in advice.items():
        old, new = source.policy(name), vpa.policy(name)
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
