"""Gathering, for each workload, all that its advice rests on."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from collectors.cluster import kinds
from collectors.cluster.gateway import Kind
from collectors.options import Options
from collectors.reading.survey import Survey
from collectors.sync.handover import handover_of
from sizing.advice.case import OOM_WINDOW, Case, Confidence, RecentKills
from sizing.advice.quota_shares import with_quota_shares
from sizing.namespaces import NamespaceState
from sizing.nodes import NodeSizes
from sizing.vpas import plan as planning
from sizing.vpas.model import Vpa
from sizing.vpas.plan import Intent, Plan
from sizing.vpas.refusals import Refusals
from sizing.workloads import Kill, Ref


@dataclass(frozen=True)
class Context:
    """What one read of a cluster has in common for all its namespaces."""

    options: Options
    survey: Survey
    now: datetime
    failed: Set[Kind] = frozenset()
    vpa_installed: bool = True

    @property
    def why_no_writes(self) -> str | None:
        if self.survey.standby:
            return self.survey.standby.reason
        if self.options.read_only or self.options.dry_run:
            return f"Justright runs with {'--read-only' if self.options.read_only else '--dry-run'}, and writes no VPA."
        return None

    @property
    def is_partial(self) -> bool:
        """Whether a kind is missing whose last known state the advice then rests on."""
        return bool(self.failed - kinds.OPTIONAL.keys())

    def plan(self, state: NamespaceState, refusals: Refusals) -> "Planned":
        plan = planning.plan(state, self.options.flags, self.survey.support, dict(refusals.gates))
        return Planned(state, plan, refusals)


@dataclass(frozen=True)
class Planned:
    state: NamespaceState
    plan: Plan
    refusals: Refusals


@dataclass
class Sampled:
    """How much one VPA's recommender has seen."""

    confidence: dict[str, Confidence] = field(default_factory=dict)
    stale_since: str | None = None


@dataclass
class Memory:
    """What the database adds to a read of one namespace."""

    nodes: NodeSizes
    kills: dict[Ref, set[Kill]] = field(default_factory=dict)
    evictions: dict[Ref, set[Kill]] = field(default_factory=dict)
    sampled: dict[tuple[str, bool], Sampled] = field(default_factory=dict)  # by VPA, and whether it is built in
    cases: dict[Ref, Case] = field(default_factory=dict)  # stored ones, after a partial read or a new recommender


def cases(planned: Planned, context: Context, memory: Memory) -> list[Case]:
    return with_quota_shares(list(_cases(planned, context, memory)), planned.state.quotas)


def _cases(planned: Planned, context: Context, memory: Memory) -> Iterator[Case]:
    state, rejections = planned.state, planned.refusals.findings(planned.plan)
    unread = tuple(kind.plural for kind in (kinds.PODS, kinds.HPAS, kinds.LIMIT_RANGES) if kind in context.failed)
    for intent in planned.plan.intents:
        ref = intent.workload.ref
        case = Case(
            workload=intent.workload,
            settings=intent.settings,
            why_no_vpa="" if intent.vpas else _why_no_vpa(intent, context, state, rejected=ref in rejections),
            limit_range=state.limit_range,
            kills=_recent({*state.kills.get(ref, ()), *memory.kills.get(ref, ())}, context.now),
            evictions=_recent({*state.evictions.get(ref, ()), *memory.evictions.get(ref, ())}, context.now),
            findings=(*intent.findings, *rejections.get(ref, ())),
            unread=unread,
            prices=context.options.prices,
        )
        vpas = intent.vpas
        if old := memory.cases.get(ref):
            case = _with_last_known(case, old, context.failed)
            vpas = old.vpas if kinds.VPAS in context.failed else vpas
        yield with_vpas(with_capacity(case, state.name, memory.nodes, context.failed), vpas, context, memory, old)


def with_capacity(case: Case, namespace: str, nodes: NodeSizes, failed: Set[Kind]) -> Case:
    """Adds what the cluster as a whole means for the workload."""
    workload, capacity = case.workload, nodes.capacity
    name = workload.priority_class or capacity.default_priority_class
    if name:
        workload = replace(workload, priority_class=name, priority=capacity.priorities.get(name, workload.priority))
    ref, placement = workload.ref, workload.placement
    return replace(
        case,
        workload=workload,
        nodes=nodes.for_daemon(placement, namespace, ref.name) if ref.is_daemon else nodes.for_pod(placement),
        resizing=capacity.resizing,
        unchecked=tuple(name for kind, name in kinds.OPTIONAL.items() if kind in failed or name in capacity.unread),
    )


def with_vpas(case: Case, vpas: tuple[Vpa, ...], context: Context, memory: Memory, old: Case | None) -> Case:
    case = replace(
        case,
        # A new version with the same content is no change.
        vpas=tuple(replace(vpa, version="") for vpa in vpas),
        managed=tuple(vpa.name for vpa in vpas if planning.is_ours(vpa, context.options.flags)),
        recommenders={vpa.recommender: context.survey.recommender(vpa.recommender) for vpa in vpas},
    )
    handover = handover_of(old, case, context.now, timedelta(seconds=context.options.slow_interval))
    main, built_in = case.vpa, case.recommender.source == "built_in"
    # After a handover, the checkpoints that are stored may still be those of the previous recommender.
    seen = memory.sampled.get((main.name, built_in)) if main and (built_in or not handover) else None
    return replace(
        case,
        handover=handover,
        sampled=seen.confidence if seen else {},
        stale_since=seen.stale_since if seen else None,
    )


def _with_last_known(case: Case, old: Case, failed: Set[Kind]) -> Case:
    workload = case.workload
    if workload.pods is None:
        workload = replace(workload, pods=old.workload.pods, containers=workload.containers or old.workload.containers)
    if kinds.HPAS in failed:
        workload = replace(workload, hpas=old.workload.hpas)
    return replace(
        case, workload=workload, limit_range=old.limit_range if kinds.LIMIT_RANGES in failed else case.limit_range
    )


def _recent(kills: Set[Kill], now: datetime) -> dict[str, RecentKills]:
    # A kill is read again for as long as its pod shows it, and a resize may have changed the amounts since.
    once = {(kill.at, kill.pod, kill.container): kill for kill in sorted(kills, key=lambda kill: -(kill.limit or 0))}
    recent: dict[str, RecentKills] = {}
    for _, kill in sorted(once.items()):
        if now - kill.at < OOM_WINDOW:
            earlier = recent.get(kill.container)
            recent[kill.container] = RecentKills(earlier.count + 1 if earlier else 1, kill)
    return recent


def _why_no_vpa(intent: Intent, context: Context, state: NamespaceState, *, rejected: bool) -> str:
    if not context.vpa_installed:
        return "The VerticalPodAutoscaler is not installed in this cluster."
    if state.vpas is None:
        return "Justright may not list VPAs. Grant that permission."
    if state.terminating:
        return "The namespace is being deleted."
    if rejected:
        return "The cluster refused its VPA; the finding says why."
    return intent.settings.why_not or context.why_no_writes or "Its VPA is about to be made."
