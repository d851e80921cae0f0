"""An edit resizes no deployment that it does not name, wherever Justright can learn of one."""

import pytest
import yaml

from collectors.gitops.values import Deployment, GitLocation
from tests.editing.repository import CHART, deployment, wanted

URL = "https://git.example.com/platform/deploy.git"
NEW_KEY = ["+server:", "+resources:", "+requests:", "+cpu: 100m"]
FOLDER = {"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": deployment(namespace=None)}


def live(source, namespace="shop", *, name="web", cluster="test", is_trusted=True):
    """An Application that only a cluster has."""
    spec = {"source": {"repoURL": URL} | source, "destination": {"namespace": namespace}}
    location = GitLocation(URL, source.get("path", ""), kind="Application", namespace="argocd", name=name, spec=spec)
    return Deployment(cluster, namespace, location, is_trusted)


def flux(name, path, *, cluster="test", **spec):
    location = GitLocation(URL, path, kind="Kustomization", namespace="flux-system", name=name, spec=spec)
    return Deployment(cluster, "", location)


def entry(path, namespace="shop", cluster="test"):
    return Deployment(cluster, namespace, GitLocation(URL, path))


def of(deployment):
    return wanted(namespace=deployment.namespace or "shop", source=deployment.location, cluster=deployment.cluster)


def application(name, namespace, source, /, **destination):
    spec = {"source": {"repoURL": URL} | source, "destination": {"namespace": namespace} | destination}
    return yaml.safe_dump(
        {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec}
    )


def application_set(name, source, *generators, server="{{server}}"):
    template = {"metadata": {"name": name}, "spec": {"source": source, "destination": {"server": server}}}
    spec = {"generators": list(generators) or [{"clusters": {}}], "template": template}
    manifest = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"}}
    return yaml.safe_dump(manifest | {"spec": spec})


def flux_manifest(name, path):
    head = "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"
    return f"{head}metadata: {{name: {name}, namespace: flux-system}}\nspec:\n  path: {path}\n"


@pytest.fixture
def chart(repository):
    repository.write(CHART, "charts/web")


@pytest.mark.parametrize("folder", ["charts/web", "charts", "deploy"])
def test_stagings_advice_stays_out_of_the_defaults_that_production_has(repository, chart, folder):
    repository.write({"staging.yaml": "server: {}\n", "production.yaml": "server: {a: 1}\n"}, folder)
    assert repository.left()[0] == repository.left(path="charts/web")[0] == "ambiguous"
    assert repository.left(values=["charts/web/values.yaml"])[0] == "shared"

    repository.write(
        {
            "app.yaml": application(
                "web", "shop", {"path": "charts/web", "helm": {"valueFiles": [f"/{folder}/staging.yaml"]}}
            )
        }
    )
    assert list(repository.lines()) == [f"{folder}/staging.yaml"]


def test_defaults_are_edited_only_for_a_named_chart_or_a_known_user(repository, chart):
    code, cause = repository.left()
    assert (code, "name the chart with --path" in cause) == ("shared", True)
    assert repository.left(path="charts")[0] == "shared"
    assert list(repository.lines(of(live({"path": "charts/web"})))) == ["charts/web/values.yaml"]
    repository.write(CHART, "charts/web")
    assert list(repository.lines(of(entry("charts/web")))) == ["charts/web/values.yaml"]


@pytest.mark.parametrize(
    "other",
    [
        live({"path": "charts/web"}, "billing", name="cache"),
        live({"path": "charts/web"}, cluster="other"),
        live(
            {"path": "charts/web", "helm": {"valuesObject": {"server": {"resources": {"requests": {"cpu": "2"}}}}}},
            "lab",
            name="lab",
        ),
        live({"path": "charts/web", "helm": {"valueFiles": ["missing.yaml"]}}, "lab", name="lab"),
        entry("charts/web", "billing"),
        entry("charts/web", cluster="other"),
        Deployment(
            "test",
            "lab",
            GitLocation(
                URL,
                "charts/web",
                kind="HelmRelease",
                namespace="lab",
                name="a",
                spec={"chart": {"spec": {"chart": "charts/web", "sourceRef": {"kind": "GitRepository"}}}},
            ),
        ),
    ],
    ids=["team", "cluster", "overriding", "unrenderable", "paths", "paths elsewhere", "release"],
)
def test_defaults_that_another_deployment_has_are_left(repository, chart, other):
    for own in (live({"path": "charts/web"}), entry("charts/web")):
        code, cause = repository.left(of(own), deployments=[other])
        assert (code, str(other) in cause) == ("shared", True), cause


def test_application_in_the_checkout_takes_the_values_of_a_shared_chart(repository, chart):
    repository.write({"app.yaml": application("web", "shop", {"path": "charts/web"})})
    own = live({"path": "charts/web"})
    others = [own, live({"path": "charts/web"}, "billing", name="cache")]
    assert repository.lines(of(own), deployments=others) == {"app.yaml": ["+helm:", "+valuesObject:", *NEW_KEY]}


