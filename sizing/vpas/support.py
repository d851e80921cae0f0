"""The VPA fields and modes that not every cluster has, and how to do without them."""

import re
from typing import NamedTuple

from sizing.settings.effective import Effective
from sizing.values import Finding, Json, Value, listed
from sizing.vpas.model import Vpa, policy_entries


class Feature(NamedTuple):
    release: str
    gate: str


FIELDS = {
    "oomBumpUpRatio": Feature("1.6.0", "PerVPAConfig"),
    "oomMinBumpUp": Feature("1.6.0", "PerVPAConfig"),
    "memoryAggregationIntervalSeconds": Feature("1.7.0", "PerVPAConfig"),
    "memoryAggregationIntervalCount": Feature("1.7.0", "PerVPAConfig"),
    "startupBoost": Feature("1.7.0", "CPUStartupBoost"),
}
MODES = {"InPlaceOrRecreate": Feature("1.4.0", "InPlaceOrRecreate"), "InPlace": Feature("1.7.0", "InPlace")}
FEATURES = FIELDS | MODES


class Support(Value, frozen=True):
    lacking: tuple[str, ...] = ()  # the features that the installed CRD does not have
    closed_gates: tuple[str, ...] = ()
    is_installed: bool = True  # whether the cluster has the CRD at all

    def allows(self, feature: str) -> bool:
        return feature not in FEATURES or (
            feature not in self.lacking and FEATURES[feature].gate not in self.closed_gates
        )

    def finding(self, feature: str) -> Finding:
        release, gate = FEATURES[feature]
        effect = f"The VPA stays Off instead of {feature}" if feature in MODES else f"{feature} is left out of the VPA"
        if feature in self.lacking:
            cause = f"the installed CRD lacks it. Upgrade to VPA {release} or later, with the feature gate {gate}"
        else:
            cause = f"the cluster refused it. Start the VPA's components with --feature-gates={gate}=true"
        return Finding("field_unsupported", f"{effect}, because {cause}.")


def not_installed(settings: Effective) -> tuple[Finding, ...]:
    """The findings of a workload whose settings ask for what only a VPA can do, in a cluster without the CRD."""
    wishes = []
    if settings.update_mode not in (None, "Off"):
        wishes.append(f"The mode {settings.update_mode}")
    if settings.compare_with:
        wishes.append(f"The comparison with {listed(settings.compare_with)}")
    cause = "has no effect, because the VPA is not installed. Install it, or clear the setting."
    return tuple(Finding("field_unsupported", f"{wish} {cause}") for wish in wishes if settings.wish == "yes")


def without(policy: Json, fields: set[str]) -> Json:
    if not fields:
        return policy
    entries = [{key: value for key, value in entry.items() if key not in fields} for entry in policy_entries(policy)]
    return policy | {"containerPolicies": entries}


def fields_in(policy: object) -> list[str]:
    used = {field for entry in policy_entries(policy) for field in entry}
    return [field for field in FIELDS if field in used]


def gates_to_blame(vpa: Vpa, refusal: str) -> tuple[str, ...]:
    """Returns the feature gates that the refusal mentions or, if it mentions none, all that the VPA needs."""
    used = [*fields_in(vpa.spec.get("resourcePolicy")), *([vpa.mode] if vpa.mode in MODES else [])]
    refusal_words = set(re.findall(r"[a-z]+", refusal.lower()))
    named = [feature for feature in used if {feature.lower(), FEATURES[feature].gate.lower()} & refusal_words]
    return tuple(dict.fromkeys(FEATURES[feature].gate for feature in named or used))
