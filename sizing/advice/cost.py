"""What requests cost."""

from sizing.quantities import GI
from sizing.values import RESOURCES, Resources, Value

HOURS_A_MONTH = 730


class Prices(Value, frozen=True):
    """Hourly prices for one core and for one GiB. The defaults are OpenCost's."""

    cpu: float = 0.031611
    memory: float = 0.004237
    currency: str = "USD"

    def monthly(self, millicores: float, memory_bytes: float) -> float:
        return (millicores / 1000 * self.cpu + memory_bytes / GI * self.memory) * HOURS_A_MONTH

    def saving(self, requests: Resources, instead: Resources, replicas: int) -> float:
        """The monthly saving from requesting `instead`. A resource missing there is unchanged; an unset
        request is 0.
        """
        gaps = [0 if (new := instead[resource]) is None else (requests[resource] or 0) - new for resource in RESOURCES]
        return round(self.monthly(*gaps) * replicas, 2) + 0.0
