"""Parent charts, committed output, operators' resources, and entries of `paths` that name a chart."""

import subprocess

import pytest
import yaml
from msgspec.structs import replace

from collectors.gitops import edits
from collectors.gitops.editor import prover, tools
from collectors.gitops.values import Deployment, GitLocation, Neighbours
from sizing.workloads import Ref
from tests.editing.repository import CHART, deployment, wanted
from tests.editing.test_other_deployments import FOLDER, NEW_KEY, URL, application, entry, live, of

ONE_LINE = ["-cpu: 500m", "+cpu: 100m"]
PARENT = """\
{{- range .Values.apps }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ .name }}}
spec:
  destination: {namespace: shop}
  source:
    path: web
    helm:
      values: |
        images: {{ toJson .imageValues }}
        first: {{ toJson .imageValues }}
        {{- with .helmValues }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
"""
BOOTSTRAP = application("apps", "argocd", {"path": "apps", "helm": {"valueFiles": ["values-ENV.yaml"]}})


@pytest.mark.parametrize(
    "own", ["", "    imageValues: [a]\n    helmValues:\n      a: 1\n"], ids=["bare", "with values"]
)
def test_entry_in_a_parent_charts_list_gets_the_values(repository, own):
    repository.write(CHART, "web")
    values = f"apps:\n  - name: cart\n  - name: web\n{own}"
    repository.write({"Chart.yaml": CHART["Chart.yaml"], "templates/apps.yaml": PARENT}, "apps")
    repository.write({"values-prod.yaml": values, "values-staging.yaml": values}, "apps")
    bootstrap = {"Chart.yaml": CHART["Chart.yaml"], "templates/a.yaml": BOOTSTRAP.replace("ENV", "{{ .Values.env }}")}
    repository.write(bootstrap, "bootstrap")
    parent = live({"path": "apps", "helm": {"valueFiles": ["values-prod.yaml"]}}, "argocd", name="apps")
    assert repository.lines(replace(of(parent), namespace="shop")) == {
        "apps/values-prod.yaml": ["+helmValues:"] * (not own) + NEW_KEY
    }
    cart, web = yaml.safe_load(repository.read("apps/values-prod.yaml"))["apps"]
    assert (cart, web["helmValues"]["server"]) == ({"name": "cart"}, {"resources": {"requests": {"cpu": "100m"}}})


def test_key_of_any_shape_is_overridden_where_the_defaults_show_it(repository):
    template = deployment(app="resources: {requests: {cpu: {{ .Values.main.cpuRequest }}, memory: 512Mi}}\n")
    repository.write(CHART | {"templates/all.yaml": template, "values.yaml": "main: {cpuRequest: 500m}\n"}, "web")
    repository.write({"own.yaml": "a: 1\n"})
    assert repository.lines(values=["own.yaml"]) == {"own.yaml": ["+main:", "+cpuRequest: 100m"]}


def test_root_that_only_lists_deployed_folders_vetoes_nothing(repository):
    repository.write(FOLDER, "apps/web")
    repository.write({"apps/kustomization.yaml": "resources: [web]\n"})
    assert repository.lines(of(live({"path": "apps/web"}))) == {"apps/web/web.yaml": ONE_LINE}
    repository.write(FOLDER | {"../kustomization.yaml": "namespace: lab\nresources: [web]\n"}, "apps/web")
    code, cause = repository.left(of(live({"path": "apps/web"})))
    assert (code, "from apps," in cause) == ("shared", True), cause


def test_paths_name_a_chart_with_each_clusters_values(repository):
    def release(cluster):
        return Deployment(cluster, "shop", GitLocation(URL, "web", values=("prod.yaml", f"clusters/{cluster}.yaml")))

    repository.write(CHART, "web")
    repository.write({"prod.yaml": CHART["values.yaml"], "clusters/other.yaml": "a: 1\n"})
    repository.write({"apps/cart.yaml": deployment("cart")})
    both = [replace(of(entry("apps")), other_sources=(release("test").location,)) for _ in range(2)]
    both[1] = replace(both[1], workload=wanted("cart").workload)
    lines = repository.lines(*both, deployments=[release("other")])
    assert lines == {"apps/cart.yaml": ONE_LINE, "clusters/test.yaml": NEW_KEY}


def build(repository, *command):
    output = subprocess.run(command, cwd=repository.root, capture_output=True, text=True, check=True).stdout
    repository.write({"output/web.yaml": output})


@pytest.mark.parametrize("own", [of(entry("output")), wanted()], ids=["deployed", "searched"])
def test_committed_output_is_changed_in_the_folder_that_renders_to_it(repository, own):
    repository.write({"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": deployment()}, "source")
    build(repository, "kustomize", "build", "source")
    edited = edits.edit(repository.root, [own], repository.remotes, edits.Fleet())
    assert (list(edited.files), "build that from source again" in edited.proof) == (["source/web.yaml"], True)

    repository.write({"source/web.yaml": deployment().replace("512Mi", "1Gi")})
    assert repository.left(own)[0] == "generated"


def test_another_clusters_folder_that_renders_the_same_is_not_taken_for_the_source(repository):
    repository.write({"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": deployment()}, "west")
    repository.write({"east/web.yaml": deployment()})
    assert list(repository.lines(of(entry("east")))) == ["east/web.yaml"]


