"""What is proved is what Flux deploys. Its own command line is the judge wherever that can build the case."""

import shutil
import subprocess

import pytest
import yaml

from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.values import Deployment, GitLocation
from tests.editing.repository import CHART, deployment, wanted
from tests.editing.test_other_deployments import NEW_KEY, URL
from tests.support.programs import find

CPU = "/spec/template/spec/containers/0/resources/requests/cpu"
TARGET = {"kind": "Deployment", "name": "web"}
COMPONENT = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}


class Block(str):
    """It is written after a `|`, as people write a patch."""


yaml.SafeDumper.add_representer(
    Block, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "|")
)


def manifest(api_version, kind, namespace, spec):
    metadata = {"name": "web", "namespace": namespace}
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}) + "# end\n"


def kustomization(**spec):
    source = {"kind": "GitRepository", "name": "flux-system"}
    usual = {"path": "./web", "interval": "1m", "prune": True, "sourceRef": source}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", usual | spec)


def setting(cpu):
    return {"target": TARGET, "patch": Block(f"- op: replace\n  path: {CPU}\n  value: {cpu}\n")}


def built_by_flux(repository):
    """The requests of each Deployment."""
    command = [find("flux"), "build", "kustomization", "web", "--dry-run", "--path=web", "--kustomization-file=ks.yaml"]
    environment = {"KUBECONFIG": "/dev/null", "HOME": str(repository.root.parent)}
    output = subprocess.run(command, cwd=repository.root, env=environment, capture_output=True, check=True).stdout
    return {
        obj["metadata"]["name"]: obj["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
        for obj in yaml.safe_load_all(output)
        if obj and obj["kind"] == "Deployment"
    }


@pytest.mark.parametrize(
    ("own", "spec", "name"),
    [
        ({"patchesJson6902": [setting("500m")]}, {"patches": [setting("500m")]}, "web"),
        ({"patches": [setting("500m")]}, {"components": ["../big"]}, "web"),
        ({"namePrefix": "a-"}, {"namePrefix": "b-"}, "b-web"),
        ({}, {"components": ["../big", "../gone"], "ignoreMissingComponents": True}, "web"),
    ],
    ids=["patchesJson6902", "component", "prefix", "missing component"],
)
def test_kustomizations_fields_go_into_the_folders_own(repository, own, spec, name):
    repository.write({"kustomization.yaml": yaml.safe_dump({"resources": ["web.yaml"]} | own)}, "web")
    repository.write({"big/kustomization.yaml": yaml.safe_dump(COMPONENT | {"patches": [setting("500m")]})})
    repository.write({"web/web.yaml": deployment(), "ks.yaml": kustomization(**spec)})
    assert built_by_flux(repository) == {name: {"cpu": "500m", "memory": "512Mi"}}
    assert len(repository.lines(wanted(name))) == 1
    assert built_by_flux(repository) == {name: {"cpu": "100m", "memory": "512Mi"}}


def test_folder_without_a_kustomization_leaves_out_what_flux_ignores(repository):
    files = {"app/web.yaml": deployment(), "old/web.yaml": deployment(), ".sourceignore": "old/\n"}
    repository.write(files | {"app/kustomization.yaml": "resources: [web.yaml]\n", "web.json": '{"apiVersion":'}, "web")
    repository.write({"ks.yaml": kustomization(namePrefix="a-")})
    assert list(repository.lines(wanted("a-web"))) == ["web/app/web.yaml"]
    assert built_by_flux(repository) == {"a-web": {"cpu": "100m", "memory": "512Mi"}}


def release_spec(**chart):
    return {"chart": {"spec": {"chart": "web", "sourceRef": {"kind": "GitRepository", "name": "web"}} | chart}}


def release(**chart):
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", release_spec(**chart))


@pytest.mark.parametrize("files", [{}, {"valuesFiles": ["web/values.yaml"]}], ids=["defaults", "valuesFiles"])
def test_chart_that_flux_would_not_rebuild_gets_the_values_in_its_release(repository, files):
    repository.write(CHART, "web")
    repository.write({"release.yaml": release(**files)})
    assert repository.lines() == {"release.yaml": ["+values:", *NEW_KEY]}
    repository.write({"release.yaml": release(reconcileStrategy="Revision", **files)})
    assert list(repository.lines()) == ["web/values.yaml"]


def test_chart_that_flux_would_not_rebuild_stays_if_only_the_cluster_has_its_release(repository):
    repository.write(CHART, "web")
    location = GitLocation(URL, "web", kind="HelmRelease", namespace="shop", name="web", spec=release_spec())
    _, cause = repository.left(deployments=[Deployment("test", "shop", location)])
    assert "unless reconcileStrategy is Revision" in cause


def test_values_files_replace_the_charts_defaults(repository):
    own = "server: {resources: {requests: {cpu: 500m}}}\nreload: {sidecar: {}}\n"
    repository.write(CHART | {"own.yaml": own}, "web")
    repository.write({"release.yaml": release(reconcileStrategy="Revision", valuesFiles=["web/own.yaml"])})
    assert list(repository.lines(wanted(app="500m - -> - 256Mi"))) == ["web/own.yaml"]
    repository.write({"web/own.yaml": own})
    assert repository.left(wanted(app="500m 512Mi -> - 256Mi"))[0] == "git_differs"


def test_chart_is_rendered_at_the_revision_that_its_source_names(repository, tmp_path):
    repository.write(CHART, "../tagged/web")
    repository.write(CHART | {"values.yaml": CHART["values.yaml"].replace("500m", "2")}, "web")
    spec = {"url": URL, "ref": {"branch": "main", "name": "refs/tags/v1"}}
    repository.write({"source.yaml": manifest("source.toolkit.fluxcd.io/v1", "GitRepository", "shop", spec)})
    repository.write({"release.yaml": release(reconcileStrategy="Revision")})
    asked = set()

    def clone(url, revision, into):
        asked.add((url, revision))
        shutil.copytree(tmp_path / "tagged", into)

    repository.remotes = Remotes(lambda url: False, clone)
    assert (list(repository.lines()), asked) == (["release.yaml"], {(URL, "refs/tags/v1")})
