"""Finding a container's requests and limits in the custom resource of its operator."""

import re
from collections.abc import Iterator
from typing import Any

from collectors.gitops.editor.errors import SkipWorkload
from collectors.gitops.editor.objects import Key, Pointer, at, list_at
from sizing.ledger.resizes import Size
from sizing.quantities import resources
from sizing.values import Json
from sizing.workloads import Workload

_PROMETHEUS = {"prometheus": "resources", "thanos-sidecar": "thanos.resources"}
# By kind, and by a pattern for the container's name: where its block is under `spec`.
_KNOWN = {
    "Prometheus.monitoring.coreos.com": _PROMETHEUS,
    "PrometheusAgent.monitoring.coreos.com": _PROMETHEUS,
    "Alertmanager.monitoring.coreos.com": {"alertmanager": "resources"},
    "ThanosRuler.monitoring.coreos.com": {"thanos-ruler": "resources"},
    "Cluster.postgresql.cnpg.io": {"postgres": "resources"},
    "RabbitmqCluster.rabbitmq.com": {"rabbitmq": "resources"},
    "KafkaNodePool.kafka.strimzi.io": {"kafka": "resources"},
    "Kafka.kafka.strimzi.io": {
        "kafka": "kafka.resources",
        "zookeeper": "zookeeper.resources",
        "topic-operator": "entityOperator.topicOperator.resources",
        "user-operator": "entityOperator.userOperator.resources",
        "cruise-control": "cruiseControl.resources",
        ".*-kafka-exporter": "kafkaExporter.resources",
    },
}


def block_of(workload: Workload, name: str, key: Key, holder: Json) -> Pointer:
    """Raises SkipWorkload."""
    if (known := _KNOWN.get(f"{key.ref.kind}.{key.ref.group}")) is None:
        return _matching_block(workload, name, key, holder)
    # What is listed here is merged over what the operator makes.
    for index, container in enumerate(list_at(holder, "spec", "containers")):
        if at(container, "name") == name and at(container, "resources"):
            return "spec", "containers", index, "resources"
    for pattern, path in known.items():
        if re.fullmatch(pattern, name):
            return "spec", *path.split(".")
    raise SkipWorkload("unsupported", f"The {key.ref.kind} has no field for it. The operator's own settings may.")


def _matching_block(workload: Workload, name: str, key: Key, holder: Json) -> Pointer:
    """Two blocks, or two containers, with the same values can't be told apart."""
    sizes = {container.name: Size.of(container) for container in workload.containers if container.role != "init"}
    live = sizes.get(name, Size())
    blocks = [pointer for pointer, size in _blocks(holder.get("spec"), ("spec",)) if size == live]
    if live == Size() or not blocks:
        raise SkipWorkload(
            "unsupported", f"No block of the {key.ref.kind} {key.ref.name} has the values that it runs with."
        )
    if len(blocks) > 1 or list(sizes.values()).count(live) > 1:
        raise SkipWorkload(
            "ambiguous", f"Its values are not the only ones of their kind in the {key.ref.kind} {key.ref.name}."
        )
    return blocks[0]


def _blocks(value: Any, pointer: Pointer) -> Iterator[tuple[Pointer, Size]]:
    if isinstance(value, dict) and (at(value, "requests") or at(value, "limits")):
        yield pointer, Size(resources(at(value, "requests")), resources(at(value, "limits")))
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _blocks(child, (*pointer, step))
