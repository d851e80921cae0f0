"""Gathering, for each workload, all that its advice rests on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from collectors.advice.handover import handover_of
from collectors.kube import kinds
from collectors.kube.gateway import Kind
from collectors.kube.reading.cluster_info import ClusterInfo
from collectors.options import Options
from sizing.advice.containers import present_pod
from sizing.advice.cost import Prices
from sizing.advice.node_prices import NodePrices
from sizing.advice.quota_shares import with_quota_shares
from sizing.advice.snapshot import (
    IDLE_LAPSES_AFTER,
    LAPSES_AFTER,
    OOM_WINDOW,
    Confidence,
    FromPrometheus,
    RecentKills,
    ResizeHold,
    WorkloadSnapshot,
    confidence_of,
)
from sizing.builtin.history import Recorded
from sizing.builtin.profiles import BALANCED, PROFILES
from sizing.ledger.resizes import Resize, holds
from sizing.nodes import NodeSizes
from sizing.usage.gaps import RECENT
from sizing.values import RESOURCES, Resources, moment_text
from sizing.vpas import plan as planning
from sizing.vpas.model import Vpa
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.plan import Intent, Plan
from sizing.vpas.refusals import Refusals
from sizing.workloads import Kill, Ref, Workload

# A recommender writes its checkpoints in turns, which can take hours in a large cluster.
_CHECKPOINTS_STOPPED_AFTER = timedelta(days=1)
_NO_SAMPLES = (
    "Prometheus has no samples of this container. If its pods are not new, check that their nodes are scraped."
)
_NO_GROUP_SAMPLES = f"{_NO_SAMPLES} Pods that are gone count only if kube_pod_labels has the group's label."


@dataclass(frozen=True)
class SyncContext:
    """What one read of a cluster has in common for all its namespaces."""

    options: Options
    info: ClusterInfo
    now: datetime
    failed: Set[Kind] = frozenset()
    vpa_installed: bool = True
    scan_with: str | None = None  # a built-in recommender, whose advice from Prometheus replaces the VPAs'

    @property
    def why_no_writes(self) -> str | None:
        if self.info.standby:
            return self.info.standby.reason
        if self.options.read_only or self.options.dry_run:
            return f"Justright runs with {'--read-only' if self.options.read_only else '--dry-run'}, and writes no VPA."
        return None

    @property
    def is_partial(self) -> bool:
        """Whether a kind is missing whose last known state the advice then rests on."""
        return bool(self.failed - kinds.OPTIONAL.keys())

    def plan(self, state: NamespaceState, refusals: Refusals) -> "PlannedNamespace":
        plan = planning.plan(state, self.options.flags, self.info.support, dict(refusals.gates))
        return PlannedNamespace(state, plan, refusals)


@dataclass(frozen=True)
class PlannedNamespace:
    state: NamespaceState
    plan: Plan
    refusals: Refusals


@dataclass
class SampleHistory:
    """How much one VPA's recommender has seen."""

    confidence: dict[str, Confidence] = field(default_factory=dict)
    last_samples: dict[str, datetime] = field(default_factory=dict)  # by container
    peaks: dict[str, Resources] = field(default_factory=dict)  # by container
    last_update: datetime | None = None  # of its checkpoints
    is_interrupted: bool = False  # a built-in recommender gets no samples just now

    def add(self, container: str, days: float, last_sample: datetime | None, last_update: datetime | None) -> None:
        self.confidence[container] = confidence_of(days)
        if last_sample:
            self.last_samples[container] = last_sample
        self.last_update = max(filter(None, (self.last_update, last_update)), default=None)


@dataclass
class StoredState:
    """What the database adds to a read of one namespace."""

    nodes: NodeSizes
    node_prices: NodePrices = field(default_factory=NodePrices)
    last_prices: dict[Ref, Prices] = field(default_factory=dict)
    kills: dict[Ref, set[Kill]] = field(default_factory=dict)
    evictions: dict[Ref, set[Kill]] = field(default_factory=dict)
    sampled: dict[tuple[str, bool], SampleHistory] = field(default_factory=dict)  # by VPA, and whether it is built in
    recorded: dict[Ref, Recorded] = field(default_factory=dict)
    prometheus: Literal["none", "answering", "failing"] = "none"
    resizes: dict[Ref, list[Resize]] = field(default_factory=dict)  # the active ones, oldest first
    inferred_holds: dict[Ref, tuple[ResizeHold, ...]] = field(default_factory=dict)  # from a workload's revisions
    # These are loaded only after a partial read or a change of recommender.
    snapshots: dict[Ref, WorkloadSnapshot] = field(default_factory=dict)


