"""Reading ResourceQuotas and PodDisruptionBudgets."""

import math
from collections.abc import Iterator

from collectors.kube.reading.objects import Unstructured
from collectors.kube.reading.templates import label_selector, requirements
from sizing import quantities
from sizing.quotas import KEYS, Key, Quota
from sizing.selectors import Requirement, Selector
from sizing.values import Value
from sizing.vpas.model import mapping

_SPELLINGS: dict[str, Key] = {
    **{key: key for key in KEYS},
    "cpu": "requests.cpu",
    "memory": "requests.memory",
    "pods": "pods",
    "count/pods": "pods",
}


class Budget(Value, frozen=True):
    name: str
    selector: Selector
    allowed: bool | None  # None until the disruption controller has seen this spec
    min_available: str | None = None
    max_unavailable: str | None = None

    def allows_eviction(self, running: int, desired: int) -> bool:
        if self.allowed is not None:
            return self.allowed
        if self.max_unavailable is not None:
            return running > desired - scaled(self.max_unavailable, desired)
        return running > scaled(self.min_available, desired)


def scaled(amount: object, total: int) -> int:
    """Resolves a number or a percentage of `total` to a number of pods, rounded up."""
    text = str(amount)
    number = text.removesuffix("%")
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        return 0
    return int(number) if number == text else math.ceil(int(number) * total / 100)


def quotas_of(obj: Unstructured) -> Iterator[Quota]:
    spec, used = mapping(obj.spec), mapping(mapping(obj.status).get("used"))
    scopes = tuple(Requirement(scope, "Exists") for scope in spec.get("scopes") or ())
    scopes += requirements(mapping(spec.get("scopeSelector")).get("matchExpressions"), "scopeName")
    for spelling, hard in sorted(mapping(spec.get("hard")).items()):
        if key := _SPELLINGS.get(spelling):
            # A pod count is parsed like memory, since both are whole numbers.
            unit = KEYS[key][1] if key in KEYS else "memory"
            amounts = (quantities.amount(unit, amount) or 0 for amount in (hard, used.get(spelling)))
            yield Quota(obj.metadata.name, key, next(amounts), next(amounts), scopes)


def budget_of(obj: Unstructured) -> Budget | None:
    """Returns None for a budget without a selector, which selects no pod. An empty selector selects all pods."""
    spec, status = mapping(obj.spec), mapping(obj.status)
    if spec.get("selector") is None:
        return None
    is_current = status.get("observedGeneration", 0) >= max(obj.metadata.generation, 1)
    min_available, max_unavailable = (
        None if (n := spec.get(key)) is None else str(n) for key in ("minAvailable", "maxUnavailable")
    )
    allowed = status.get("disruptionsAllowed", 0) > 0 if is_current else None
    return Budget(obj.metadata.name, label_selector(spec["selector"]), allowed, min_available, max_unavailable)
