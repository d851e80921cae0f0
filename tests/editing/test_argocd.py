"""What is proved is what Argo CD's repo-server renders."""

from textwrap import dedent

import pytest
import yaml

from collectors.gitops import edits
from collectors.gitops.values import Capabilities, Fleet
from tests.editing.repository import CHART, deployment, wanted
from tests.editing.test_flux import setting
from tests.editing.test_other_deployments import FOLDER, application, live, of

ONE_LINE = ["-cpu: 500m", "+cpu: 100m"]
VALUES = "server:\n  resources:\n    requests:\n      cpu: 500m\n"
PARAMETER = "helm:\n  parameters:\n    - name: server.resources.requests.cpu\n      value: 500m\n"


@pytest.mark.parametrize("is_live", [False, True], ids=["in Git", "only in the cluster"])
@pytest.mark.parametrize("file", ["web/.argocd-source.yaml", "web/.argocd-source-web.yaml"])
def test_value_that_a_file_of_overrides_sets_is_changed_there(repository, file, is_live):
    source = {"path": "web", "helm": {"valueFiles": ["prod.yaml"]}}
    repository.write(CHART | {"prod.yaml": VALUES, ".argocd-source-cart.yaml": PARAMETER}, "web")
    repository.write({file: PARAMETER, "app.yaml": "" if is_live else application("web", "shop", source)})
    assert repository.lines(of(live(source)) if is_live else wanted()) == {file: ["-value: 500m", "+value: 100m"]}


@pytest.mark.parametrize(
    ("names", "last"),
    [
        (["a.yaml", "env/*.yaml"], "env/z.yaml"),
        (["env/**/*.yaml"], "env/shop/web.yaml"),
        (["env/*.yaml", "env/b.yaml"], "env/b.yaml"),
        (["a.yaml", "env/$ARGOCD_APP_NAMESPACE/${ARGOCD_APP_NAME}.yaml"], "env/shop/web.yaml"),
    ],
)
def test_patterns_and_variables_in_value_files_are_expanded(repository, names, last):
    repository.write(CHART | dict.fromkeys(["a.yaml", "env/b.yaml", "env/z.yaml", "env/shop/web.yaml"], VALUES), "web")
    source = {"path": "web", "helm": {"valueFiles": names, "ignoreMissingValueFiles": True}}
    assert repository.lines(of(live(source))) == {f"web/{last}": ONE_LINE}


def test_value_file_at_an_address_may_override_anything(repository):
    repository.write(CHART | {"a.yaml": VALUES}, "web")
    options = {"valueFiles": ["a.yaml", "https://files.example.com/b.yaml"], "ignoreMissingValueFiles": True}
    assert repository.left(of(live({"path": "web", "helm": options})))[0] == "not_rendered"


@pytest.mark.parametrize("source", [{"repoURL": "oci://registry.example.com/web"}, {"chart": "web"}])
def test_path_in_an_image_is_not_the_checkouts_top_folder(repository, source):
    repository.write({"web.yaml": deployment()})
    assert repository.left(of(live({"path": "."} | source)))[0] == "not_rendered"


@pytest.mark.parametrize("options", [{"include": "{*prod.yaml,x}"}, {"exclude": "{*/staging.yaml,kustomization.yaml}"}])
def test_directory_has_only_the_files_that_it_includes(repository, options):
    repository.write({"a/prod.yaml": deployment(), "a/staging.yaml": deployment().replace("500m", "1")}, "web")
    skipped = "# +argocd:skip-file-rendering\napiVersion: {{\n"
    repository.write({"kustomization.yaml": "resources: []\n", "not-prod.yaml": skipped}, "web")
    source = {"path": "web", "directory": {"recurse": True} | options}
    assert repository.lines(of(live(source))) == {"web/a/prod.yaml": ONE_LINE}


def test_jsonnet_in_a_directory_is_named(repository):
    repository.write({"web/main.jsonnet": "{}\n"})
    assert "web/main.jsonnet is Jsonnet" in repository.left(of(live({"path": "web"})))[1]


def test_applications_patch_may_be_a_file_but_only_of_the_checkout(repository):
    def patched_by(path):
        return of(live({"path": "web", "kustomize": {"patches": [{"path": path}]}}))

    repository.write(FOLDER | {"big.yaml": deployment(namespace=None)}, "web")
    assert repository.lines(patched_by("big.yaml")) == {"web/big.yaml": ONE_LINE}
    repository.write({"../outside.yaml": deployment(namespace=None)})
    for path in ("../../outside.yaml", str(repository.root.parent / "outside.yaml")):
        assert "a patch that is not in the checkout" in repository.left(patched_by(path))[1]


def test_applications_patch_applies_before_the_folders_json_patch(repository):
    own = {"resources": ["link/web.yaml"], "patchesJson6902": [setting("500m")]}
    repository.write({"kustomization.yaml": yaml.safe_dump(own), "real/web.yaml": deployment()}, "web")
    (repository.root / "web/link").symlink_to("real")
    source = {"path": "web", "kustomize": {"patches": [setting("500m")]}}
    repository.write({"app.yaml": application("web", "shop", source)})
    assert list(repository.lines()) == ["web/kustomization.yaml"]


def chart_for_one_cluster():
    condition = '{{ if and (eq .Capabilities.KubeVersion.Minor "21") (.Capabilities.APIVersions.Has "a.io/v1") }}'
    return CHART | {"templates/all.yaml": f"{condition}\n{dedent(CHART['templates/all.yaml'])}{{{{ end }}}}\n"}


def test_chart_gets_the_applications_kubernetes_version_and_apis(repository):
    repository.write(chart_for_one_cluster(), "web")
    source = {"path": "web", "helm": {"kubeVersion": "1.21.0", "apiVersions": ["a.io/v1"]}}
    assert repository.lines(of(live(source))) == {"web/values.yaml": ONE_LINE}


def test_chart_gets_the_clusters_own_version_and_apis(repository):
    repository.write(chart_for_one_cluster(), "web")
    fleet = Fleet(capabilities={"test": Capabilities((1, 21, 3), ("a.io/v1",)), "other": Capabilities((1, 20, 0))})
    arguments = repository.root, [of(live({"path": "web"}))], repository.remotes
    assert edits.edit(*arguments, Fleet()).files == {}
    assert list(edits.edit(*arguments, fleet).files) == ["web/values.yaml"]


def test_chart_for_a_newer_cluster_still_shows_what_it_deploys(repository):
    parent = {"Chart.yaml": f"{CHART['Chart.yaml']}kubeVersion: '>=1.22.0'\n"}
    repository.write(parent | {"templates/app.yaml": application("lab", "lab", {"path": "web"})}, "apps")
    repository.write(FOLDER, "web")
    fleet = Fleet(capabilities={"test": Capabilities((1, 21, 3))})
    edited = edits.edit(repository.root, [of(live({"path": "web"}))], repository.remotes, fleet)
    assert (edited.files, [skip.code for skip in edited.skipped]) == ({}, ["shared"])
