"""The catalogue as Kubernetes objects, with the fields that Justright reads."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from collectors.demo import served
from collectors.demo.catalogue import ROOT_SYNC, SPACES
from collectors.demo.shapes import App, Box, Space, written
from sizing.settings.keys import CONFIG_SYNC_STRATEGY, SETTINGS
from sizing.values import Json, digest
from sizing.vpas.model import OWNED_FIELDS, Vpa

# What stands between a workload and its pods.
_CHILD = {
    "Deployment": "ReplicaSet",
    "Rollout": "ReplicaSet",
    "CronJob": "Job",
    "Prometheus": "StatefulSet",
    "Alertmanager": "StatefulSet",
}


def everything(now: datetime) -> Iterator[Json]:
    for space in SPACES:
        yield manifest("Namespace", "", space.name, _marks(space.settings, {}, {}))
        if space.limit_range:
            yield manifest("LimitRange", space.name, "defaults", spec={"limits": [space.limit_range]})
        for app in space.apps:
            yield from _workload(space, app, now)
            yield from _autoscalers(space, app)
    strategy = {"annotations": {CONFIG_SYNC_STRATEGY: "Recommend"}}
    override = {"resources": [{"containerName": "reconciler", "cpuRequest": "700m", "memoryRequest": "512Mi"}]}
    yield manifest(ROOT_SYNC["kind"], ROOT_SYNC["namespace"], ROOT_SYNC["name"], strategy, spec={"override": override})
    webhook = {"name": "vpa.k8s.io", "rules": [{"operations": ["CREATE"], "resources": ["pods"]}]}
    yield manifest("MutatingWebhookConfiguration", "", "vpa-webhook-config", webhooks=[webhook])


def manifest(kind: str, namespace: str, name: str, metadata: Json | None = None, **rest: object) -> Json:
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    return {**_reference(kind, name), "metadata": metadata, **rest}


def own_vpa(namespace: str, vpa: Vpa) -> Json:
    annotations = {OWNED_FIELDS: ",".join(vpa.owned_fields)} if vpa.owned_fields else {}
    metadata = {"labels": vpa.labels, "annotations": annotations}
    return manifest("VerticalPodAutoscaler", namespace, vpa.name, metadata, spec=vpa.spec)


def pod_name(app: App, index: int) -> str:
    if "StatefulSet" in (app.kind, _CHILD.get(app.kind)):
        return f"{_holder_name(app)}-{index}"
    return f"{_holder_name(app)}-{digest((app.name, index))[:5]}"


def _holder_name(app: App) -> str:
    """Of the object that owns the pods themselves."""
    if app.kind not in _CHILD:
        return app.name
    if _CHILD[app.kind] == "StatefulSet":
        return f"{app.kind.lower()}-{app.name}"
    return f"{app.name}-{digest(app.name, 5)}"


def _reference(kind: str, name: str) -> Json:
    return {"apiVersion": served.KINDS[kind].api_version, "kind": kind, "name": name}


def _owned_by(kind: str, name: str) -> Json:
    return {"ownerReferences": [_reference(kind, name) | {"controller": True}]}


def _marks(settings: dict[str, str], labels: dict[str, str], annotations: dict[str, str]) -> Json:
    marks = {"labels": dict(labels), "annotations": dict(annotations)}
    for field, value in settings.items():
        setting = SETTINGS[field]
        marks["annotations" if setting.written_to == "annotation" else "labels"][setting.key] = value
    return marks


def _workload(space: Space, app: App, now: datetime) -> Iterator[Json]:
    metadata = _marks(app.settings, app.labels, app.annotations)
    metadata |= _owned_by(app.operator, app.name) if app.operator else {}
    template = {"template": {"spec": _pod_spec(space, app, in_pod=False)}}
    size = {} if app.kind in ("CronJob", "Job", "DaemonSet") else {"replicas": app.replicas}
    child = _CHILD.get(app.kind)
    own = {"jobTemplate": {"spec": template}} if child == "Job" else {} if child == "StatefulSet" else template
    yield manifest(app.kind, space.name, app.name, metadata, spec=size | own)
    if child:
        yield manifest(child, space.name, _holder_name(app), _owned_by(app.kind, app.name), spec=size | template)
    for index in range(app.replicas):
        yield _pod(space, app, index, now)


def _pod(space: Space, app: App, index: int, now: datetime) -> Json:
    started = now - timedelta(days=min(app.days, 5), minutes=index)
    metadata = _owned_by(_CHILD.get(app.kind, app.kind), _holder_name(app)) | {"creationTimestamp": started}
    if app.settings.get("strategy") == "Auto" or any(box.observed for box in app.boxes):
        observed = ", ".join(box.name for box in app.boxes if box.role == "main" or box.observed)
        metadata["annotations"] = {"vpaObservedContainers": observed}
    ends = {box.name: now - timedelta(hours=box.killed[0]) for box in app.boxes if box.killed and index == 0}
    statuses = [
        {"name": name, "lastState": {"terminated": {"reason": "OOMKilled", "startedAt": started, "finishedAt": end}}}
        for name, end in ends.items()
    ]
    return manifest(
        "Pod",
        space.name,
        pod_name(app, index),
        metadata,
        spec=_pod_spec(space, app, in_pod=True) | {"nodeName": f"node-{index + 1}"},
        status={"phase": "Running", "startTime": started, "containerStatuses": statuses},
    )


def _pod_spec(space: Space, app: App, *, in_pod: bool) -> Json:
    defaults = (space.limit_range or {}) if in_pod else {}

    def container(box: Box) -> Json:
        requests, limits = map(written, box.running if in_pod and box.running else (box.requests, box.limits))
        return {
            "name": box.name,
            "image": box.image or f"{space.name}/{app.name}",
            "args": list(box.args),
            "resources": {
                "requests": defaults.get("defaultRequest", {}) | requests,
                "limits": defaults.get("default", {}) | limits,
            },
            "restartPolicy": "Always" if box.role == "native_sidecar" else None,
        }

    running = ("main", "injected") if in_pod else ("main",)
    return {
        "containers": [container(box) for box in app.boxes if box.role in running],
        "initContainers": [container(box) for box in app.boxes if box.role in ("init", "native_sidecar")],
    }


def _autoscalers(space: Space, app: App) -> Iterator[Json]:
    target = _reference(app.kind, app.name)
    for vpa in app.vpas:
        spec = {"targetRef": target, "updatePolicy": {"updateMode": "Off"}}
        yield manifest("VerticalPodAutoscaler", space.name, vpa.name, {"labels": dict(vpa.labels)}, spec=spec)
    if scaler := app.scaler:
        metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": scaler.percent}}
        yield manifest(
            "HorizontalPodAutoscaler",
            space.name,
            f"keda-hpa-{app.name}" if scaler.by_keda else app.name,
            _owned_by("ScaledObject", app.name) if scaler.by_keda else {},
            spec={"scaleTargetRef": target, "metrics": [{"type": "Resource", "resource": metric}]},
        )
