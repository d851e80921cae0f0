"""What is known of a recommender: where it was found, and the parameters that shape its answers."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from sizing.quantities import MI
from sizing.values import Resource, Value

RecommenderOrigin = Literal["deployment", "vpa", "flag", "built_in"]

# Only these flags are ever kept, since others can hold a password.
_FLAGS = {
    "target-cpu-percentile": "target_cpu_percentile",
    "target-memory-percentile": "target_memory_percentile",
    "recommendation-lower-bound-cpu-percentile": "lower_cpu_percentile",
    "recommendation-lower-bound-memory-percentile": "lower_memory_percentile",
    "recommendation-upper-bound-cpu-percentile": "upper_cpu_percentile",
    "recommendation-upper-bound-memory-percentile": "upper_memory_percentile",
    "recommendation-margin-fraction": "margin",
    "pod-recommendation-min-cpu-millicores": "pod_min_cpu_millicores",
    "pod-recommendation-min-memory-mb": "pod_min_memory_mb",
    "round-cpu-millicores": "round_cpu_millicores",
    "round-memory-bytes": "round_memory_bytes",
    "oom-bump-up-ratio": "oom_bump_up_ratio",
    "oom-min-bump-up-bytes": "oom_min_bump_up_bytes",
}


class Parameters(Value, frozen=True):
    """The upstream recommender's flags, with its defaults."""

    target_cpu_percentile: float = 0.9
    target_memory_percentile: float = 0.9
    lower_cpu_percentile: float = 0.5
    lower_memory_percentile: float = 0.5
    upper_cpu_percentile: float = 0.95
    upper_memory_percentile: float = 0.95
    margin: float = 0.15
    pod_min_cpu_millicores: float = 25.0
    pod_min_memory_mb: float = 250.0
    round_cpu_millicores: float = 1.0
    round_memory_bytes: float = 1.0
    oom_bump_up_ratio: float = 1.2
    oom_min_bump_up_bytes: float = 100.0 * MI

    def floor(self, resource: Resource, containers: int) -> int:
        """The pod's minimum, shared among its containers, in the recommender's own floating-point steps."""
        pod = self.pod_min_cpu_millicores * 0.001 * 1000.0 if resource == "cpu" else self.pod_min_memory_mb * MI
        return int(int(pod) * (1.0 / max(containers, 1)))

    def rounded(self, resource: Resource, value: int) -> int:
        step = max(int(self.round_cpu_millicores if resource == "cpu" else self.round_memory_bytes), 1)
        return -(-value // step) * step


class Recommender(Value, frozen=True):
    name: str
    source: RecommenderOrigin = "vpa"
    location: str | None = None  # namespace/name of its Deployment
    version: str | None = None
    running: bool | None = None  # None where that can't be told
    parameters: Parameters = Parameters()
    description: str = ""  # its trade-off, in one line

    def is_floor(self, resource: Resource, target: int | None, containers: int) -> bool:
        # A built-in recommender's minimum holds for each container, and is not shared.
        sharing = 1 if self.source == "built_in" else containers
        floor = self.parameters.rounded(resource, self.parameters.floor(resource, sharing))
        # --humanize-memory rounds to two decimals.
        return target is not None and math.isclose(target, floor, rel_tol=1e-4)


def flags_in(command: Sequence[str]) -> dict[str, str]:
    """Parses `--flag=value` and `--flag value` from a container's command and arguments, even inside a shell line."""
    text = " ".join(command)
    return {name: value.strip("'\"") for name, value in re.findall(r"(?<!\S)--?([\w-]+)(?:=|\s+(?!-))(\S*)", text)}


def parameters_from(flags: dict[str, str]) -> Parameters:
    numbers = {
        flag: text for flag, text in flags.items() if re.fullmatch(r"[0-9]{0,15}\.?[0-9]{1,15}(e\+?[0-9]{1,2})?", text)
    }
    return Parameters(**{field: float(numbers[flag]) for flag, field in _FLAGS.items() if flag in numbers})
