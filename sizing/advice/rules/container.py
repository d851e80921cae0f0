"""The rules that concern one container.

A rule gives a floor, a ceiling or a hold, with its reason, and knows nothing of the other rules. `recommended` resolves
them.
"""

from collections.abc import Callable

from sizing.advice.rules import declared, evidence, trouble
from sizing.advice.rules.request import Ceiling, Floor, Hold, Request

# If two rules give the same amount, the earlier one's reason is shown first.
RULES: tuple[Callable[[Request], Floor | Ceiling | Hold | None], ...] = (
    declared.held_by_setting,
    declared.placeholder,
    declared.zero_limit,
    declared.scaled_by_hpa,
    trouble.oom_killed,
    trouble.evicted,
    trouble.unhealthy,
    trouble.throttled,
    trouble.starved,
    trouble.regressed,
    trouble.watching,
    evidence.unread,
    evidence.unmeasured,
    evidence.low_confidence,
    evidence.unmeasured_neighbour,
    evidence.selector_overlap,
    evidence.pods_differ,
    declared.guaranteed,
    declared.derived_value,
    declared.declared_heap,
    evidence.observed_usage,
    evidence.file_cache,
    evidence.medium_confidence,
    declared.max_step,
    declared.limit_range_minimum,
    declared.limit_range_maximum,
)
