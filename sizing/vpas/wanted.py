"""The VPA that a workload's settings ask for.

Justright owns the target and the mode, and any other field only while a setting names it. The VPA records those
fields in an annotation, so that removing a setting removes its field, and nothing that a person added.
"""

from collections.abc import Container as Names

from msgspec.structs import replace

from sizing import quantities
from sizing.settings.effective import Effective
from sizing.values import Finding, Json, Value, digest
from sizing.vpas import support as features
from sizing.vpas.model import COMPARISON, GOLDILOCKS_LABELS, INSTANCE, MANAGED_BY, Vpa
from sizing.vpas.support import Support
from sizing.workloads import Ref, Workload

# A checkpoint is named <VPA>-<container>, which must fit into 253 characters.
MAX_NAME_LENGTH = 189
_SPEC_FIELDS = {"recommender": "recommenders", "min_replicas": "minReplicas", "resource_policy": "resourcePolicy"}
_QUANTITY_KEYS = {"minAllowed", "maxAllowed", "oomBumpUpRatio", "oomMinBumpUp", "quantity"}


class WantedVpa(Value, frozen=True):
    vpa: Vpa
    findings: tuple[Finding, ...] = ()


def free_name(base: str, identity: object, taken: Names[str]) -> str:
    name, attempt = base, 0
    while len(name) > MAX_NAME_LENGTH or name in taken:
        name = f"{base[: MAX_NAME_LENGTH - 9].rstrip('.-')}-{digest((identity, attempt), 4)}"
        attempt += 1
    return name


def blank(name: str, ref: Ref) -> Vpa:
    return Vpa(name, ref, {"updatePolicy": {"updateMode": "Off"}})


def main_vpa(current: Vpa, workload: Workload, settings: Effective, support: Support, instance: str) -> WantedVpa:
    unsupported = [field for field in features.fields_in(settings.resource_policy) if not support.allows(field)]
    unreadable = {_SPEC_FIELDS[field] for field in settings.bad if field in _SPEC_FIELDS}
    vpa = _with_fields(current, _named_fields(settings, set(unsupported)), unreadable)

    mode: str = settings.update_mode or "Off"
    if not support.allows(mode):
        unsupported.append(mode)
        mode = "Off"
    # Pods must not start being resized while the setting for their caps or their recommender is invalid.
    if "enabled" in settings.bad or (unreadable and current.mode == "Off"):
        mode = "Off"
    spec = vpa.spec | {"targetRef": _target(workload), "updatePolicy": vpa.update_policy | {"updateMode": mode}}
    labels = current.labels | GOLDILOCKS_LABELS | {MANAGED_BY: "justright", INSTANCE: instance}
    return WantedVpa(replace(vpa, spec=spec, labels=labels), tuple(map(support.finding, unsupported)))


def _named_fields(settings: Effective, unsupported: set[str]) -> Json:
    """Returns the value of each field that a setting can name, or None if no setting does."""
    policy = settings.resource_policy
    return {
        "recommenders": None if settings.origin("recommender") == "default" else [{"name": settings.recommender}],
        "minReplicas": settings.min_replicas,
        "resourcePolicy": None if policy is None else features.without(policy, unsupported),
    }


def _with_fields(current: Vpa, named: Json, unreadable: set[str]) -> Vpa:
    """Sets the named fields, and removes the owned ones that are named no more. An unreadable one stays as it is."""
    update_policy = dict(current.update_policy)
    spec = current.spec | {"updatePolicy": update_policy}
    owned = []
    for field, value in named.items():
        holder = update_policy if field == "minReplicas" else spec
        if field in unreadable:
            if field in current.owned_fields:
                owned.append(field)
        elif value is not None:
            owned.append(field)
            if _by_value(holder.get(field)) != _by_value(value):
                holder[field] = value
        elif field in current.owned_fields:
            holder.pop(field, None)
    return replace(current, spec=spec, owned_fields=tuple(owned))


def at_rest(vpa: Vpa) -> Vpa:
    """Returns the VPA in mode Off and without a startup boost, so that it can't affect any pod."""
    spec = {key: value for key, value in vpa.spec.items() if key != "startupBoost"}
    if "startupBoost" in features.fields_in(spec.get("resourcePolicy")):
        spec["resourcePolicy"] = features.without(spec["resourcePolicy"], {"startupBoost"})
    return replace(vpa, spec=spec | {"updatePolicy": vpa.update_policy | {"updateMode": "Off"}})


def comparison_vpa(current: Vpa, workload: Workload, main: Vpa, recommender: str, instance: str) -> Vpa:
    """Builds a VPA that asks another recommender under the main VPA's policy.

    It has no startup boost, since that would make it active, and it could then win over the main VPA.
    """
    spec = {key: value for key, value in current.spec.items() if key not in ("startupBoost", "resourcePolicy")}
    if policy := main.spec.get("resourcePolicy"):
        policy = features.without(policy, set(features.fields_in(policy)) & {"startupBoost"})
        present = current.spec.get("resourcePolicy")
        spec["resourcePolicy"] = present if _by_value(present) == _by_value(policy) else policy
    spec |= {
        "targetRef": _target(workload),
        "updatePolicy": current.update_policy | {"updateMode": "Off"},
        "recommenders": [{"name": recommender}],
    }
    return replace(current, spec=spec, labels={MANAGED_BY: "justright", INSTANCE: instance, COMPARISON: recommender})


def _target(workload: Workload) -> Json:
    return {"apiVersion": workload.api_version, "kind": workload.ref.kind, "name": workload.ref.name}


def _by_value(value: object, is_quantity: bool = False) -> object:
    """Normalises a value for comparison. A Go client writes "1.5" back as "1500m", and drops empty maps."""
    if isinstance(value, dict):
        inner = {key: _by_value(item, is_quantity or key in _QUANTITY_KEYS) for key, item in value.items()}
        return {key: item for key, item in inner.items() if item != {}}
    if isinstance(value, list):
        return [_by_value(item) for item in value]
    return quantities.parse(value) if is_quantity else value
