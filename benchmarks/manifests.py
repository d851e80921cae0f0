"""One workload with all that belongs to it, about as large as production's objects are, and the figures that vary."""

import random
from datetime import timedelta

from sizing.quantities import MI
from sizing.values import Json
from tests.support.client import metadata
from tests.support.kube import Kube
from tests.support.workloads import container, timestamp

# Each of these is replaced in a copy by text of the same length.
NAMESPACE, NAME, CPU, MEMORY = "team-0000", "service-00000", "701m", "703Mi"
CONTAINERS = ("app", "proxy")
PODS = 3
_REVISION = "7c9d8f6b54"
_LABELS = {"app.kubernetes.io/name": NAME, "app.kubernetes.io/part-of": NAMESPACE, "app.kubernetes.io/version": "2.4.1"}
_VPA_LABELS = {
    "creator": "Fairwinds",
    "source": "goldilocks",
    "app.kubernetes.io/managed-by": "justright",
    "justright/instance": "local",
}


def pod_name(workload: str, number: int) -> str:
    return f"{workload}-{_REVISION}-x7k2{'bcd'[number]}"


def create_workload(kube: Kube) -> None:
    kube.namespace(NAMESPACE, labels={"goldilocks.fairwinds.com/enabled": "true"})
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), PODS) | {"observedGeneration": 1}
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"}
    template = {"metadata": {"labels": _LABELS, "annotations": scrape}, "spec": _pod_spec()}
    spec = {"replicas": PODS, "selector": {"matchLabels": {"app.kubernetes.io/name": NAME}}, "template": template}
    release = {"meta.helm.sh/release-name": NAME, "deployment.kubernetes.io/revision": "1"}
    deployment = kube.create(
        {
            "kind": "Deployment",
            "metadata": metadata(NAMESPACE, NAME, _LABELS, release),
            "spec": spec,
            "status": counts | {"conditions": _conditions("Available", "Progressing")},
        }
    )
    meta = metadata(NAMESPACE, f"{NAME}-{_REVISION}", _LABELS, release, deployment)
    replica_set = kube.create({"kind": "ReplicaSet", "metadata": meta, "spec": spec, "status": counts})
    for number in range(PODS):
        meta = metadata(NAMESPACE, pod_name(NAME, number), _LABELS, scrape, replica_set)
        placed = _pod_spec() | {"nodeName": f"node-{number}"}
        kube.create({"kind": "Pod", "metadata": meta, "spec": placed, "status": _pod_status(placed)})
    vpa = kube.vpa(NAMESPACE, f"goldilocks-{NAME}", deployment, labels=_VPA_LABELS)["metadata"]["name"]
    kube.recommend(NAMESPACE, vpa, dict.fromkeys(CONTAINERS, ("100m", "100Mi")))
    for name in CONTAINERS:
        kube.checkpoint(NAMESPACE, vpa, name, cpu={1: 1}, memory={1: 1})


def requests(workload: str) -> tuple[int, int]:
    """The main container's, in millicores and Mi. Both have three digits."""
    chance = random.Random(workload)
    return chance.randrange(100, 1000, 50), chance.randrange(128, 1000, 64)


def usage(workload: str, name: str) -> tuple[int, int]:
    """Millicores and bytes: mostly well under the request, and sometimes over it."""
    cpu, memory = requests(workload) if name == "app" else (100, 128)
    chance = random.Random(f"{workload}/{name}")
    return round(cpu * chance.triangular(0.1, 1.3, 0.3)), round(memory * MI * chance.triangular(0.3, 1.2, 0.6))


def recommendation(workload: str, edition: int) -> Json:
    """Every amount differs from that of the edition before."""

    def amounts(name: str, factor: float) -> Json:
        cpu, memory = (round(value * factor * (1 + edition % 4 / 10)) for value in usage(workload, name))
        return {"cpu": f"{cpu}m", "memory": str(memory)}

    factors = {"lowerBound": 0.8, "target": 1, "uncappedTarget": 1, "upperBound": 1.4}
    return {
        "containerRecommendations": [
            {"containerName": name} | {key: amounts(name, factor) for key, factor in factors.items()}
            for name in CONTAINERS
        ]
    }


def histograms(workload: str, name: str, edition: int) -> Json:
    """Eight days' worth: thirty buckets of CPU, and eight of memory, each up to the one that holds the usage."""
    chance = random.Random(f"{workload}/{name}/{edition}")

    def histogram(amount: float, first_size: float, buckets: int) -> Json:
        top = next(n for n in range(176) if first_size * (1.05 ** (n + 1) - 1) / 0.05 > amount)
        weights = {str(n): chance.randint(1, 10_000) for n in range(max(top - buckets + 1, 0), top + 1)}
        return {"bucketWeights": weights, "referenceTimestamp": timestamp(), "totalWeight": chance.uniform(500, 900)}

    cpu, memory = usage(workload, name)
    return {"cpuHistogram": histogram(cpu, 10, 30), "memoryHistogram": histogram(memory, 1e7, 8)}


def _pod_spec() -> Json:
    def probe(path: str) -> Json:
        return {"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10}

    settings = ("LOG_LEVEL", "DATABASE_HOST", "CACHE_HOST", "QUEUE_NAME", "TRACING_ENDPOINT", "REGION")
    app = container(
        "app",
        CPU,
        MEMORY,
        memory_limit="2Gi",
        image=f"registry.example/{NAMESPACE}/{NAME}:2.4.1",
        env=[{"name": name, "value": f"{name.lower()}.{NAMESPACE}.example"} for name in settings],
        ports=[{"name": "http", "containerPort": 8080}],
        livenessProbe=probe("/healthz"),
        readinessProbe=probe("/readyz"),
        volumeMounts=[{"name": "config", "mountPath": "/etc/app", "readOnly": True}],
    )
    proxy = container("proxy", "100m", "128Mi", memory_limit="256Mi", args=["--upstream=127.0.0.1:8080"])
    return {"containers": [app, proxy], "volumes": [{"name": "config", "configMap": {"name": NAME}}]}


def _conditions(*kinds: str) -> list[Json]:
    return [{"type": kind, "status": "True", "lastTransitionTime": timestamp(timedelta(days=2))} for kind in kinds]


def _pod_status(spec: Json) -> Json:
    started = timestamp(timedelta(days=2))
    return {
        "phase": "Running",
        "startTime": started,
        "hostIP": "192.0.2.10",
        "podIP": "198.51.100.20",
        "conditions": _conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "containerStatuses": [
            {key: entry[key] for key in ("name", "image", "resources")}
            | {
                "imageID": f"{entry['image']}@sha256:{'5e' * 32}",
                "containerID": f"containerd://{'a3' * 32}",
                "ready": True,
                "started": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": started}},
            }
            for entry in spec["containers"]
        ],
    }