def test_application_of_the_same_name_with_other_values_is_another_deployment(repository, chart):
    staging = {"path": "charts/web", "helm": {"valuesObject": {"host": "staging"}}}
    repository.write({"app.yaml": application("web", "shop", staging)})
    production = live(staging | {"helm": {"valuesObject": {"host": "production"}}})
    assert repository.left(of(production))[0] == "shared"


@pytest.mark.parametrize("resources", ["../billing", "../billing/web.yaml"])
@pytest.mark.parametrize(
    "billing",
    [live({"path": "billing"}, "billing", name="billing"), entry("billing", "billing"), flux("billing", "billing")],
    ids=["argo", "paths", "flux"],
)
def test_folder_that_is_a_base_and_is_deployed_too_gets_no_edit(repository, billing, resources):
    repository.write(FOLDER if resources == "../billing" else {"web.yaml": FOLDER["web.yaml"]}, "billing")
    repository.write({"shop/kustomization.yaml": f"namespace: shop\nresources: [{resources}]\n"})
    assert list(repository.lines(of(entry("shop")), deployments=[billing])) == ["shop/kustomization.yaml"]


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (entry("web"), entry("web", cluster="other")),
        (entry("web"), entry("web", "lab")),
        (entry("web"), entry("web", cluster=None)),
        (entry("web"), live({"path": "web"}, cluster="other")),
        (flux("web", "web"), flux("web", "web", cluster="other")),
        (flux("web", "web"), entry("web", cluster="other")),
        (live({"path": "web"}), live({"path": "web"}, name="web-eu", cluster="https://eu.example.com")),
        (live({"path": "web"}), Deployment("other", "", GitLocation(URL, "web", kind="RootSync", name="root"))),
    ],
    ids=["paths", "namespaces", "any cluster", "paths and argo", "flux", "flux and paths", "hub", "config sync"],
)
@pytest.mark.parametrize("files", [FOLDER, {"web.yaml": FOLDER["web.yaml"]}], ids=["kustomize", "plain"])
def test_folder_that_goes_to_two_places_is_left(repository, files, own, other):
    repository.write(files, "web")
    code, cause = repository.left(of(own), deployments=[own, other])
    assert (code, str(other) in cause) == ("shared", True), cause


def test_one_deployment_that_is_known_in_several_ways_counts_once(repository):
    repository.write({"apps/shop/web.yaml": deployment(), "apps/lab/web.yaml": deployment(namespace="lab")})
    repository.write({"cluster/apps.yaml": flux_manifest("root", "./cluster") + flux_manifest("apps", "./apps")})
    known = [flux("apps", "apps"), flux("root", "cluster"), entry("apps/shop"), entry("apps", "lab")]
    for own in (known[0], known[2]):
        repository.write({"apps/shop/web.yaml": deployment()})
        edited = repository.edit(of(own), deployments=known)
        assert (list(edited.files), "in the one deployment" in edited.proof) == (["apps/shop/web.yaml"], True)


def test_each_clusters_root_tells_which_manifest_is_its_own(repository):
    repository.write(FOLDER, "web")
    known = []
    for name in ("test", "other"):
        repository.write({f"{name}/all.yaml": flux_manifest("root", name) + flux_manifest("web", "./web")})
        known += [flux("web", "web", cluster=name), flux("root", name, cluster=name)]
    assert list(repository.lines(of(known[0]), deployments=known)) == ["test/all.yaml"]


def test_root_that_two_clusters_apply_leaves_no_place_for_one(repository):
    repository.write(FOLDER, "web")
    repository.write({"all/all.yaml": flux_manifest("root", "all") + flux_manifest("web", "./web")})
    known = [flux("web", "web"), flux("root", "all"), flux("root", "all", cluster="other")]
    assert repository.left(of(known[0]), deployments=known)[0] == "shared"


def test_paths_of_two_clusters_each_lead_to_their_own_application(repository, chart):
    known = [entry("charts/web"), entry("charts/web", cluster="other")]
    for name in ("test", "other"):
        source = {"path": "charts/web", "helm": {"releaseName": "web"}}
        repository.write({f"{name}.yaml": application(f"web-{name}", "shop", source, name=name)})
    assert list(repository.lines(of(known[0]), deployments=known)) == ["test.yaml"]


def test_chart_that_an_untrusted_application_names_is_not_fetched(repository, chart):
    asked = []
    repository.remotes = type(repository.remotes)(asked.append, repository.remotes.clone)
    repository.write({"shop.yaml": "a: 1\n"})
    own = live({"path": "charts/web", "helm": {"valueFiles": ["/shop.yaml"]}})
    source = {"repoURL": "https://charts.example.com", "chart": "a", "helm": {"valueFiles": ["$values/shop.yaml"]}}
    other = live(source, "lab", name="lab", is_trusted=False)
    assert (repository.left(of(own), deployments=[other])[0], asked) == ("shared", [])


CLUSTERS = {"list": {"elements": [{"cluster": "eu", "env": "prod"}, {"cluster": "us", "env": "prod"}]}}
BY_FOLDER = {"git": {"directories": [{"path": "apps/*"}]}}


