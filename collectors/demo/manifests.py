"""The catalogue as Kubernetes objects, with the fields that Justright reads."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from collectors.demo import served
from collectors.demo.catalogue import POOLS, PRIORITIES, ROOT_SYNC, SPACES
from collectors.demo.shapes import App, Box, Space, amounts, written
from sizing import quantities
from sizing.settings.keys import CONFIG_SYNC_STRATEGY, SETTINGS
from sizing.values import Json, Resource, Resources, digest
from sizing.vpas.model import OWNED_FIELDS, Vpa

# The kind of the intermediate owner between a workload and its pods.
_CHILD = {
    "Deployment": "ReplicaSet",
    "Rollout": "ReplicaSet",
    "CronJob": "Job",
    "Prometheus": "StatefulSet",
    "Alertmanager": "StatefulSet",
}


def everything(now: datetime) -> Iterator[Json]:
    yield from _nodes()
    for name, value in PRIORITIES.items():
        yield manifest("PriorityClass", "", name, value=value)
    for space in SPACES:
        yield manifest(
            "Namespace",
            "",
            space.name,
            _settings_metadata(space.settings, {"team": space.team} if space.team else {}, {}),
        )
        if space.quota:
            yield _quota(space, space.quota)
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
    """Returns the name of the object that directly owns the pods."""
    if app.kind not in _CHILD:
        return app.name
    if _CHILD[app.kind] == "StatefulSet":
        return f"{app.kind.lower()}-{app.name}"
    return f"{app.name}-{digest(app.name, 5)}"


def _reference(kind: str, name: str) -> Json:
    return {"apiVersion": served.KINDS[kind].api_version, "kind": kind, "name": name}


def _owned_by(kind: str, name: str) -> Json:
    return {"ownerReferences": [_reference(kind, name) | {"controller": True}]}


def _settings_metadata(settings: dict[str, str], labels: dict[str, str], annotations: dict[str, str]) -> Json:
    metadata = {"labels": dict(labels), "annotations": dict(annotations)}
    for field, value in settings.items():
        setting = SETTINGS[field]
        metadata["annotations" if setting.written_to == "annotation" else "labels"][setting.key] = value
    return metadata


def _nodes() -> Iterator[Json]:
    for pool in POOLS:
        for number in range(1, pool.nodes + 1):
            labels, status = {"labels": {"pool": pool.name}}, {"allocatable": written(pool.allocatable)}
            yield manifest("Node", "", f"{pool.name}-{number}", labels, status=status)


def _quota(space: Space, hard: str) -> Json:
    def used(resource: Resource) -> int:
        specs = (_pod_spec(space, app, in_pod=True) for app in space.apps for _ in range(app.replicas))
        requests = (container["resources"]["requests"] for spec in specs for container in spec["containers"])
        return sum(quantities.resources(request)[resource] or 0 for request in requests)

    def keyed(values: Resources) -> Json:
        return {f"requests.{resource}": text for resource, text in quantities.texts(values).items()}

    status = {"used": keyed(Resources.each(used))}
    return manifest("ResourceQuota", space.name, "compute", spec={"hard": keyed(amounts(hard))}, status=status)


def _deployer_metadata(space: Space, app: App) -> tuple[dict[str, str], dict[str, str]]:
    """The labels and annotations that the namespace's deployment tool leaves on a workload."""
    match None if app.operator else space.deployed_by:
        case "argocd":
            return {}, {"argocd.argoproj.io/tracking-id": f"{space.name}:apps/{app.kind}:{space.name}/{app.name}"}
        case "flux":
            return {"kustomize.toolkit.fluxcd.io/name": space.name}, {}
        case "helm":
            return {"app.kubernetes.io/managed-by": "Helm"}, {"meta.helm.sh/release-name": app.name}
    return {}, {}


def _pod_labels(app: App) -> dict[str, str]:
    return app.selector or {"app": app.name}


