"""Workloads that the real helm installs or renders."""

import json

import pytest
import yaml

from tests.api.support import SHOP, WEB, Api
from tests.deploy.chart import helm

OLD = {"requests": {"cpu": "1", "memory": "512Mi"}, "limits": {"memory": "2Gi"}}
WORKER = f"{SHOP}workloads/deployment/worker/"
TEMPLATE = """
{{- range $name, $resources := dict "web" .Values.resources "worker" .Values.worker.resources }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {app.kubernetes.io/managed-by: {{ $.Release.Service }}, app.kubernetes.io/instance: {{ $.Release.Name }} }
  annotations: {justright/max-step: "90"}
spec:
  selector: {matchLabels: {app: {{ $name }} } }
  template:
    metadata: {labels: {app: {{ $name }} } }
    spec: {containers: [{name: app, image: shop, resources: {{ toJson $resources }} }]}
{{- end }}
"""


@pytest.fixture
def release(kube, tmp_path):
    """Runs helm on a chart of two Deployments, whose `resources` at the top are those of `web`."""
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: store, version: 1.0.0}")
    (chart / "values.yaml").write_text(json.dumps({"resources": OLD, "worker": {"resources": OLD}}))
    (chart / "templates/all.yaml").write_text(TEMPLATE)

    def run(command, *flags):
        result = helm(tmp_path, command, "store", chart, "-n", "shop", *flags, kubeconfig=kube.kubeconfig())
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_values_need_a_path_and_then_upgrade_only_their_workload(kube, client, advise, release, tmp_path):
    release("install")
    advise()
    api = Api(client)
    assert api.get(WORKER)["containers"][0]["managed_by"] == {"tool": "helm", "name": "store"}
    assert "also has deployment/web" in api.get(f"{WORKER}values/", 409)["detail"]
    assert "is not a path" in api.get(f"{WORKER}values/?path=a..b", 400)["path"][0]

    (tmp_path / "new.yaml").write_bytes(client.get(f"/api/v1/{WORKER}values/?path=worker.resources").content)
    release("upgrade", "--values", tmp_path / "new.yaml")

    web, worker = (kube.get("Deployment", "shop", name)["spec"]["template"]["spec"] for name in ("web", "worker"))
    assert web["containers"][0]["resources"] == OLD
    assert worker["containers"][0]["resources"] == OLD | {"requests": {"cpu": "100m", "memory": "256Mi"}}


def test_the_release_is_named_before_a_patch_and_before_a_setting_that_the_chart_sets(client, advise, release):
    release("install")
    advise()
    second_line = client.get(f"/api/v1/{WEB}patch/").text.splitlines()[1]
    assert second_line.startswith("# The Helm release store manages this workload. After kubectl patch")

    [warning] = Api(client).patch(f"{WEB}?dry_run=true", {"max_step": 50})["warnings"]
    assert ("store" in warning, "also sets justright/max-step" in warning) == (True, True)
    assert Api(client).patch(f"{WEB}?dry_run=true", {"hold": "cpu"})["warnings"] == []


def test_a_chart_that_was_rendered_and_applied_gets_no_guessed_path_either(kube, client, advise, release):
    kube.kubectl("apply", "-n", "shop", "-f", "-", input=release("template"))
    advise()
    refusal = Api(client).get(f"{WORKER}values/", 409)
    assert "also has deployment/web" in refusal["detail"]
    assert yaml.safe_load(refusal["values"])["app"]["resources"]["requests"]["cpu"] == "100m"
    assert "rendered from a Helm chart, as the release store" in client.get(f"/api/v1/{WORKER}patch/").text
