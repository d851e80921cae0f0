"""How much memory an OOM kill adds."""

from sizing.advice.case import Case
from sizing.values import Value
from sizing.vpas.model import policy_for


class Bump(Value, frozen=True):
    ratio: float
    minimum: int

    def after(self, used: int) -> int:
        return max(used + self.minimum, int(used * self.ratio))


def bump_of(policy: object, container: str, default: Bump) -> Bump:
    """The container's own values win, then those for `*`, then the default."""
    choices = (policy_for(policy, container), policy_for(policy, "*"))
    return Bump(
        next((choice.oom_ratio for choice in choices if choice.oom_ratio is not None), default.ratio),
        next((choice.oom_min for choice in choices if choice.oom_min is not None), default.minimum),
    )


def default_bump(case: Case) -> Bump:
    parameters = case.recommender.parameters
    return Bump(parameters.oom_bump_up_ratio, int(parameters.oom_min_bump_up_bytes))


def asked_bump(case: Case, container: str) -> Bump:
    """What the settings ask for, whether or not this cluster's VPA can carry it."""
    vpa = case.vpa
    policy = case.settings.resource_policy or (vpa.spec.get("resourcePolicy") if vpa else None)
    return bump_of(policy, container, default_bump(case))


def recorded_bump(case: Case, container: str) -> Bump:
    """What the recommender will apply. The VPA's own sees only the one entry that reached the VPA."""
    vpa, default = case.vpa, default_bump(case)
    if vpa is None or case.recommender.source == "built_in":
        return asked_bump(case, container)
    policy = vpa.policy(container)
    return Bump(policy.oom_ratio or default.ratio, default.minimum if policy.oom_min is None else policy.oom_min)
