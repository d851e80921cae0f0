"""Files that another environment uses in a way that is easy to miss, and environments that are easy to mistake."""

from textwrap import indent

import pytest

from collectors.gitops.values import GitLocation
from sizing.workloads import Manager
from tests.editing.repository import CHART, USUAL, deployment, wanted

OVERLAY = "namespace: shop\nresources: [../base]\n"
VALUES = "server:\n" + indent(USUAL, "  ")
BASE = {"base/kustomization.yaml": "resources: [web.yaml]\n", "base/web.yaml": deployment(namespace=None)}


def application(name, namespace, source):
    head = f"---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\n"
    return f"{head}spec: {{destination: {{namespace: {namespace}}}, source: {source}}}\n"


def release(name):
    head = f"apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: shop}}\n"
    chart = "  chart: {spec: {chart: ./web, sourceRef: {kind: GitRepository, name: a}}}\n"
    return f"{head}spec:\n{chart}  valuesFrom: [{{kind: ConfigMap, name: common}}]\n"


def live(source):
    spec = {"source": source, "destination": {"namespace": "shop"}}
    return wanted(
        source=GitLocation("https://example.com/a", source["path"], kind="Application", name="web", spec=spec)
    )


def test_only_the_last_of_the_given_values_is_this_environments(repository):
    repository.write(CHART, "web")
    repository.write({"common.yaml": VALUES, "a.yaml": "a: 1\n", "b.yaml": "b: 1\n"})
    assert list(repository.lines(values=["common.yaml", "a.yaml"])) == ["a.yaml"]
    source = {"path": "web", "helm": {"valueFiles": ["../common.yaml", "../b.yaml"]}}
    assert list(repository.lines(live(source))) == ["b.yaml"]


@pytest.mark.parametrize("file", ["web/envs/staging/values.yaml", "web/values/staging.yaml", "staging/values.yaml"])
def test_chart_with_values_that_nothing_names_asks_for_them(repository, file):
    repository.write(CHART, "web")
    repository.write({file: "a: 1\n"})
    code, cause = repository.left()
    assert (code, "--values" in cause) == ("ambiguous", True)


def test_two_releases_of_one_chart_do_not_get_each_others_values(repository):
    repository.write(CHART, "web")
    both = [
        wanted(name, fields={"manager": Manager("helm", name, name, True)}, app=f"500m 512Mi -> {cpu}")
        for name, cpu in (("a", "100m"), ("b", "70m"))
    ]
    edited = repository.edit(*both)
    assert (edited.files, len(edited.skipped)) == ({}, 2)


@pytest.mark.parametrize(
    "other",
    [
        {"b.yaml": application("b", "lab", "{path: web, helm: {valueFiles: [$other/lab.yaml]}}")},
        {"lab/kustomization.yaml": "helmGlobals: {chartHome: ..}\nhelmCharts: [{name: web}]\n"},
    ],
    ids=["values elsewhere", "helmCharts"],
)
def test_charts_defaults_stay_for_a_user_that_cannot_be_rendered(repository, other):
    repository.write(CHART, "web")
    repository.write(other | {"a.yaml": application("web", "shop", "{path: web}")})
    assert list(repository.lines()) == ["a.yaml"]


def test_config_map_that_a_release_elsewhere_reads_too_stays(repository):
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: common, namespace: shop}\ndata:\n  values.yaml: |\n"
    repository.write(CHART, "web")
    repository.write({"kustomization.yaml": "resources: [web.yaml, common.yaml]\n", "web.yaml": release("web")}, "a")
    repository.write({"a/common.yaml": head + indent(VALUES.replace("500m", "2"), "    "), "b.yaml": release("cart")})
    changes = [wanted(name, app="2 512Mi -> 100m") for name in ("web", "cart")]
    assert [list(repository.lines(one)) for one in changes] == [["a/web.yaml"], ["b.yaml"]]


def test_manifest_that_a_link_brings_into_another_folder_stays(repository):
    both = application("a", "shop", "{path: shop}") + application("b", "lab", "{path: lab}")
    repository.write({"shop/web.yaml": deployment(namespace=None), "lab/.keep": "", "both.yaml": both})
    (repository.root / "lab/web.yaml").symlink_to("../shop/web.yaml")
    assert "shop/web.yaml" not in repository.edit().files


def test_folder_that_an_application_set_deploys_everywhere_stays(repository):
    spec = "spec: {template: {spec: {source: {path: base}}}}\n"
    repository.write(BASE | {"set.yaml": f"apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n{spec}"})
    assert repository.left(live({"path": "base"}))[0] == "shared"


def test_base_of_a_broken_overlay_stays(repository):
    broken = "namespace: lab\nresources: [../base]\nimages: [\n"
    repository.write(BASE | {"shop/kustomization.yaml": OVERLAY, "lab/kustomization.yaml": broken})
    assert list(repository.lines(path="shop")) == ["shop/kustomization.yaml"]


@pytest.mark.parametrize(
    "files",
    [
        {"a/kustomization.yaml": OVERLAY + "components: [../missing]\n", "b/kustomization.yaml": OVERLAY},
        {"a/kustomization.yaml": "resources: [../base]\n", "old/web.yaml": deployment()},
    ],
    ids=["broken overlay", "forgotten file"],
)
def test_edit_does_not_go_to_the_only_environment_that_is_easy_to_see(repository, files):
    repository.write(BASE | files)
    assert repository.left()[0] == "ambiguous"


def test_prefix_does_not_send_the_patch_to_a_workload_of_that_name(repository):
    repository.write(BASE | {"base/web.yaml": deployment(namespace=None) + "---\n" + deployment("worker", None)})
    repository.write({"shop/kustomization.yaml": OVERLAY + "namePrefix: worker-\n"})
    repository.write({"lab/kustomization.yaml": OVERLAY.replace("shop", "lab")})
    repository.lines(wanted("worker-web"))
    cpu = [repository.containers("shop", f"worker-{name}")[0][1]["cpu"] for name in ("web", "worker")]
    assert cpu == ["100m", "500m"]
