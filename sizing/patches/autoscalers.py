"""The change to an HPA's target that goes with a changed request. KEDA's HPAs are changed in their ScaledObject."""

from sizing.advice.hpa import Offer, owner_name
from sizing.patches.yaml_text import comment, fields, under
from sizing.values import RESOURCE_NAMES, Json
from sizing.workloads import Hpa, Ref


def target_of(hpa: Hpa) -> Ref:
    if hpa.scaled_object:
        return Ref("keda.sh", "ScaledObject", hpa.scaled_object)
    return Ref("autoscaling", "HorizontalPodAutoscaler", hpa.name)


def operations(hpa: Hpa, percent: int) -> list[Json]:
    """A JSON patch, since any other kind would replace the whole list. Its tests fail if the entry has moved."""
    if hpa.scaled_object:
        place = f"/spec/triggers/{hpa.index}"
        tests = {"type": hpa.resource, "metadata/containerName": hpa.container}
        change: Json = {"path": f"{place}/metadata/value", "value": str(percent)}
    else:
        place = f"/spec/metrics/{hpa.index}/{'containerResource' if hpa.container else 'resource'}"
        tests = {"name": hpa.resource, "container": hpa.container}
        change = {"path": f"{place}/target/averageUtilization", "value": percent}
    checks = [{"op": "test", "path": f"{place}/{key}", "value": value} for key, value in tests.items() if value]
    return [*checks, {"op": "replace", **change}]


def described(offer: Offer) -> str:
    hpa = offer.hpa
    which = RESOURCE_NAMES[hpa.resource] + (f" of {hpa.container}" if hpa.container else "")
    text = (
        f"The target for {which} in {owner_name(hpa)} goes from {hpa.percent}% to {offer.percent}%, "
        "so that it scales at the same usage as today."
    )
    return f"{text} {caution(offer)}".strip()


def caution(offer: Offer) -> str:
    if offer.percent <= 100:
        return ""
    return "Above 100%, pods use more than they request before the HPA scales up, which a full node may not allow."


def by_hand(offer: Offer) -> str:
    hpa = offer.hpa
    which = f"{hpa.resource} of {hpa.container}" if hpa.container else hpa.resource
    if hpa.scaled_object:
        return comment(f"in spec.triggers, for {which}") + under(["metadata"], fields({"value": str(offer.percent)}))
    target = f"type: Utilization\naverageUtilization: {offer.percent}\n"
    return comment(f"in spec.metrics, for {which}") + under(["target"], target)
