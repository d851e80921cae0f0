"""The sample cluster's recommenders: they answer each VPA from made-up usage, by their own flags."""

import math
from random import Random
from statistics import NormalDist

from collectors.demo.catalogue import APPS
from collectors.demo.shapes import App, Box, amounts
from sizing import quantities
from sizing.recommenders import Parameters, flags_in, parameters_from
from sizing.values import Json, Resource, Resources
from sizing.vpas.model import ContainerPolicy, Vpa

_FLAGS = [flags_in(box.args) for app in APPS.values() for box in app.boxes if box.args]
RECOMMENDERS = {flags["recommender-name"]: parameters_from(flags) for flags in _FLAGS}


def status(namespace: str, vpa: Vpa) -> Json | None:
    """None if nobody answers, which leaves the status as it is."""
    app, parameters = APPS[namespace, vpa.target.name], RECOMMENDERS.get(vpa.recommender)
    if parameters is None:
        return None
    if app.kind == "Alertmanager":
        return _condition("ConfigUnsupported", "Cannot read targetRef. Reason: its /scale has an empty selector")
    if not app.days:
        return None if app.replicas else _condition("NoPodsMatched", "No pods match this VPA object")
    boxes = [box for box in app.boxes if box.role in ("main", "injected", "stale") and not vpa.policy(box.name).off]
    answers = [_answer(app, box, parameters, len(boxes), vpa.policy(box.name)) for box in boxes]
    return _condition("RecommendationProvided") | {"recommendation": {"containerRecommendations": answers}}


def _condition(name: str, message: str = "") -> Json:
    return {"conditions": [{"type": name, "status": "True", "message": message}]}


def _answer(app: App, box: Box, parameters: Parameters, count: int, policy: ContainerPolicy) -> Json:
    def estimate(part: str, factor: float = 1, capped: bool = True) -> Json:
        def one(r: Resource) -> int | None:
            need = amounts(box.needs)[r] or (amounts(box.requests)[r] or 0) * Random(app.name + r).uniform(0.85, 1)
            z = NormalDist().inv_cdf(getattr(parameters, f"{part}_{r}_percentile")) - NormalDist().inv_cdf(0.9)
            value = need / 1.15 * math.exp(z * (0.45 if r == "cpu" else 0.12)) * (1 + parameters.margin) * factor
            value = max(value, parameters.floor(r, count))
            value = min(max(value, policy.min[r] or 0), policy.max[r] or math.inf) if capped else value
            return int(value) if r in policy.controlled else None

        return quantities.texts(Resources.each(one))

    return {
        "containerName": box.name,
        "target": estimate("target"),
        "lowerBound": estimate("lower"),
        "upperBound": estimate("upper", 1 + 1 / app.days),
        "uncappedTarget": estimate("target", capped=False),
    }