def snapshots(planned: PlannedNamespace, context: SyncContext, stored_state: StoredState) -> list[WorkloadSnapshot]:
    return completed(bare_snapshots(planned, context, stored_state), stored_state.resizes, planned.state, context.now)


def completed(
    bare: Iterable[WorkloadSnapshot], resizes: Mapping[Ref, Sequence[Resize]], state: NamespaceState, now: datetime
) -> list[WorkloadSnapshot]:
    """Adds what the resizes hold back, and then each workload's share of the quotas, which depends on that."""
    with_holds = []
    for snapshot in bare:
        if known := resizes.get(snapshot.workload.ref):
            snapshot = replace(snapshot, resize_holds=(*holds(known, now), *snapshot.resize_holds))
        with_holds.append(snapshot)
    return with_quota_shares(with_holds, state.quotas)


def bare_snapshots(
    planned: PlannedNamespace, context: SyncContext, stored_state: StoredState
) -> Iterator[WorkloadSnapshot]:
    """A sync updates the ledger from these, and completes them with the resizes as of this read."""
    state, rejections = planned.state, planned.refusals.findings(planned.plan)
    for intent in planned.plan.intents:
        ref = intent.workload.ref
        snapshot = WorkloadSnapshot(
            workload=intent.workload,
            settings=intent.settings,
            why_no_vpa="" if intent.vpas else _why_no_vpa(intent, context, state, rejected=ref in rejections),
            limit_range=state.limit_range,
            kills=_recent({*state.kills.get(ref, ()), *stored_state.kills.get(ref, ())}, context.now),
            evictions=_recent({*state.evictions.get(ref, ()), *stored_state.evictions.get(ref, ())}, context.now),
            findings=(*intent.findings, *rejections.get(ref, ())),
            unread=_unread(ref, context.failed) + _unread_owner(intent.workload, state),
            prices=_prices(intent.workload, state, context, stored_state),
            resize_holds=stored_state.inferred_holds.get(ref, ()),
        )
        vpas = intent.vpas
        if old := stored_state.snapshots.get(ref):
            snapshot = _with_last_known(snapshot, old, context.failed)
            vpas = old.vpas if kinds.VPAS in context.failed else vpas
        snapshot = with_capacity(snapshot, state.name, stored_state.nodes, context.failed)
        yield _with_prometheus(with_vpas(snapshot, vpas, context, stored_state, old), context, stored_state)


def _prices(workload: Workload, state: NamespaceState, context: SyncContext, stored_state: StoredState) -> Prices:
    rollout = state.rollouts.get(workload.ref)
    nodes = [pod.node for pod in (rollout and rollout.pods) or () if pod.live and pod.shape.running]
    last = stored_state.last_prices.get(workload.ref)
    return stored_state.node_prices.of_workload(workload, nodes, context.options.prices, last)


def with_capacity(snapshot: WorkloadSnapshot, namespace: str, nodes: NodeSizes, failed: Set[Kind]) -> WorkloadSnapshot:
    """Adds what the cluster as a whole means for the workload."""
    workload, capacity = snapshot.workload, nodes.capacity
    name = workload.priority_class or capacity.default_priority_class
    if name:
        workload = replace(workload, priority_class=name, priority=capacity.priorities.get(name, workload.priority))
    ref, placement = workload.ref, workload.placement
    unchecked = [name for kind, name in kinds.OPTIONAL.items() if kind in failed or name in capacity.unread]
    if workload.unread_kind:
        unchecked.append(f"the settings on {workload.unread_kind}")
    return replace(
        snapshot,
        workload=workload,
        nodes=nodes.for_daemon(placement, namespace, ref.name) if ref.is_daemon else nodes.for_pod(placement),
        resizing=capacity.resizing,
        unchecked=tuple(unchecked),
    )


