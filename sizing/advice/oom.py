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
    """The values of the container's entry win. With `inherits`, those for `*` come before the default."""
    choices = [policy_for(policy, name) for name in ((container, "*") if inherits else (container,))]
    return Bump(
        next((choice.oom_ratio for choice in choices if choice.oom_ratio is not None), default.ratio),
        next((choice.oom_min for choice in choices if choice.oom_min is not None), default.minimum),
    )


def bump_by(recommender: Recommender, policy: object, container: str) -> Bump:
    """A built-in recommender falls back to the entry for `*`. The VPA's own reads only one entry for a container."""
    default = Bump(recommender.parameters.oom_bump_up_ratio, int(recommender.parameters.oom_min_bump_up_bytes))
    return bump_of(policy, container, default, inherits=recommender.source == "built_in")


def asked_bump(snapshot: WorkloadSnapshot, container: str) -> Bump:
    """What the settings ask of the recommender in use, whether or not this cluster's VPA can carry it."""
    vpa = snapshot.vpa
    policy = snapshot.settings.resource_policy or (vpa.spec.get("resourcePolicy") if vpa else None)
    return bump_by(snapshot.recommender, policy, container)


def recorded_bump(snapshot: WorkloadSnapshot, container: str) -> Bump:
    """What the recommender will apply. The VPA's own sees only what has reached the VPA."""
    if snapshot.vpa is None or snapshot.recommender.source == "built_in":
        return asked_bump(snapshot, container)
    return bump_by(snapshot.recommender, snapshot.vpa.spec.get("resourcePolicy"), container)
