"""`justright edit` on 100 workloads in charts and overlays, and on one workload among many unrelated charts."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from benchmarks.cluster import Shape
from benchmarks.figures import Figure, compared, within
from benchmarks.installation import PATIENCE, Installation
from benchmarks.run import Run
from sizing.values import Json
from tests.support.programs import find

_SHAPE = Shape(10, 10)
_UNRELATED = (50, 500, 1000)
_ENVIRONMENTS = ("production", "staging")


def editing(run: Run) -> Iterator[Figure]:
    installation = run.install(_SHAPE)
    installation.fill()
    namespaces = dict.fromkeys(name for name, _ in _SHAPE.workloads())
    deployments = {name: list(map(_manifest, installation.cluster.list("Deployment", name))) for name in namespaces}
    yield _many_workloads(installation, deployments)
    yield from _many_charts(installation, *next(iter(deployments.items())))


def _many_workloads(installation: Installation, deployments: dict[str, list[Json]]) -> Figure:
    """Staging shares every base and every chart's defaults, so each value needs an override."""
    with tempfile.TemporaryDirectory(prefix="justright-bench-") as folder:
        for number, (namespace, manifests) in enumerate(deployments.items()):
            _write(Path(folder, namespace), (_chart if number % 2 else _overlays)(namespace, deepcopy(manifests)))
        return within("Editing 100 workloads in 10 charts and overlays", _timed(installation, folder, _SHAPE.size), 30)


def _many_charts(installation: Installation, namespace: str, manifests: list[Json]) -> Iterator[Figure]:
    """Each unrelated chart is like the workload's own, with two Applications and their values."""
    selection = f"--namespace={namespace}", f"--workload={manifests[0]['metadata']['name']}"
    times = {}
    with tempfile.TemporaryDirectory(prefix="justright-bench-") as folder:
        _write(Path(folder, namespace), _chart(namespace, deepcopy(manifests)))
        for count in _UNRELATED:
            for name in (f"unrelated-{number}" for number in range(max(times, default=0), count)):
                _write(Path(folder, name), _chart(name, deepcopy(manifests[:3])))
            times[count] = _timed(installation, folder, 1, *selection)
    for count, seconds in times.items():
        measure = f"Editing one workload among {count:,} unrelated charts"
        is_last = count == _UNRELATED[-1]
        yield compared(measure, seconds, times[_UNRELATED[0]], 3 if is_last else None, f"that among {_UNRELATED[0]}")


def _write(folder: Path, files: Iterable[tuple[str, Any]]) -> None:
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def _timed(installation: Installation, folder: str, workloads: int, *flags: str) -> float:
    """Returns the median of three runs, which must edit that many workloads."""
    path = os.pathsep.join([*(str(find(name).parent) for name in ("helm", "kustomize")), os.environ["PATH"]])
    times = []
    for _ in range(3):
        started = time.monotonic()
        with installation.running("edit", folder, "--dry-run", "--format=json", *flags, PATH=path) as process:
            if process.wait(PATIENCE):
                raise RuntimeError(process.output)
            times.append(time.monotonic() - started)
            answer = json.loads(process.stdout)
    edited = {(change["namespace"], change["workload"]) for change in answer["changes"]}
    if answer["skipped"] or len(edited) < workloads:
        raise RuntimeError(f"Only {len(edited)} workloads were edited. These were left: {answer['skipped']}")
    return statistics.median(times)


def _manifest(live: Json) -> Json:
    metadata = {"name": live["metadata"]["name"]}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": live["spec"]}


def _namespace(name: str, environment: str) -> str:
    return name if environment == "production" else f"{name}-{environment}"


def _overlays(namespace: str, deployments: list[Json]) -> Iterator[tuple[str, Any]]:
    files = {f"{one['metadata']['name']}.yaml": one for one in deployments}
    yield from ((f"base/{name}", one) for name, one in files.items())
    yield "base/kustomization.yaml", {"resources": list(files)}
    for one in _ENVIRONMENTS:
        yield f"{one}/kustomization.yaml", {"namespace": _namespace(namespace, one), "resources": ["../base"]}


def _chart(namespace: str, deployments: list[Json]) -> Iterator[tuple[str, Any]]:
    values: Json = {}
    for number, one in enumerate(deployments):
        for index, container in enumerate(one["spec"]["template"]["spec"]["containers"]):
            values.setdefault(f"part{number}", {})[f"c{index}"] = {"resources": container["resources"]}
            container["resources"] = f"VALUE.part{number}.c{index}.resources.END"
        text = yaml.safe_dump(one).replace("VALUE.", "{{ toJson .Values.").replace(".END", " }}")
        yield f"chart/templates/{number}.yaml", text
    yield "chart/Chart.yaml", {"apiVersion": "v2", "name": namespace, "version": "1.0.0"}
    yield "chart/values.yaml", values
    for name in _ENVIRONMENTS:
        source = {"path": f"{namespace}/chart", "helm": {"valueFiles": [f"../{name}.yaml"]}}
        application = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
        spec = {"source": source, "destination": {"namespace": _namespace(namespace, name)}}
        yield f"{name}.yaml", {"environment": name}
        yield f"applications/{name}.yaml", application | {"metadata": {"name": f"{namespace}-{name}"}, "spec": spec}
