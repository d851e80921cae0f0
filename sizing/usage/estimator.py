"""What the VPA's recommender answers for a checkpoint, with its own parameters or with others."""

from msgspec.structs import replace

from sizing.recommenders import Parameters
from sizing.usage.checkpoint import Checkpoint
from sizing.usage.histogram import whole
from sizing.values import RESOURCES, Resource, Resources
from sizing.vpas.model import CEILING, NO_POLICY, ContainerPolicy, VpaRecommendation


def estimate(
    checkpoint: Checkpoint, parameters: Parameters, containers: int = 1, policy: ContainerPolicy = NO_POLICY
) -> VpaRecommendation:
    """`containers` is the number of containers that the VPA recommends for. They share the pod's minimum."""
    amounts = {r: _amounts(checkpoint, parameters, r, containers) for r in RESOURCES if r in policy.controlled}

    def part(index: int) -> Resources:
        return Resources.each(lambda r: _bounded(capped(policy, r, amounts[r][index])) if r in amounts else None)

    return VpaRecommendation(
        part(0), part(1), part(2), Resources.each(lambda r: amounts[r][0] if r in amounts else None)
    )


def what_if(parameters: Parameters, percentile: float | None, margin: float | None) -> Parameters:
    """Overrides the target percentile and the margin. Both are fractions, and None keeps the present value."""
    if percentile is not None:
        parameters = replace(parameters, target_cpu_percentile=percentile, target_memory_percentile=percentile)
    return parameters if margin is None else replace(parameters, margin=margin)


def percentiles(parameters: Parameters, resource: Resource) -> tuple[float, float, float]:
    """Returns the percentiles of the target, the lower bound and the upper bound."""
    if resource == "cpu":
        return parameters.target_cpu_percentile, parameters.lower_cpu_percentile, parameters.upper_cpu_percentile
    return parameters.target_memory_percentile, parameters.lower_memory_percentile, parameters.upper_memory_percentile


def capped(policy: ContainerPolicy, resource: Resource, amount: int) -> int:
    raised = max(amount, policy.min[resource] or 0)
    return min(raised, policy.max[resource] or raised)


def _amounts(checkpoint: Checkpoint, parameters: Parameters, resource: Resource, containers: int) -> list[int]:
    bases = (checkpoint.histogram(resource).percentile(resource, p) for p in percentiles(parameters, resource))
    target, lower, upper = (base + whole(base * parameters.margin) for base in bases)
    if days := checkpoint.days:
        spread = 1 + 0.001 / days
        lower, upper = whole(lower * (1 / (spread * spread))), whole(upper * (1 + 1 / days))
    else:
        lower, upper = 0, upper and CEILING
    floor = parameters.floor(resource, containers)
    return [parameters.rounded(resource, max(amount, floor)) for amount in (target, lower, upper)]


def _bounded(amount: int) -> int | None:
    return None if amount >= CEILING else amount
