"""The built-in recommenders: one rule, with two sets of margins."""

from sizing.advice.oom import Bump
from sizing.quantities import MI
from sizing.recommenders import Parameters, Recommender
from sizing.values import Resource, Value

CPU_PERCENTILE = 0.9
FLOOR: dict[Resource, int] = {"cpu": 10, "memory": 32 * MI}


class Profile(Value, frozen=True):
    name: str
    cpu_margin: float
    memory_margin: float
    description: str = ""

    def recommender(self, bump: Bump) -> Recommender:
        parameters = Parameters(
            target_cpu_percentile=CPU_PERCENTILE,
            target_memory_percentile=1.0,
            margin=self.memory_margin,
            pod_min_cpu_millicores=FLOOR["cpu"],
            pod_min_memory_mb=FLOOR["memory"] / MI,
            round_memory_bytes=MI,
            oom_bump_up_ratio=bump.ratio,
            oom_min_bump_up_bytes=bump.minimum,
        )
        return Recommender(self.name, "built_in", running=True, parameters=parameters, description=self.description)


BALANCED = Profile(
    "justright-balanced",
    cpu_margin=0.03,
    memory_margin=0.10,
    description="Requests less: 10% to 32% over the week's memory peak, so a spike far beyond any seen can overrun it.",
)
SAFE = Profile(
    "justright-safe",
    cpu_margin=0.085,
    memory_margin=0.13,
    description="Pays for fewer overruns: 13% to 36% over the week's memory peak, and 5% more CPU than balanced.",
)
PROFILES = {profile.name: profile for profile in (BALANCED, SAFE)}
