"""The sample cluster's recommenders. Each answers a VPA from the same usage, by its own flags.

The built-in ones are not simulated: they run as in any cluster, on these checkpoints and pod metrics.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from random import Random

import msgspec

from collectors.demo import manifests, usage
from collectors.demo.catalogue import APPS
from collectors.demo.shapes import App, Box
from collectors.kube import kinds
from sizing import quantities
from sizing.builtin.profiles import PROFILES
from sizing.recommenders import flags_in, parameters_from
from sizing.usage.estimator import estimate
from sizing.values import Json, Resources
from sizing.vpas.model import Recommendation, Vpa

_FLAGS = [flags_in(box.args) for app in APPS.values() for box in app.boxes if box.args]
RECOMMENDERS = {flags["recommender-name"]: parameters_from(flags) for flags in _FLAGS}


def status(namespace: str, vpa: Vpa, now: datetime) -> Json | None:
    """Returns the VPA's status, or None if no recommender answers, which leaves the status as it is."""
    app, parameters = APPS[namespace, vpa.target.name], RECOMMENDERS.get(vpa.recommender)
    if parameters is None:
        return None
    if app.unsupported:
        return _condition("ConfigUnsupported", app.unsupported)
    if not app.days:
        return None if app.replicas else _condition("NoPodsMatched", "No pods match this VPA object")
    boxes = [box for box in _measured(app) if not vpa.policy(box.name).off]
    answers = [
        _answer(box, estimate(usage.checkpoint(app, box, now), parameters, len(boxes), vpa.policy(box.name)))
        for box in boxes
    ]
    return _condition("RecommendationProvided") | {"recommendation": {"containerRecommendations": answers}}


def checkpoints(namespace: str, vpa: Vpa, now: datetime) -> Iterator[Json]:
    app = APPS[namespace, vpa.target.name]
    for box in _measured(app) if vpa.recommendations or (vpa.recommender in PROFILES and app.days) else ():
        if box.saved == "":
            continue
        saved = replace(box, needs=box.saved or box.needs)
        yield manifests.manifest(
            kinds.CHECKPOINTS.kind,
            namespace,
            f"{vpa.name}-{box.name}",
            spec={"vpaObjectName": vpa.name, "containerName": box.name},
            status=msgspec.to_builtins(usage.checkpoint(app, saved, now)) | {"lastUpdateTime": now},
        )


def pod_metrics(namespace: str, now: datetime) -> Iterator[Json]:
    """Yields the PodMetrics of one namespace, or of all if the name is empty."""
    for (space, _), app in APPS.items():
        for index in range(app.replicas if app.days and namespace in ("", space) else 0):
            name = manifests.pod_name(app, index)
            rng = Random(f"{name}/{now}")
            containers = [_sample(app, box, now, rng.uniform(0.05, 0.95)) for box in app.boxes if box.role != "init"]
            yield {"metadata": {"namespace": space, "name": name}, "timestamp": now, "containers": containers}


def _sample(app: App, box: Box, now: datetime, fraction: float) -> Json:
    checkpoint = usage.checkpoint(app, box, now)
    # Memory's histogram is of daily peaks, which most samples stay under.
    memory = int(checkpoint.memory_histogram.percentile("memory", 0.5) * (0.8 + fraction / 5))
    used = Resources(checkpoint.cpu_histogram.percentile("cpu", fraction), memory)
    return {"name": box.name, "usage": quantities.texts(used)}


def _measured(app: App) -> list[Box]:
    return [box for box in app.boxes if box.role not in ("init", "native_sidecar")]


def _condition(name: str, message: str = "") -> Json:
    return {"conditions": [{"type": name, "status": "True", "message": message}]}


def _answer(box: Box, recommendation: Recommendation) -> Json:
    parts = {"target": recommendation.target, "lowerBound": recommendation.lower, "upperBound": recommendation.upper}
    parts["uncappedTarget"] = recommendation.uncapped
    return {"containerName": box.name, **{name: quantities.texts(amounts) for name, amounts in parts.items()}}