def with_vpas(
    snapshot: WorkloadSnapshot,
    vpas: tuple[Vpa, ...],
    context: SyncContext,
    stored_state: StoredState,
    old: WorkloadSnapshot | None,
) -> WorkloadSnapshot:
    snapshot = replace(
        snapshot,
        # A new version with the same content is no change.
        vpas=tuple(replace(vpa, version="") for vpa in vpas),
        managed=tuple(vpa.name for vpa in vpas if planning.is_ours(vpa, context.options.flags)),
        recommenders={vpa.recommender: context.info.recommender(vpa.recommender) for vpa in vpas},
    )
    handover = handover_of(old, snapshot, context.now, timedelta(seconds=context.options.slow_interval))
    main, built_in = snapshot.vpa, snapshot.recommender.source == "built_in"
    history = stored_state.sampled.get((main.name, built_in)) if main else None
    snapshot = replace(snapshot, handover=handover)
    return _with_samples(snapshot, history, context) if history else snapshot


def _with_samples(snapshot: WorkloadSnapshot, history: SampleHistory, context: SyncContext) -> WorkloadSnapshot:
    """Adds how many samples the main VPA rests on, and whether they are recent."""
    is_built_in = snapshot.recommender.source == "built_in"
    cutoff = _lapse_cutoff(snapshot.workload, min(history.last_update or context.now, context.now), context)
    last = max(history.last_samples.values(), default=history.last_update)
    has_stopped = history.last_update is not None and history.last_update < context.now - _CHECKPOINTS_STOPPED_AFTER
    has_lapsed = has_stopped or (last is not None and last < cutoff)
    # Checkpoints are copied too seldom to tell a short pause.
    is_paused = is_built_in and last and (history.is_interrupted or last < context.now - context.options.stale_after)
    return replace(
        snapshot,
        # After a handover, the checkpoints that are stored may still be those of the previous recommender.
        sampled=history.confidence if is_built_in or not snapshot.handover else {},
        sampled_peaks=_peaks_at_limits(snapshot, history),
        stale_since=moment_text(last) if last and (has_lapsed or is_paused) else None,
        has_lapsed=has_lapsed,
        lapsed_containers={name: moment_text(at) for name, at in sorted(history.last_samples.items()) if at < cutoff},
    )


def _peaks_at_limits(snapshot: WorkloadSnapshot, history: SampleHistory) -> dict[str, Resources]:
    """Only a limit that equals its request can fall. Other peaks would have rows rewritten for nothing."""
    peaks = {}
    for container in present_pod(snapshot).containers if any(history.peaks.values()) else ():
        is_equal = any(container.limits[r] and container.limits[r] == container.requests[r] for r in RESOURCES)
        if is_equal and history.peaks.get(container.name):
            peaks[container.name] = history.peaks[container.name]
    return peaks


def _with_prometheus(snapshot: WorkloadSnapshot, context: SyncContext, stored_state: StoredState) -> WorkloadSnapshot:
    if not context.scan_with and stored_state.prometheus == "none":
        return snapshot
    uses_built_in = any(vpa.recommender in PROFILES for vpa in snapshot.vpas)
    if snapshot.settings.wish != "yes" and not uses_built_in:
        return snapshot
    chosen = context.scan_with or snapshot.recommender.name
    recommender = PROFILES.get(chosen, BALANCED).recommender(context.options.oom_bump)
    found = FromPrometheus(replace(recommender, description=""), replaces_vpa=context.scan_with is not None)
    workload, is_failing = snapshot.workload, stored_state.prometheus == "failing"
    if (recorded := stored_state.recorded.get(workload.ref)) is None:
        why = "Its usage can't be read from Prometheus." if is_failing else "Its usage is being read from Prometheus."
        return replace(snapshot, prometheus=replace(found, why_missing=why))
    last = recorded.last_sample
    has_lapsed = last is not None and last < _lapse_cutoff(workload, context.now, context, is_failing=is_failing)
    is_overdue = workload.runs_steadily and last is not None and last < context.now - context.options.stale_after
    found = replace(
        found,
        containers=recorded.summary.get(recommender.name, {}),
        why_missing=_NO_GROUP_SAMPLES if workload.ref.is_group else _NO_SAMPLES,
        stale_since=moment_text(last) if last and (is_failing or is_overdue or has_lapsed) else None,
        has_lapsed=has_lapsed,
    )
    return replace(snapshot, prometheus=found)


