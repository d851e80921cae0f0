"""The forecast says `resize` exactly where each release of Kubernetes accepts the updater's resize."""

import pytest

from sizing import quantities
from sizing.advice.admission import next_pod
from sizing.advice.forecast import forecast
from tests.fixtures import ENABLED
from tests.support.apiserver import ApiServer
from tests.support.client import ApiError, metadata
from tests.support.kube import Kube
from tests.support.programs import find
from tests.support.workloads import container, pod_template

RESTARTING = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
CONTAINERS = {
    "unlimited": container(cpu="500m", memory="512Mi"),
    "growing": container(cpu="500m", memory="128Mi", memory_limit="256Mi"),
    "shrinking": container(cpu="500m", memory="512Mi", memory_limit="1Gi"),
    "restarting": container(cpu="500m", memory="512Mi", memory_limit="1Gi", resizePolicy=RESTARTING),
    "best-effort": container(),
}


@pytest.fixture
def kube(request, release):
    if release is None:
        shared = request.getfixturevalue("_shared_kube")
        yield shared
        shared.reset()
        return
    server = ApiServer()
    server.path = find("kube-apiserver", release)
    with server:
        yield Kube(server)


def is_resized(kube, pod, snapshot):
    [new] = next_pod(snapshot).pod.containers
    resources = {"requests": quantities.texts(new.requests), "limits": quantities.texts(new.limits)}
    try:
        kube.patch(
            pod, [{"op": "add", "path": "/spec/containers/0/resources", "value": resources}], subresource="resize"
        )
    except ApiError as error:
        print(pod["metadata"]["name"], error)
        return False
    return True


@pytest.mark.parametrize(
    ("release", "resized"),
    [
        ("1.32", set()),
        ("1.33", {"unlimited", "growing", "restarting"}),
        (None, {"unlimited", "growing", "restarting", "shrinking"}),
    ],
)
def test_resize_is_forecast_where_the_server_accepts_it(app, kube, release, resized):
    kube.namespace(
        "shop", labels=ENABLED, annotations={"goldilocks.fairwinds.com/vpa-update-mode": "InPlaceOrRecreate"}
    )
    pods = {name: kube.pods(kube.deployment("shop", name, [one], replicas=2))[0] for name, one in CONTAINERS.items()}
    if release is None:
        owner = kube.replicaset("shop", "pod-level", [CONTAINERS["unlimited"]], replicas=2, pods=0)
        spec = pod_template("any", [CONTAINERS["unlimited"]])["spec"] | {"nodeName": "node-1"}
        for name in ("a", "b"):
            meta = metadata("shop", name, owner["spec"]["selector"]["matchLabels"], owner=owner)
            shared = {"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
            pods["pod-level"] = kube.create(
                {"kind": "Pod", "metadata": meta, "spec": spec | shared, "status": {"phase": "Running"}}
            )
    app.sync()
    for name in pods:
        kube.recommend("shop", f"goldilocks-{name}", {"app": ("100m", "256Mi")})
    app.sync()

    snapshots = {name: app.workload("shop", name).snapshot for name in pods}
    found = {name: forecast(snapshot) for name, snapshot in snapshots.items()}

    assert {name for name, pod in pods.items() if is_resized(kube, pod, snapshots[name])} == resized
    assert {name: one.action for name, one in found.items()} == {n: "resize" if n in resized else "evict" for n in pods}
    assert {name for name, one in found.items() if one.restarted_containers} == resized & {"restarting"}
