"""Bases, overlays, components and patches, under Flux and Argo CD too."""

import shutil

import pytest

from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.values import GitLocation
from tests.editing.repository import USUAL, deployment, wanted
from tests.support.programs import find

ONE_LINE = ["-cpu: 500m", "+cpu: 100m"]
BEFORE, AFTER = ({"cpu": cpu, "memory": "512Mi"} for cpu in ("500m", "100m"))
FLUX = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  path: ./base
  targetNamespace: shop
"""


@pytest.fixture
def overlays(repository):
    """`shop` and `staging` share a base with two containers. Takes more for the kustomization of `shop`."""

    def write(more="", **files):
        repository.write(
            {
                "kustomization.yaml": "resources: [web.yaml]\n",
                "web.yaml": deployment(namespace=None, logs="image: a\n", app=USUAL),
            },
            "base",
        )
        for name, own in (("shop", more), ("staging", "")):
            repository.write({f"{name}/kustomization.yaml": f"namespace: {name}\nresources:\n  - ../base\n{own}"})
        repository.write({f"shop/{name}.yaml": text for name, text in files.items()})

    return write


def test_base_of_one_overlay_is_edited_where_it_stands(repository, overlays):
    overlays()
    shutil.rmtree(repository.root / "staging")
    assert repository.lines() == {"base/web.yaml": ONE_LINE}


def test_shared_base_gets_a_patch_that_keeps_the_containers_order_and_is_used_again(repository, overlays):
    overlays("namePrefix: my-\n")
    assert list(repository.lines(wanted("my-web"))) == ["shop/kustomization.yaml"]
    assert repository.containers("shop", "my-web") == [("logs", None), ("app", AFTER)]
    assert repository.containers("staging") == [("logs", None), ("app", BEFORE)]
    assert repository.lines(wanted("my-web", app="100m 512Mi -> 90m 256Mi")) == {
        "shop/kustomization.yaml": ["-cpu: 100m", "+cpu: 90m", "+memory: 256Mi"]
    }


def test_each_environment_gets_its_own_value(repository, overlays):
    overlays()
    repository.lines(wanted(), wanted(namespace="staging", app="500m 512Mi -> 20m"))
    assert [repository.containers(name)[1][1]["cpu"] for name in ("base", "shop", "staging")] == ["500m", "100m", "20m"]


@pytest.mark.parametrize(
    ("entry", "patch"),
    [
        (
            "patches:\n  - path: own.yaml\n",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: 3\n",
        ),
        ("patchesStrategicMerge: [own.yaml]\n", deployment(namespace=None, logs="image: b\n")),
        (
            "patches:\n  - {path: own.yaml, target: {kind: Deployment}}\n",
            "- {op: test, path: /spec/template/spec/containers/1/resources/requests/memory, value: 512Mi}\n",
        ),
    ],
    ids=["strategic", "older field", "json"],
)
def test_patch_that_is_already_there_takes_the_value(repository, overlays, entry, patch):
    overlays(entry, own=patch)
    assert list(repository.lines()) == ["shop/own.yaml"]
    assert repository.containers("shop") == [("logs", None), ("app", AFTER)]


def test_json_patch_about_something_else_is_left_for_a_patch_by_name(repository, overlays):
    overlays(
        "patches:\n  - {path: own.yaml, target: {kind: Deployment}}\n", own="- {op: add, path: /spec/a, value: 3}\n"
    )
    assert "+- name: app" in repository.lines()["shop/kustomization.yaml"]
    assert repository.containers("shop") == [("logs", None), ("app", AFTER)]


def test_value_in_a_json_patch_or_a_component_is_one_changed_line(repository, overlays):
    overlays("components: [../large]\n")
    component = """\
        apiVersion: kustomize.config.k8s.io/v1alpha1
        kind: Component
        patches:
          - target: {name: web}
            patch: |-
              - op: replace
                path: /spec/template/spec/containers/1/resources/requests/cpu
                value: "2"
        """
    repository.write({"large/kustomization.yaml": component})
    assert repository.lines(wanted(app="2 512Mi -> 100m")) == {
        "large/kustomization.yaml": ['-value: "2"', '+value: "100m"']
    }


def test_custom_resource_keeps_its_other_containers(repository, overlays):
    overlays()
    rollout = (
        repository.read("base/web.yaml").replace("apps/v1", "argoproj.io/v1alpha1").replace("Deployment", "Rollout")
    )
    repository.write({"base/web.yaml": rollout})
    repository.lines(wanted(kind="Rollout", group="argoproj.io", logs="-> 10m 32Mi", app="500m 512Mi -> 100m"))
    assert repository.containers("shop") == [("logs", {"cpu": "10m", "memory": "32Mi"}), ("app", AFTER)]


def test_value_that_is_copied_elsewhere_is_left(repository, overlays):
    copy = """\
