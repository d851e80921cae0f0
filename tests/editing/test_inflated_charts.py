"""Charts that a kustomization inflates. The judge is kustomize, running helm itself."""

import subprocess

import pytest
import yaml

from tests.editing.repository import CHART, wanted

VALUES = "server:\n  resources:\n    requests:\n      cpu: 500m\n"
ENTRY = {"name": "web", "releaseName": "web"}
INLINE = {"valuesInline": yaml.safe_load(VALUES)}
TOP = "shop/kustomization.yaml"


def inflating(**entry):
    fields = {"namespace": "shop", "helmGlobals": {"chartHome": "../charts"}, "helmCharts": [ENTRY | entry]}
    return yaml.safe_dump(fields)


def requests(repository, folder="shop"):
    command = ["kustomize", "build", "--enable-helm", "--load-restrictor=LoadRestrictionsNone", folder]
    output = subprocess.run(command, cwd=repository.root, capture_output=True, check=True).stdout
    [workload] = [obj for obj in yaml.safe_load_all(output) if obj["kind"] == "Deployment"]
    containers = workload["spec"]["template"]["spec"]["containers"]
    return {
        container["name"]: (container["resources"] or {}).get("requests", {}).get("cpu") for container in containers
    }


@pytest.fixture(autouse=True)
def chart(repository):
    repository.write(CHART, "charts/web")
    repository.write({"a.yaml": VALUES, "b.yaml": VALUES}, "shop")


@pytest.mark.parametrize(
    ("entry", "file"),
    [
        ({}, TOP),
        ({"valuesFile": "a.yaml"}, "shop/a.yaml"),
        ({"valuesFile": "a.yaml"} | INLINE, TOP),
        ({"valuesFile": "a.yaml", "valuesMerge": "merge"} | INLINE, "shop/a.yaml"),
        ({"additionalValuesFiles": ["a.yaml", "b.yaml"]} | INLINE, "shop/b.yaml"),
    ],
    ids=["defaults", "file", "inline", "merge", "additional"],
)
def test_values_go_into_the_layer_that_wins(repository, entry, file):
    repository.write({TOP: inflating(**entry)})
    lines = repository.lines(wanted(app="500m 512Mi -> 100m -", reloader="- -> 10m"))
    assert (list(lines), "patches" in repository.read(TOP)) == ([file], False)
    assert requests(repository) == {"app": "100m", "reloader": "10m", "fixed": "50m"}


def test_generator_is_edited_in_its_values_and_a_container_without_a_key_is_patched(repository):
    generator = {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "web"}}
    repository.write({"shop/chart.yaml": yaml.safe_dump(generator | ENTRY | {"chartHome": "../charts"}) + "# end\n"})
    repository.write({TOP: "namespace: shop\nnamePrefix: a-\ngenerators: [chart.yaml]\n"})
    assert list(repository.lines(wanted("a-web"))) == ["shop/chart.yaml"]
    assert list(repository.lines(wanted("a-web", fixed="50m -> 20m"))) == [TOP]
    assert requests(repository) == {"app": "100m", "reloader": None, "fixed": "20m"}


def test_base_that_inflates_a_chart_stays_for_its_other_overlay(repository):
    repository.write({"base/kustomization.yaml": inflating(**INLINE).replace("namespace: shop\n", "")})
    for name in ("shop", "lab"):
        repository.write({f"{name}/kustomization.yaml": f"namespace: {name}\nresources: [../base]\n"})
    assert list(repository.lines()) == [TOP]
    assert [requests(repository, name)["app"] for name in ("shop", "lab")] == ["100m", "500m"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"name": "other", "repo": "https://charts.example.com"}, "not a listed source of charts"),
        ({"name": "../../outside"}, "a chart that is not in the checkout"),
        ({"valuesFile": "../../outside/values.yaml"}, "a value file that is not in the checkout"),
        ({"releaseName": "--help"}, "release name"),
    ],
)
def test_entry_reaches_nothing_outside_and_gives_helm_no_flag(repository, entry, cause):
    repository.write(CHART, "../outside")
    repository.write({TOP: inflating(**entry)})
    code, said = repository.left(path="shop")
    assert (code, cause in said) == ("not_rendered", True), said
