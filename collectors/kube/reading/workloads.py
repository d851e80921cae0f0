"""Building a Workload from its objects, its pods, and the HPAs and disruption budgets that apply to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from collectors.kube.reading.autoscalers import Autoscaler, combined
from collectors.kube.reading.config_maps import RuntimeSettings, with_config_maps
from collectors.kube.reading.controllers import PodOwner
from collectors.kube.reading.health import trouble_at
from collectors.kube.reading.owners import OwnedPods, OwnerTree
from collectors.kube.reading.pods import PodSummary, pod_sets
from collectors.kube.reading.policies import Budget, scaled
from collectors.kube.reading.templates import NO_TEMPLATE, PodTemplate
from sizing.rollouts import Rollout
from sizing.selectors import Selector, matches
from sizing.values import NOTHING
from sizing.workloads import DisruptionBudget, Manager, Overlap, Ref, TemplateSource, Trouble, Workload

MAX_OVERLAPS = 5


class NamespaceObjects:
    """The other objects of a namespace that affect a workload."""

    def __init__(
        self,
        tree: OwnerTree,
        pods: Sequence[PodSummary],
        autoscalers: Mapping[Ref, Sequence[Autoscaler]],
        budgets: Sequence[Budget],
        team: str | None,
        config_maps: Mapping[str, RuntimeSettings] | None,
    ) -> None:
        self.autoscalers = autoscalers
        self.team = team
        self.config_maps = config_maps  # None if they were not listed
        self._tree = tree
        # Indexed by label, so that a namespace of thousands is not compared pair by pair.
        self._pods: dict[tuple[str, str] | None, list[PodSummary]] = defaultdict(list)
        for pod in {pod.shape.owner: pod for pod in pods if pod.shape.scheduled}.values():
            for label in (None, *pod.labels.items()):
                self._pods[label].append(pod)
        self._budgets: dict[tuple[str, str] | None, list[Budget]] = defaultdict(list)
        for budget in budgets:
            self._budgets[min(_required_labels(budget.selector), default=None)].append(budget)

    def overlaps(self, ref: Ref, selector: Selector, containers: set[str]) -> tuple[Overlap, ...]:
        by_owner: dict[Ref, set[str]] = defaultdict(set)
        candidates = (self._pods.get(label, []) for label in (None, *_required_labels(selector)))
        for pod in min(candidates, key=len) if selector else ():
            owner = self._tree.top_of(pod) or pod.shape.owner
            shared = containers.intersection(container.name for container in pod.shape.containers)
            # The owner of a ReplicaSet's pods is not known while ReplicaSets can't be listed.
            is_known = pod.owner is None or self._tree.top_of(pod) or not owner.built_in
            if owner != ref and shared and is_known and matches(selector, pod.labels):
                by_owner[owner] |= shared
                if len(by_owner) == MAX_OVERLAPS:
                    break
        return tuple(
            Overlap(f"the {other.kind} {other.name}", tuple(sorted(by_owner[other]))) for other in sorted(by_owner)
        )

    def budgets(self, labels: Mapping[str, str]) -> Iterator[Budget]:
        for label in (None, *labels.items()) if self._budgets else ():
            yield from (budget for budget in self._budgets.get(label, ()) if matches(budget.selector, labels))


def _required_labels(selector: Selector) -> list[tuple[str, str]]:
    return [(term.key, term.values[0]) for term in selector if term.operator == "In" and len(term.values) == 1]


def workload_of(target: OwnedPods, neighbours: NamespaceObjects, now: datetime) -> Workload:
    pod_owner, live = target.pod_owner, [pod for pod in target.pods if pod.live]
    newest = max(target.pods, key=lambda pod: (pod.live, pod.created), default=None)
    template, source, source_ref = _template(target, newest)
    template = with_config_maps(template, neighbours.config_maps)
    admitted = newest.template if newest else NO_TEMPLATE
    names = {container.name for container in template.containers + admitted.containers if container.role == "main"}
    chain = (pod_owner.ref, *target.ancestors, *sorted(child.ref for child in target.children))
    desired, running = pod_owner.desired or len(live), sum(pod.shape.running for pod in live)
    surges = (owner.max_surge for owner in (pod_owner, *target.children) if owner.max_surge)
    budgets = sorted(neighbours.budgets(newest.labels if newest else {}), key=lambda budget: budget.name)
    hpas, scaling = combined([autoscaler for ref in chain for autoscaler in neighbours.autoscalers.get(ref, ())])
    return Workload(
        ref=pod_owner.ref,
        api_version=pod_owner.api_version,
        settings_metadata=pod_owner.settings_metadata,
        containers=template.containers,
        source=source,
        source_ref=source_ref,
        pod_level=template.pod_level,
        operator=pod_owner.operator,
        desired=pod_owner.desired,
        deleting=pod_owner.deleting,
        pods=pod_sets(live, now) if target.pods_known else None,
        hpas=hpas,
        scaling=scaling,
        sync_object=pod_owner.sync_object,
        manager=_manager(pod_owner),
        claims=pod_owner.claims,
        team=pod_owner.team or neighbours.team,
        placement=template.placement.with_additions(admitted.placement),
        overhead=admitted.overhead or NOTHING,
        priority_class=template.priority_class,
        priority=admitted.priority if template.priority_class in ("", admitted.priority_class) else None,
        does_nothing=template.does_nothing,
        scopes=template.scopes,
        parallelism=pod_owner.parallelism,
        surge=scaled(next(surges, 0), desired),
        budgets=tuple(DisruptionBudget(b.name, b.allows_eviction(running, desired)) for b in budgets),
        troubles=_troubles(target, live, now),
        oom_restarts=dict(sorted(pair for pod in live for pair in pod.oom_restarts if pair[1] > 1)),
        overlaps=neighbours.overlaps(pod_owner.ref, pod_owner.selector, names),
        unlabelled=pod_owner.ref.is_batch and not pod_owner.ref.is_job and not pod_owner.selector,
        proxy_annotations=dict(template.proxy_annotations),
        template_lacks=template.lacks,
    )


def rollout_of(target: OwnedPods) -> Rollout:
    pods = target.pods if target.pods_known else None
    return Rollout(pods, dict(_template(target, None)[0].images), target.pod_owner.refused_for)


def _template(target: OwnedPods, newest: PodSummary | None) -> tuple[PodTemplate, TemplateSource, Ref | None]:
    if target.template_holder and target.template_holder.template.containers:
        return target.template_holder.template, "reference", target.template_holder.ref
    if target.pod_owner.template.containers:
        return target.pod_owner.template, "own", None
    holders = [child for child in target.children if child.template.containers and child.ref.kind != "ReplicaSet"]
    if holders := sorted(holders, key=lambda child: child.ref):
        merged = {container.name: container for holder in reversed(holders) for container in holder.template.containers}
        return replace(holders[0].template, containers=tuple(merged.values())), "child", holders[0].ref
    return newest.template if newest else NO_TEMPLATE, "pod", None


def _manager(pod_owner: PodOwner) -> Manager | None:
    if pod_owner.sync_object:
        return Manager("config_sync", pod_owner.sync_object.name)
    return (
        Manager("operator", f"{pod_owner.operator.kind}/{pod_owner.operator.name}")
        if pod_owner.operator
        else pod_owner.manager
    )


def _troubles(target: OwnedPods, live: Sequence[PodSummary], now: datetime) -> tuple[Trouble, ...]:
    """Returns at most one trouble for each container, one for the pods as a whole, and the controller's own."""
    troubles = [trouble for pod in live if pod.troubles and (trouble := trouble_at(pod.troubles, now))]
    by_container = {t.container: t for t in sorted(troubles, key=lambda t: (t.container or "", t.description))}
    is_batch = target.pod_owner.ref.is_batch or all(pod.finishes for pod in live)
    if not by_container and not is_batch and not any(pod.shape.running for pod in live):
        by_container[None] = Trouble("None of its pods is running: they are Pending.")
    return (*by_container.values(), *filter(None, [target.pod_owner.trouble]))