def _workload(space: Space, app: App, now: datetime) -> Iterator[Json]:
    labels, annotations = _deployer_metadata(space, app)
    metadata = _settings_metadata(app.settings, labels | app.labels, annotations | app.annotations)
    metadata |= _owned_by(app.operator, app.name) if app.operator else {}
    selector = {"matchLabels": _pod_labels(app)}
    template: Json = {
        "template": {"metadata": {"labels": _pod_labels(app)}, "spec": _pod_spec(space, app, in_pod=False)}
    }
    if app.kind != "CronJob":
        template["selector"] = _pod_labels(app) if app.kind == "ReplicationController" else selector
    if app.kind == "Deployment":
        template["strategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}
    size = {} if app.kind in ("CronJob", "Job", "DaemonSet") else {"replicas": app.replicas}
    child = _CHILD.get(app.kind)
    own_spec = {"jobTemplate": {"spec": template}} if child == "Job" else {} if child == "StatefulSet" else template
    yield manifest(app.kind, space.name, app.name, metadata, spec=size | own_spec)
    if child:
        yield manifest(child, space.name, _holder_name(app), _owned_by(app.kind, app.name), spec=size | template)
    for index in range(app.replicas):
        yield _pod(space, app, index, now)
    if app.evicted:
        yield _evicted(_pod(space, app, app.replicas, now), now - timedelta(hours=app.evicted))
    if app.max_unavailable is not None:
        budget = {"selector": selector, "maxUnavailable": app.max_unavailable}
        yield manifest("PodDisruptionBudget", space.name, app.name, spec=budget)


def _evicted(pod: Json, at: datetime) -> Json:
    status = {
        "phase": "Failed",
        "reason": "Evicted",
        "message": "The node was low on resource: memory.",
        "conditions": [{"type": "DisruptionTarget", "status": "True", "lastTransitionTime": at}],
    }
    return pod | {"status": status}


def _pod(space: Space, app: App, index: int, now: datetime) -> Json:
    started = now - timedelta(days=min(app.days, 5), minutes=index)
    metadata = _owned_by(_CHILD.get(app.kind, app.kind), _holder_name(app)) | {"creationTimestamp": started}
    metadata["labels"] = _pod_labels(app)
    if app.settings.get("strategy") == "Auto" or any(box.observed for box in app.boxes):
        observed = ", ".join(box.name for box in app.boxes if box.role == "main" or box.observed)
        metadata["annotations"] = {"vpaObservedContainers": observed}
    ends = {box.name: now - timedelta(hours=box.killed[0]) for box in app.boxes if box.killed and index == 0}
    statuses: list[Json] = [
        {"name": name, "lastState": {"terminated": {"reason": "OOMKilled", "startedAt": started, "finishedAt": end}}}
        for name, end in ends.items()
    ]
    looping = {"waiting": {"reason": "CrashLoopBackOff"}}
    statuses += [{"name": box.name, "restartCount": box.crashes, "state": looping} for box in app.boxes if box.crashes]
    nodes = [
        f"{pool.name}-{n + 1}"
        for pool in POOLS
        if pool.name == app.pool or app.kind == "DaemonSet"
        for n in range(pool.nodes)
    ]
    admitted = {"nodeName": nodes[index % len(nodes)], "priority": PRIORITIES.get(app.priority_class or "", 0)}
    return manifest(
        "Pod",
        space.name,
        pod_name(app, index),
        metadata,
        spec=_pod_spec(space, app, in_pod=True) | admitted,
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
            "env": [{"name": name, "value": value} for name, value in box.env],
            "resources": {
                "requests": defaults.get("defaultRequest", {}) | requests,
                "limits": defaults.get("default", {}) | limits,
            },
            "restartPolicy": "Always" if box.role == "native_sidecar" else None,
        }

    running = ("main", "injected") if in_pod else ("main",)
    return {
        "nodeSelector": None if app.kind == "DaemonSet" else {"pool": app.pool},
        "priorityClassName": app.priority_class,
        "resources": app.pod_level and {"requests": written(app.pod_level[0]), "limits": written(app.pod_level[1])},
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
