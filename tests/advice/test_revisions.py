"""Without a database, a workload's old ReplicaSets and ControllerRevisions hold its decreases."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from dashboard.cli.summary import summary
from sizing.advice.revisions import Revision, holds
from tests.advice.build import box
from tests.fixtures import ENABLED
from tests.support.controllers import Controllers
from tests.support.waiting import wait_for
from tests.support.workloads import container

NOW = datetime(2026, 6, 1, tzinfo=UTC)
LARGE, SMALL = box(requests=(500, 1024)), box(requests=(500, 300))


def held(*steps, synced=None):
    """Each step is a container, and how many days ago it came into use."""
    revisions = [Revision(NOW - timedelta(days), {"app": sized}) for sized, days in steps]
    since = synced and NOW - timedelta(synced)
    found = holds(revisions, NOW, since=since, watch=timedelta(7), memory=timedelta(30))
    return [(hold.resource, hold.code, hold.old_request >> 20) for hold in found]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([(LARGE, 90), (SMALL, 6)], [("memory", "watching", 1024)]),
        ([(LARGE, 90), (SMALL, 8), (SMALL, 1)], []),
        ([(LARGE, 90), (SMALL, 60), (LARGE, 29)], [("memory", "regressed", 1024)]),
        ([(LARGE, 90), (SMALL, 60), (LARGE, 31)], []),
        ([(LARGE, 90), (SMALL, 20), (box(requests=(500, 600)), 19)], [("memory", "regressed", 1024)]),
        ([(SMALL, 90), (LARGE, 1)], []),
        ([(SMALL, 90), (box(requests=(500, 300), limits=(None, 400)), 1)], [("memory", "watching", 300)]),
    ],
)
def test_recent_decrease_and_one_that_was_taken_back_hold(steps, expected):
    assert held(*steps) == expected


def test_ledger_answers_for_what_it_has_seen():
    steps = (LARGE, 90), (SMALL, 5), (LARGE, 3)
    assert (held(*steps, synced=2), held(*steps, synced=4)) == ([], [("memory", "regressed", 1024)])


def test_real_controllers_leave_what_holds_a_reverted_decrease(app, kube, tmp_path):
    def resize(kind, name, memory, count):
        patch = {"spec": {"template": {"spec": {"containers": [container("app", "500m", memory)]}}}}
        generation = kube.patch(kind, "shop", name, patch)["metadata"]["generation"]
        wait_for(lambda: kube.get(kind, "shop", name)["status"].get("observedGeneration") == generation)
        wait_for(lambda: newest_revision(kind, name) == count)

    def newest_revision(kind, name):
        if kind == "Deployment":
            return int(kube.get(kind, "shop", name)["metadata"]["annotations"]["deployment.kubernetes.io/revision"])
        revisions = kube.list("ControllerRevision", "shop")
        return max(kept["revision"] for kept in revisions if kept["metadata"]["ownerReferences"][0]["name"] == name)

    def suggested(kubeconfig=app.options.kubeconfig):
        flags = ["--kubeconfig", str(kubeconfig), "--data-dir", str(tmp_path / "none"), "--format", "csv"]
        result = CliRunner().invoke(summary, flags, catch_exceptions=False)
        rows = csv.DictReader(io.StringIO(result.stdout))
        return {
            row["workload"]: (int(row["memory_suggested_bytes"]) >> 20, row["held_back_by"]) for row in rows
        }, result

    stories = {"reverted": ["300Mi", "1Gi"], "lowered": ["600Mi"], "raised": ["1100Mi"]}
    kube.namespace("shop", labels=ENABLED)
    with Controllers(kube):
        for kind in ("Deployment", "StatefulSet", "DaemonSet"):
            for story, sizes in stories.items():
                name = f"{kind.lower()}-{story}"
                template = {
                    "metadata": {"labels": {"app": name}},
                    "spec": {"containers": [container("app", "500m", "1Gi")]},
                }
                spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
                spec |= {} if kind == "DaemonSet" else {"replicas": 0}
                kube.create({"kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
                for count, memory in enumerate(["1Gi", *sizes], 1):
                    resize(kind, name, memory, count)
    app.sync()
    for vpa in kube.vpas("shop"):
        kube.recommend("shop", vpa, {"app": ("500m", "300Mi")}, upper={"app": ("505m", "310Mi")})

    expected = {"reverted": (1024, "regressed"), "lowered": (600, "watching"), "raised": (300, "")}
    kinds = ("deployment", "statefulset", "daemonset")
    assert suggested()[0] == {f"{kind}-{story}": row for kind in kinds for story, row in expected.items()}
    _, result = suggested(kube.restricted({"ControllerRevision": ["list"]}))
    assert "A recent decrease may be repeated, because controllerrevisions.apps could not be read" in result.stderr
