"""What requests cost."""

from collections.abc import Callable, Iterable
from typing import Literal

from sizing.advice.billing import Billing, billed
from sizing.quantities import GI
from sizing.values import NOTHING, RESOURCES, Resource, Resources, Value, listed

HOURS_A_MONTH = 730
PriceSource = Literal["price_list", "opencost", "flags"]
_SOURCE_NAMES: dict[PriceSource, str] = {
    "price_list": "the price list",
    "opencost": "OpenCost",
    "flags": "the default prices",
}


def cents(amount: float) -> float:
    """Rounds an amount of money, and never to minus zero."""
    return round(amount, 2) + 0.0


class Money(Value, frozen=True):
    """What some CPU and some memory cost a month."""

    cpu: float = 0
    memory: float = 0

    @classmethod
    def each(cls, amount: Callable[[Resource], float]) -> "Money":
        return cls(amount("cpu"), amount("memory"))

    def amount(self, resource: Resource) -> float:
        return self.cpu if resource == "cpu" else self.memory

    @property
    def total(self) -> float:
        return self.cpu + self.memory

    def __sub__(self, other: "Money") -> "Money":
        return Money(self.cpu - other.cpu, self.memory - other.memory)

    def __mul__(self, factor: float) -> "Money":
        return Money(self.cpu * factor, self.memory * factor)


class Priced(Resources, frozen=True):
    """Requests, with what they cost a month on their pods' nodes."""

    monthly: float | None = None  # None in what was stored before pods were priced by node

    def monthly_or(self, default: "Prices") -> float:
        return default.by_resource(self).total if self.monthly is None else self.monthly


class Prices(Value, frozen=True):
    """Hourly prices for one core and for one GiB. The defaults are OpenCost's."""

    cpu: float = 0.031611
    memory: float = 0.004237
    currency: str = "USD"
    sources: tuple[PriceSource, ...] = ("flags",)  # several, for the mean over several nodes
    billing: Billing | None = None  # None where the node is billed, and not the pod
    minimum: Resources = NOTHING  # of these pods' requests, if it is above their platform's usual one

    def monthly(self, millicores: float, memory_bytes: float) -> float:
        return (millicores / 1000 * self.cpu + memory_bytes / GI * self.memory) * HOURS_A_MONTH

    def by_resource(self, amounts: Resources) -> Money:
        return Money(self.monthly(amounts.amount("cpu"), 0), self.monthly(0, amounts.amount("memory")))

    def billed(self, pod_requests: Resources) -> Resources:
        if self.minimum:
            return billed(self.billing, Resources.each(lambda r: max(pod_requests.amount(r), self.minimum.amount(r))))
        return billed(self.billing, pod_requests)

    def of_pod(self, requests: Resources) -> float:
        """What a pod with this effective request costs a month."""
        size = self.billed(requests)
        return self.monthly(size.cpu or 0, size.memory or 0)

    def of_change(self, before: Resources, after: Resources, pods: int) -> Priced:
        """What it frees and saves if this many pods go from one effective request to the other."""
        freed = (before - after) * pods
        return Priced(freed.cpu, freed.memory, (self.of_pod(before) - self.of_pod(after)) * pods)

    def saving(self, requests: Resources, instead: Resources, replicas: int) -> float:
        """The monthly saving of pods that request `instead`. A resource that is missing there is unchanged."""
        after = Resources(*(requests[r] if instead[r] is None else instead[r] for r in RESOURCES))
        return cents((self.of_pod(requests) - self.of_pod(after)) * replicas)

    def exchange_rate(self, new: "Prices") -> float:
        """Justright knows no exchange rates, so it compares what a core with 4 GiB costs in the two currencies."""
        before = self.monthly(1000, 4 * GI)
        after = new.monthly(1000, 4 * GI)
        return after / before if before and after and self.currency != new.currency else 1


def sum_priced(amounts: Iterable[Priced]) -> Priced:
    cpu = memory = 0
    monthly = 0.0
    for amount in amounts:
        cpu += amount.cpu or 0
        memory += amount.memory or 0
        monthly += amount.monthly or 0
    return Priced(cpu, memory, monthly)


def in_order(sources: Iterable[PriceSource]) -> tuple[PriceSource, ...]:
    present = set(sources)
    return tuple(source for source in _SOURCE_NAMES if source in present)


def named(sources: Iterable[PriceSource]) -> str:
    """Returns a phrase like: the price list and OpenCost."""
    return listed([_SOURCE_NAMES[source] for source in in_order(sources)])


def pricing_remark(prices: Iterable[Prices]) -> str:
    """Says how these workloads were priced. It is empty if the default prices tell it all."""
    distinct = set(prices)
    sources = {source for price in distinct for source in price.sources}
    sentences = []
    if sources - {"flags"}:
        sentences.append(f"Pods are priced by their nodes, from {named(sources)}.")
    if any(price.billing for price in distinct):
        sentences.append("On Fargate and Autopilot, a saving counts only if the pod is then billed at a smaller size.")
    return " ".join(sentences)