@pytest.mark.parametrize(
    ("manifest", "is_shared"),
    [
        (application_set("{{name}}-web", {"path": "apps/prod"}), True),
        (application_set("{{ .name }}", {"path": "apps/{{ index .metadata.labels `env` }}"}), True),
        (application_set("{{cluster}}", {"path": "apps/{{env}}"}, CLUSTERS), True),
        (
            application_set(
                "{{path.basename}}-{{name}}",
                {"path": "{{path}}"},
                {"matrix": {"generators": [BY_FOLDER, {"clusters": {}}]}},
            ),
            True,
        ),
        (application_set("{{name}}", {"path": "{{ .source }}"}), True),
        (
            application_set("{{name}}", {"path": "apps/prod"}).replace("kind:", "{{- if .Values.on }}\nkind:")
            + "{{- end }}\n",
            True,
        ),
        (application_set("{{values.env}}-{{name}}", {"path": "apps/{{nameNormalized}}"}), False),
        (application_set("{{path.basename}}", {"path": "{{path}}"}, BY_FOLDER, server="in-cluster"), False),
        (application_set("{{cluster}}", {"path": "other/{{env}}"}, CLUSTERS), False),
    ],
    ids=["literal", "label", "list", "matrix", "unknown", "template", "by cluster", "by folder", "elsewhere"],
)
def test_folder_that_an_application_set_may_send_to_several_clusters_is_left(repository, manifest, is_shared):
    repository.write(FOLDER, "apps/prod")
    repository.write({"set.yaml": manifest})
    for own in (live({"path": "apps/prod"}), entry("apps/prod")):
        repository.write(FOLDER, "apps/prod")
        edited = repository.edit(of(own))
        assert ([skip.code for skip in edited.skipped], bool(edited.files)) == (["shared"] * is_shared, not is_shared)


def test_application_set_leaves_each_cluster_its_own_value_file(repository, chart):
    def source(*files):
        return {"path": "charts/web", "helm": {"valueFiles": list(files), "ignoreMissingValueFiles": True}}

    repository.write({"envs/prod.yaml": CHART["values.yaml"]})
    repository.write({"set.yaml": application_set("{{cluster}}", source("/envs/{{env}}.yaml"), CLUSTERS)})
    assert repository.left(of(live(source("/envs/prod.yaml"))))[0] == "shared"

    files = "/envs/{{env}}.yaml", "/clusters/{{cluster}}.yaml"
    repository.write({"set.yaml": application_set("{{cluster}}", source(*files), CLUSTERS)})
    assert repository.lines(of(live(source("/envs/prod.yaml", "/clusters/eu.yaml")))) == {"clusters/eu.yaml": NEW_KEY}


HELMFILE = """\
environments: {staging: {}, production: {}}
---
templates:
  default: &default
    chart: ../charts/web
    installed: {{ .Values | get "installed" true }}
    values:
      - common.yaml
      {{- if true }}
      - "{{ .Environment.Name }}.yaml"
      {{- end }}
      - "{{`{{ .Release.Name }}`}}.yaml"
releases:
  - {name: web, <<: *default}
"""


@pytest.mark.parametrize(
    ("helmfile", "own"),
    [
        (HELMFILE, ["staging.yaml"]),
        (HELMFILE + "  - {name: canary, inherit: [{template: default}]}\n", []),
        (HELMFILE.partition("---\n")[2], ["staging.yaml"]),
        (
            "releases:\n- {name: a, chart: ../charts/web, values: [common.yaml, staging.yaml]}\n"
            "- {name: b, chart: ../charts/web, values: [common.yaml, web.yaml]}\n",
            ["staging.yaml", "web.yaml"],
        ),
        ("releases: [\n  ../charts/web common.yaml staging.yaml web.yaml\n", []),
    ],
    ids=["environments", "two releases", "environments elsewhere", "plain", "unreadable"],
)
def test_only_a_file_that_a_helmfile_sends_to_one_release_is_edited(repository, chart, helmfile, own):
    names = ["common.yaml", "staging.yaml", "web.yaml"]
    repository.write({"helmfile.yaml": helmfile} | dict.fromkeys(names, "a: 1\n"), "deploy")
    assert repository.left(values=["charts/web/values.yaml"])[0] == "shared"
    edited = []
    for name in names:
        edited += repository.edit(values=[f"deploy/{name}"]).files
    assert edited == [f"deploy/{name}" for name in own]


def test_helmfiles_only_release_is_another_user_of_an_applications_chart(repository, chart):
    repository.write({"helmfile.yaml": "releases: [{name: lab, chart: charts/web}]\n"})
    assert repository.left(of(live({"path": "charts/web"})))[0] == "shared"


def test_path_that_is_given_for_several_namespaces_is_one_deployment(repository):
    repository.write(FOLDER, "web")
    edited = repository.edit(wanted(), wanted("cart", "lab"), path="web")
    assert (list(edited.files), [skip.code for skip in edited.skipped]) == (["web/web.yaml"], ["no_source"])