@pytest.mark.parametrize(
    ("files", "is_generated"),
    [
        ({".gitattributes": "output/** linguist-generated=true\n"}, True),
        ({"output/.gitattributes": "*.yaml -diff linguist-generated\n"}, True),
        ({".gitattributes": "*.yaml linguist-generated\nweb.yaml -linguist-generated\n"}, False),
        ({"main.jsonnet": "{ deployment: lib.new('web') }\n"}, True),
        ({"jsonnetfile.json": "{}", "output/web.yaml": yaml.safe_dump(yaml.safe_load(deployment()))}, True),
        ({"dashboards/main.jsonnet": "{ title: 'web' }\n"}, False),
    ],
    ids=["attribute", "nested", "unset", "jsonnet", "sorted", "dashboards"],
)
def test_generated_file_is_left(repository, files, is_generated):
    repository.write({"output/web.yaml": "# The shop\n" + deployment()} | files)
    assert [skip.code for skip in repository.edit(path="output").skipped] == ["generated"] * is_generated


def resource(api_version, kind, spec):
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "main", "namespace": "shop"}}
    return {"main.yaml": yaml.safe_dump(head | {"spec": spec})}


def owned(api_version, kind, name="web", **containers):
    return wanted(name, kind="StatefulSet", fields={"operator": Ref.of(api_version, kind, "main")}, **containers)


def requests(cpu):
    return {"resources": {"requests": {"cpu": cpu}}}


PROMETHEUS = "monitoring.coreos.com/v1", "Prometheus"
KAFKA = "kafka.strimzi.io/v1beta2", "Kafka"
OTHER = "example.com/v1", "Database"


@pytest.mark.parametrize(
    ("kind", "spec", "container", "after"),
    [
        (
            PROMETHEUS,
            requests("500m") | {"thanos": requests("500m")},
            "prometheus",
            requests("100m") | {"thanos": requests("500m")},
        ),
        (
            KAFKA,
            {"kafka": requests("500m"), "zookeeper": requests("500m")},
            "zookeeper",
            {"kafka": requests("500m"), "zookeeper": requests("100m")},
        ),
        (OTHER, {"a": [requests("500m")], "b": requests("1")}, "db", {"a": [requests("100m")], "b": requests("1")}),
    ],
    ids=["prometheus", "kafka", "other"],
)
def test_operators_resource_is_edited_and_only_its_rollout_can_confirm_that(repository, kind, spec, container, after):
    repository.write(resource(*kind, spec))
    edited = repository.edit(owned(*kind, **{container: "500m -> 100m"}))
    assert (yaml.safe_load(repository.read("main.yaml"))["spec"], "only the rollout confirms" in edited.proof) == (
        after,
        True,
    )


def test_operators_default_is_written_beside_the_new_value(repository):
    repository.write(resource("monitoring.coreos.com/v1", "Alertmanager", {"replicas": 1}))
    repository.lines(owned("monitoring.coreos.com/v1", "Alertmanager", alertmanager="- 200Mi -> 10m"))
    assert yaml.safe_load(repository.read("main.yaml"))["spec"]["resources"]["requests"] == {
        "cpu": "10m",
        "memory": "200Mi",
    }


@pytest.mark.parametrize(
    ("kind", "spec", "containers", "code"),
    [
        (PROMETHEUS, requests("500m"), {"config-reloader": "500m -> 100m"}, "unsupported"),
        (OTHER, {"a": requests("500m"), "b": requests("500m")}, {"db": "500m -> 100m"}, "ambiguous"),
        (OTHER, {"a": requests("500m")}, {"db": "500m -> 100m", "exporter": "500m ->"}, "ambiguous"),
        (OTHER, {"a": requests("1")}, {"db": "500m -> 100m"}, "unsupported"),
    ],
    ids=["no field", "two blocks", "two containers", "no block"],
)
def test_block_that_is_not_surely_the_containers_is_left(repository, kind, spec, containers, code):
    repository.write(resource(*kind, spec))
    assert repository.left(owned(*kind, **containers))[0] == code


def test_shards_of_one_resource_get_the_neediest_ones_value(repository):
    repository.write(resource(*PROMETHEUS, requests("500m")))
    shards = [owned(*PROMETHEUS, f"shard-{n}", prometheus=f"500m -> {n}00m") for n in (1, 3)]
    assert repository.lines(shards[0], neighbours=Neighbours(lambda *_: shards)) == {
        "main.yaml": ["-cpu: 500m", "+cpu: 300m"]
    }


def test_time_limit_keeps_what_was_proved_and_lists_the_rest(repository, monkeypatch):
    for name in ("cart", "web"):
        repository.write({"kustomization.yaml": "resources: [a.yaml]\n", "a.yaml": deployment(name)}, name)
    prove = prover.Prover._try

    def prove_and_run_out(self, tasks):
        objection = prove(self, tasks)
        monkeypatch.setattr(tools.time, "monotonic", lambda: float("inf"))
        return objection

    monkeypatch.setattr(prover, "BATCH", 1)
    monkeypatch.setattr(prover.Prover, "_try", prove_and_run_out)
    edited = edits.edit(repository.root, [wanted("cart"), wanted()], repository.remotes, edits.Fleet())
    monkeypatch.undo()
    assert (list(edited.files), [(s.workload.name, s.code) for s in edited.skipped]) == (
        ["cart/a.yaml"],
        [("web", "time_limit")],
    )
