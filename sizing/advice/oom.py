"""How much memory an OOM kill adds."""

from sizing.advice.snapshot import WorkloadSnapshot
from sizing.recommenders import Recommender
from sizing.values import Value
from sizing.vpas.model import policy_for


class Bump(Value, frozen=True):
    ratio: float
    minimum: int

    def after(self, used: int) -> int:
        return max(used + self.minimum, int(used * self.ratio))


def bump_of(policy: object, container: str, default: Bump, *, inherits: bool = True) -> Bump:
    """Uses the container's own policy entry first, then with `inherits` the entry for `*`, then the default."""
    choices = [policy_for(policy, name) for name in ((container, "*") if inherits else (container,))]
    return Bump(
        next((choice.oom_ratio for choice in choices if choice.oom_ratio is not None), default.ratio),
        next((choice.oom_min for choice in choices if choice.oom_min is not None), default.minimum),
    )


def bump_by(recommender: Recommender, policy: object, container: str) -> Bump:
    """A built-in recommender falls back to the entry for `*`. The upstream one reads only one entry per container."""
    default = Bump(recommender.parameters.oom_bump_up_ratio, int(recommender.parameters.oom_min_bump_up_bytes))
    return bump_of(policy, container, default, inherits=recommender.source == "built_in")


def asked_bump(snapshot: WorkloadSnapshot, container: str) -> Bump:
    """The bump that the settings ask for, whether or not this cluster's VPA CRD has the fields for it."""
    vpa = snapshot.vpa
    policy = snapshot.settings.resource_policy or (vpa.spec.get("resourcePolicy") if vpa else None)
    prometheus = snapshot.prometheus
    recommender = prometheus.recommender if prometheus and (prometheus.replaces_vpa or not vpa) else None
    return bump_by(recommender or snapshot.recommender, policy, container)


def recorded_bump(snapshot: WorkloadSnapshot, container: str) -> Bump:
    """The bump that the recommender will apply. The upstream recommender sees only what is in the VPA's spec."""
    if snapshot.vpa is None or snapshot.recommender.source == "built_in":
        return asked_bump(snapshot, container)
    return bump_by(snapshot.recommender, snapshot.vpa.spec.get("resourcePolicy"), container)
