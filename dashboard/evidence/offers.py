"""Where an HPA holds a request back: the new request, with the HPA target that keeps the scaling point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sizing.advice import admission, hpa
from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.patches.yaml_text import comment, fields, under
from sizing.quantities import exact_text, shown
from sizing.values import RESOURCE_NAMES, Resource
from sizing.workloads import Hpa


@dataclass(frozen=True)
class Block:
    offer: hpa.Offer
    resource: str
    owner: str
    changes: Sequence[tuple[str, str, str]]  # container, before and after
    point: str  # the usage at which it scales
    requests: str  # as YAML
    metric: str
    cautions: Sequence[str]


def of(case: Case, everyone: Sequence[Subject]) -> list[Block]:
    offers = (hpa.offer(scaler, everyone, case.settings.exclude_containers) for scaler in case.workload.hpas)
    return [_block(case, everyone, offer) for offer in offers if offer]


def _block(case: Case, everyone: Sequence[Subject], offer: hpa.Offer) -> Block:
    resource = offer.hpa.resource
    changed = [subject for subject in everyone if subject.name in offer.requests]
    return Block(
        offer=offer,
        resource=RESOURCE_NAMES[resource],
        owner=hpa.owner_name(offer.hpa),
        changes=[
            (s.name, shown(resource, s.in_force[resource] or 0), shown(resource, offer.requests[s.name]))
            for s in changed
        ],
        point=shown(resource, offer.scales_at),
        requests="".join(_resources(s, resource, offer.requests[s.name]) for s in changed),
        metric=_metric(offer.hpa, offer.percent),
        cautions=list(_cautions(case, changed, offer)),
    )


def _resources(subject: Subject, resource: Resource, request: int) -> str:
    value, limit = fields({resource: exact_text(resource, request)}), subject.template.limits[resource]
    limits = under(["limits"], value) if limit is not None and limit < request else ""
    return comment(subject.name) + under(["resources"], under(["requests"], value) + limits)


def _metric(scaler: Hpa, percent: int) -> str:
    which = f"{scaler.resource} of {scaler.container}" if scaler.container else scaler.resource
    if scaler.scaled_object:
        return comment(f"in spec.triggers, for {which}") + under(["metadata"], f'value: "{percent}"\n')
    target = f"type: Utilization\naverageUtilization: {percent}\n"
    return comment(f"in spec.metrics, for {which}") + under(["target"], target)


def _cautions(case: Case, changed: Sequence[Subject], offer: hpa.Offer) -> Iterator[str]:
    resource = offer.hpa.resource
    for subject in changed:
        lowered = offer.requests[subject.name] < (subject.in_force[resource] or 0)
        if lowered and subject.confidence == "low":
            yield f"Wait with this: the target of {subject.name} rests on less than a day of samples."
        if lowered and resource == "memory" and subject.name in case.kills:
            yield f"Wait with this: {subject.name} was killed for lack of memory within seven days."
    if admission.qos_class([case.limit_range.defaulted(c) for c in case.workload.containers]) == "Guaranteed":
        yield "The pod stays Guaranteed only if the limit is set to the new request too."
    if offer.percent > 100:
        yield (
            "Above 100%, pods use more than they request before the HPA adds one, and a full node may not have it. "
            "A lower target scales sooner than today."
        )
    if (least := case.limit_range.container.min[resource]) and min(offer.requests.values()) < least:
        yield f"The namespace's LimitRange refuses a request under {shown(resource, least)}."
