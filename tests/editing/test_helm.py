"""Helm values in files, in a HelmRelease and in an Application."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from msgspec.structs import replace

from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.values import GitLocation
from sizing.workloads import Manager
from tests.editing.repository import CHART, Repository, wanted

ONE_LINE = ["-cpu: 500m", "+cpu: 100m"]
NEW_KEY = ["+server:", "+resources:", "+requests:", "+cpu: 100m"]
RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  chart:
    spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}
"""
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  destination: {namespace: shop}
"""


@pytest.fixture
def charts(repository, tmp_path):
    """A chart repository on loopback, which is listed. Returns its URL, and the paths that were asked for."""
    Repository(tmp_path / "source").write(CHART)
    served, asked = tmp_path / "served", []
    for command in (["package", tmp_path / "source", "-d", served], ["repo", "index", served]):
        subprocess.run(["helm", *command], check=True, capture_output=True)
    handler = type("Handler", (SimpleHTTPRequestHandler,), {"log_message": lambda self, *_: asked.append(self.path)})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        source = (
            "apiVersion: source.toolkit.fluxcd.io/v1\n"
            f"kind: HelmRepository\nmetadata: {{name: charts}}\nspec: {{url: '{url}'}}\n"
        )
        repository.write({"sources.yaml": source})
        repository.remotes = Remotes(url.__eq__, repository.remotes.clone)
        yield url, asked
        server.shutdown()


def test_chart_is_found_and_its_keys_are_told_by_rendering(repository):
    repository.write(CHART, "charts/anything")
    fields = {"manager": Manager("helm", "store", "store", True)}
    edited = repository.edit(
        wanted("store", fields=fields, app="500m 512Mi -> 100m", reloader="-> 10m", fixed="50m -> 20m"),
        path="charts/anything",
    )
    assert [(one.container, one.code) for one in edited.skipped] == [("fixed", "no_key")]
    values = repository.read("charts/anything/values.yaml")
    assert values.endswith("    resources: # none by default\n      requests:\n        cpu: 10m\n")
    assert yaml.safe_load(values)["server"]["resources"]["requests"] == {"cpu": "100m", "memory": "512Mi"}


def test_default_that_environments_share_is_overridden_in_the_chosen_values(repository):
    repository.write(CHART | {"values-prod.yaml": "# Production\n", "values-staging.yaml": "a: 1\n"}, "web")
    code, cause = repository.left()
    assert (code, "Choose one with --values." in cause) == ("ambiguous", True)
    assert repository.lines(values=["web/values-prod.yaml"]) == {"web/values-prod.yaml": NEW_KEY}


def test_key_that_two_containers_share_gets_the_higher_value(repository):
    repository.write(
        CHART | {"templates/all.yaml": CHART["templates/all.yaml"].replace("reload.sidecar", "server")}, "web"
    )
    edited = repository.edit(wanted(app="500m 512Mi -> 100m", reloader="500m 512Mi -> 50m"), path="web")
    assert [(one.container, one.after.requests.cpu, one.also[0].container) for one in edited.changes] == [
        ("app", 100, "reloader"),
        ("reloader", 100, "app"),
    ]
    assert yaml.safe_load(repository.read("web/values.yaml"))["server"]["resources"]["requests"]["cpu"] == "100m"


def test_preset_is_written_out_since_any_amount_drops_it(repository):
    preset = '.Values.server.resources | default (dict "requests" (dict "cpu" "500m" "memory" "512Mi"))'
    template = CHART["templates/all.yaml"].replace("toJson .Values.server.resources", f"{preset} | toJson")
    repository.write(
        CHART | {"templates/all.yaml": template, "values.yaml": "server: {image: a}\nreload: {sidecar: {}}\n"}, "web"
    )
    repository.lines(path="web")
    assert "{image: a, resources: {requests: {cpu: 100m, memory: 512Mi}}}" in repository.read("web/values.yaml")


def test_subchart_is_fetched_and_set_under_its_alias(repository, charts):
    umbrella = (
        "apiVersion: v2\nname: all\nversion: 1.0.0\n"
        f"dependencies: [{{name: web, alias: front, version: 1.x, repository: '{charts[0]}'}}]\n"
        ""
    )
    repository.write({"all/Chart.yaml": umbrella, "all/values.yaml": "front: {}\n"})
    assert repository.lines(path="all") == {"all/values.yaml": ["-front: {}", "+front:", *NEW_KEY]}


def test_release_gets_values_and_a_post_renderer_for_a_container_without_a_key(repository, charts):
    repository.write({"release.yaml": RELEASE})
    repository.lines(wanted(app="500m 512Mi -> 100m", fixed="50m -> 20m"))
    spec = yaml.safe_load(repository.read("release.yaml"))["spec"]
    assert spec["values"] == {"server": {"resources": {"requests": {"cpu": "100m"}}}}
    assert "cpu: 20m" in spec["postRenderers"][0]["kustomize"]["patches"][0]["patch"]
    assert repository.lines(wanted(app="100m 512Mi -> 90m", fixed="20m -> 10m")) == {
        "release.yaml": ["-cpu: 100m", "+cpu: 90m", "-cpu: 20m", "+cpu: 10m"]
    }


def test_chart_is_not_fetched_from_a_source_that_is_not_listed(repository, charts):
    repository.write({"release.yaml": RELEASE})
    repository.remotes = Remotes(lambda url: False, repository.remotes.clone)
    code, cause = repository.left()
    assert (code, "not a listed source of charts" in cause, charts[1]) == ("not_rendered", True, [])


def test_release_in_a_shared_base_is_overridden_in_the_environments_patch(repository, charts):
    values = "  values:\n    server:\n      resources:\n        requests:\n          cpu: 500m\n"
    repository.write({"base/kustomization.yaml": "resources: [release.yaml]\n", "base/release.yaml": RELEASE + values})
    for name in ("production", "staging"):
        patch = RELEASE.partition("spec:")[0] + f"spec:\n  values:\n    host: {name}\n"
        repository.write(
            {"kustomization.yaml": "resources: [../base]\npatches: [{path: values.yaml}]\n", "values.yaml": patch}, name
        )
    assert repository.lines(path="production") == {"production/values.yaml": NEW_KEY}


def test_values_from_a_generated_config_map_change_where_they_stand(repository, charts):
    reference = (
        "nameReference: [{kind: ConfigMap, version: v1, "
        "fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]\n"
    )
    top = (
        "namespace: shop\nresources: [release.yaml]\n"
        "configurations: [names.yaml]\n"
        "configMapGenerator: [{name: own, files: [values.yaml]}]\n"
    )
    release = RELEASE + "  valuesFrom: [{kind: ConfigMap, name: own}]\n"
    values = "server:\n  resources:\n    requests:\n      cpu: 500m\n"
    repository.write(
        {"kustomization.yaml": top, "names.yaml": reference, "release.yaml": release, "values.yaml": values}, "web"
    )
    assert repository.lines() == {"web/values.yaml": ONE_LINE}


@pytest.mark.parametrize(
    ("helm", "expected"),
    [
        ("      valuesObject:\n        a: 1\n", {"app.yaml": NEW_KEY}),
        ("      values: |\n        a: 1\n", {"app.yaml": NEW_KEY}),
        ("      valueFiles: [$git/prod.yaml]\n", {"prod.yaml": NEW_KEY}),
        ("      releaseName: web\n", {"app.yaml": ["+valuesObject:", *NEW_KEY]}),
        (
            "      parameters:\n      - name: server.resources.requests.cpu\n        value: 500m\n",
            {"app.yaml": ["-value: 500m", "+value: 100m"]},
        ),
    ],
    ids=["object", "text", "file", "none", "parameter"],
)
def test_application_is_edited_where_its_values_are(repository, charts, helm, expected):
    sources = (
        "  sources:\n  - {repoURL: 'https://example.com/a', ref: git}\n"
        f"  - repoURL: {charts[0]}\n    chart: web\n    helm:\n"
    )
    repository.write({"app.yaml": APPLICATION + sources + helm, "prod.yaml": "a: 1\n"})
    assert repository.lines() == expected


def test_application_of_a_set_is_edited_in_its_own_values(repository):
    repository.write(CHART | {"values-prod.yaml": "a: 1\n", "values-staging.yaml": "a: 2\n"}, "web")
    spec = {
        "source": {"path": "web", "helm": {"valueFiles": ["values-prod.yaml"]}},
        "destination": {"namespace": "shop"},
    }
    source = GitLocation("https://example.com/a", "web", kind="Application", name="web", spec=spec)
    assert repository.lines(replace(wanted(), source=source)) == {"web/values-prod.yaml": NEW_KEY}