replacements:
  - source: {name: web, fieldPath: spec.template.spec.containers.1.resources.requests.cpu}
    targets: [{select: {name: web}, fieldPaths: [metadata.annotations.cpu], options: {create: true}}]
"""
    overlays(copy)
    assert repository.left() == (
        "side_effects",
        "No edit changes only this: it would also change metadata.annotations.cpu of Deployment shop/web in shop.",
    )


def test_folder_that_two_clusters_apply_is_overridden_in_one_clusters_kustomization(repository):
    repository.write({"base/web.yaml": deployment(namespace=None)})
    repository.write({f"clusters/{name}/apps.yaml": FLUX for name in ("east", "west")})
    assert repository.left()[0] == "ambiguous"
    assert list(repository.lines(path="clusters/west")) == ["clusters/west/apps.yaml"]
    assert repository.lines(wanted(app="100m 512Mi -> 90m"), path="clusters/west") == {
        "clusters/west/apps.yaml": ["-cpu: 100m", "+cpu: 90m"]
    }


def test_flux_that_deploys_itself_and_substitutes_names(repository):
    itself = (
        FLUX.replace("./base", "./cluster")
        .replace("name: apps", "name: flux-system")
        .replace("  targetNamespace: shop\n", "")
    )
    repository.write({"system/kustomization.yaml": "resources: [sync.yaml]\n", "system/sync.yaml": itself}, "cluster")
    repository.write({"cluster/apps.yaml": FLUX + "  postBuild: {substitute: {APP: web, MEMORY: 512Mi}}\n"})
    repository.write({"base/web.yaml": deployment("${APP}", None).replace("512Mi", "${MEMORY}")})
    assert repository.left(wanted(app="500m 512Mi -> - 256Mi"))[0] == "variable"
    assert repository.lines() == {"base/web.yaml": ONE_LINE}


def test_application_that_only_the_cluster_has_leads_to_its_overlay(repository, overlays):
    overlays()
    for name in ("shop", "staging"):
        repository.write({f"{name}/kustomization.yaml": "resources:\n  - ../base\n"})
    spec = {"source": {"path": "staging"}, "destination": {"namespace": "shop"}}
    assert repository.left()[0] == "ambiguous"
    source = GitLocation("https://example.com/a", "staging", kind="Application", name="web", spec=spec)
    assert list(repository.lines(wanted(source=source))) == ["staging/kustomization.yaml"]


def test_remote_base_comes_only_from_a_listed_repository(repository, overlays, tmp_path):
    overlays()
    shutil.move(repository.root / "base", tmp_path / "remote/deploy")
    repository.write(
        {"shop/kustomization.yaml": "namespace: shop\nresources:\n  - https://git.example.com/a/b//deploy?ref=v1\n"}
    )
    code, cause = repository.left(path="shop")
    assert (code, "https://git.example.com/a/b is not a listed repository" in cause) == ("not_rendered", True)

    repository.remotes = Remotes(
        lambda url: False, lambda url, revision, into: shutil.copytree(tmp_path / {"v1": "remote"}[revision], into)
    )
    assert list(repository.lines()) == ["shop/kustomization.yaml"]
    assert "https://git.example.com/a/b//deploy?ref=v1\n" in repository.read("shop/kustomization.yaml")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("  - http://127.0.0.1:1/a/b/web.yaml\n", "downloads a manifest"),
        ("Patches: [{Path: 'http://127.0.0.1:1/a.yaml'}]\n", "not in the checkout"),
        ("configMapGenerator: [{name: a, files: [key=../../secret]}]\n", "not in the checkout"),
        ("generators: [plugin.yaml]\n", "runs none"),
    ],
    ids=["manifest", "patch", "file", "plugin"],
)
def test_kustomization_gets_nothing_from_outside(repository, overlays, more, words):
    overlays(more, plugin="apiVersion: example.com/v1\nkind: Run\nmetadata: {name: a}\n")
    repository.write({"../secret": "a"})
    code, cause = repository.left(path="shop")
    assert (code, words in cause) == ("not_rendered", True), cause


def test_kubectl_stands_in_for_kustomize_and_a_missing_tool_is_named(repository, overlays, monkeypatch, tmp_path):
    overlays()
    (tmp_path / "bin").mkdir()
    for program in (shutil.which("git"), kubectl := find("kubectl")):
        (tmp_path / "bin" / str(program).rpartition("/")[2]).symlink_to(program)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert list(repository.lines()) == ["shop/kustomization.yaml"]
    (tmp_path / "bin" / kubectl.name).unlink()
    assert "kustomize is not installed" in repository.left()[1]


def test_path_of_a_kustomization_does_not_mean_those_below_it(repository):
    repository.write(
        {"kustomization.yaml": "resources: [base]\n", "test/kustomization.yaml": "resources: [../base]\n"}, "web"
    )
    repository.write({"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": deployment()}, "web/base")
    assert list(repository.lines(path="web")) == ["web/kustomization.yaml"]