def _lapse_cutoff(
    workload: Workload, known_at: datetime, context: SyncContext, *, is_failing: bool = False
) -> datetime:
    """A sample from before this time lowers nothing, if it was the latest at `known_at`."""
    if not workload.runs_steadily:
        return context.now - IDLE_LAPSES_AFTER
    due = known_at - context.options.stale_after
    # A rollout during an outage must not pass for a workload that has just woken.
    if workload.has_run_since(due) or is_failing:
        return due - timedelta(seconds=RECENT)
    return context.now - LAPSES_AFTER


def _with_last_known(snapshot: WorkloadSnapshot, old: WorkloadSnapshot, failed: Set[Kind]) -> WorkloadSnapshot:
    workload = snapshot.workload
    if workload.pods is None:
        workload = replace(workload, pods=old.workload.pods, containers=workload.containers or old.workload.containers)
    if not failed.isdisjoint(kinds.AUTOSCALERS):
        workload = _with_last_known_scaling(workload, old.workload)
    return replace(
        snapshot,
        workload=workload,
        limit_range=old.limit_range if kinds.LIMIT_RANGES in failed else snapshot.limit_range,
    )


def _with_last_known_scaling(workload: Workload, old: Workload) -> Workload:
    """One kind of autoscaler may still be readable, and what it says now wins."""
    scaling = workload.scaling if workload.scaling.max_replicas else old.scaling
    return replace(workload, hpas=workload.hpas or old.hpas, scaling=scaling)


def _unread_owner(workload: Workload, state: NamespaceState) -> tuple[str, ...]:
    """The pages write settings such as a hold to a kind that a VPA can target, so such an owner may well have one."""
    return (workload.unread_kind,) if workload.unread_kind and workload.ref in state.unknown else ()


def _unread(ref: Ref, failed: Set[Kind]) -> tuple[str, ...]:
    autoscalers = () if ref.is_daemon or ref.is_batch else kinds.AUTOSCALERS
    return tuple(kind.plural for kind in (kinds.PODS, *autoscalers, kinds.LIMIT_RANGES) if kind in failed)


def _recent(kills: Set[Kill], now: datetime) -> dict[str, RecentKills]:
    if not kills:
        return {}
    # A kill is read again for as long as its pod shows it, and a resize may have changed the amounts since.
    once = {(kill.at, kill.pod, kill.container): kill for kill in sorted(kills, key=lambda kill: -(kill.limit or 0))}
    recent: dict[str, RecentKills] = {}
    for _, kill in sorted(once.items()):
        if now - kill.at < OOM_WINDOW:
            earlier = recent.get(kill.container)
            recent[kill.container] = RecentKills(earlier.count + 1 if earlier else 1, kill)
    return recent


def _why_no_vpa(intent: Intent, context: SyncContext, state: NamespaceState, *, rejected: bool) -> str:
    if not intent.workload.scalable:
        return _why_no_target(intent, state)
    if not context.vpa_installed:
        return "The VerticalPodAutoscaler is not installed in this cluster."
    if state.vpas is None:
        return "Justright may not list VPAs. Grant that permission."
    if state.terminating:
        return "The namespace is being deleted."
    if rejected:
        return "The cluster refused its VPA; the finding says why."
    return intent.settings.why_not or context.why_no_writes or "Its VPA is about to be made."


def _why_no_target(intent: Intent, state: NamespaceState) -> str:
    ref = intent.workload.ref
    if ref.is_group:
        why = f"A VPA can't target the pods that share the label {ref.group}"
    elif ref in state.unknown:
        why = f"Justright may not list {intent.workload.unread_kind}, and gives it no VPA"
    else:
        why = f"A VPA can't target a {ref.kind}, which has no scale subresource"
    return f"{why}, so its advice can come only from Prometheus. {intent.settings.why_not}".rstrip()
