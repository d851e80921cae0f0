"""Layouts in which a deployment is easy to miss, a safe file easy to refuse, or a secret easy to quote."""

import pytest
import yaml
from msgspec.structs import replace

from collectors.gitops.edits import edit
from collectors.gitops.values import Deployment, Fleet, GitLocation
from tests.editing.repository import CHART, USUAL, deployment, wanted
from tests.editing.test_manifests import HPA, Hpa, Offer
from tests.editing.test_other_deployments import (
    FOLDER,
    URL,
    application,
    application_set,
    entry,
    flux,
    flux_manifest,
    live,
    of,
)
from tests.editing.test_shared_lines import BOTH, asking

SORTED = yaml.safe_dump(yaml.safe_load(deployment(namespace=None)))
BY_HAND = FOLDER | {"web.yaml": deployment(namespace=None, app="image: a\n" + USUAL)}
KUSTOMIZATION = {"kustomization.yaml": "resources: [web.yaml]\n"}


def server(repository, *changes, known=(), **options):
    """Edits as a proposal does."""
    return edit(repository.root, changes, repository.remotes, Fleet(tuple(known)), **options)


def said(edited):
    assert edited.skipped
    return " ".join([edited.proof, *(skip.cause for skip in edited.skipped)])


def done(edited):
    assert (bool(edited.files), edited.skipped) == (True, ())


def listing(*elements):
    return {"list": {"elements": list(elements)}}


def test_folder_that_a_sets_two_lists_both_name_stays(repository):
    repository.write(FOLDER, "apps/prod")
    lists = listing({"cluster": "eu", "env": "prod"}), listing({"cluster": "us", "env": "prod"})
    repository.write({"set.yaml": application_set("{{cluster}}", {"path": "apps/{{env}}"}, *lists)})
    assert not server(repository, of(live({"path": "apps/prod"}))).files


def test_set_variable_namespace_is_not_the_clusters_name(repository):
    repository.write(FOLDER, "apps/test")
    matrix = {"matrix": {"generators": [{"clusters": {}}, listing({"namespace": "shop"}, {"namespace": "lab"})]}}
    repository.write({"set.yaml": application_set("{{name}}-{{namespace}}", {"path": "apps/{{name}}"}, matrix)})
    assert not server(repository, of(entry("apps/test"))).files


def test_sets_folder_that_is_anothers_base_stays(repository):
    repository.write(FOLDER, "envs/prod")
    repository.write({"envs/canary/kustomization.yaml": "resources: [../prod]\n"})
    generator = listing({"env": "prod", "url": "https://prod"}, {"env": "canary", "url": "https://canary"})
    repository.write({"set.yaml": application_set("{{env}}", {"path": "envs/{{env}}"}, generator, server="{{url}}")})
    assert list(server(repository, of(live({"path": "envs/canary"}))).files) == ["envs/canary/kustomization.yaml"]


def test_folder_that_an_unknown_generator_may_name_stays(repository):
    repository.write(FOLDER, "apps/prod")
    generators = (
        listing({"name": "lab", "env": "lab"}),
        {"git": {"repoURL": "https://x/inventory", "files": [{"path": "c/*.json"}]}},
    )
    repository.write({"set.yaml": application_set("{{name}}", {"path": "apps/{{env}}"}, *generators)})
    assert not server(repository, of(live({"path": "apps/prod"}))).files


@pytest.mark.parametrize("files", [FOLDER, CHART], ids=["kustomize", "chart"])
def test_top_folder_that_another_application_names_stays(repository, files):
    repository.write(files)
    repository.write({"argocd/prod.yaml": application("web-prod", "shop", {"path": "."}, name="prod")})
    assert not server(repository, of(live({"path": "."}))).files


def test_kustomization_that_a_helmfile_deploys_twice_stays(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {"helmfile.yaml": "environments: {staging: {}, production: {}}\n---\nreleases: [{name: web, chart: ./web}]\n"}
    )
    assert not server(repository, of(entry("web"))).files


def test_values_of_a_helmfile_that_includes_its_environments_stay(repository):
    repository.write(CHART, "charts/web")
    repository.write(
        {
            "helmfile.yaml.gotmpl": '{{ readFile "environments.yaml" }}\n---\n'
            "releases:\n- {name: web, chart: charts/web, values: [config/web.yaml]}\n",
            "environments.yaml": "environments: {staging: {}, production: {}}\n",
            "config/web.yaml": "a: 1\n",
        }
    )
    own = Deployment("test", "shop", GitLocation(URL, "charts/web", values=("config/web.yaml",)))
    assert not server(repository, of(own)).files


def test_chart_that_requirements_yaml_names_is_shared(repository):
    repository.write(CHART, "charts/web")
    repository.write(
        {
            "prod/Chart.yaml": "apiVersion: v1\nname: prod\nversion: 1.0.0\n",
            "prod/requirements.yaml": "dependencies: [{name: web, version: 1.0.0, repository: "
            "'file://../charts/web'}]\n",
        }
    )
    other = live({"path": "prod"}, cluster="other")
    assert not server(repository, of(live({"path": "charts/web"})), known=[other]).files


def test_folder_named_build_is_not_output_of_another_cluster(repository):
    for name in ("staging", "prod"):
        repository.write(KUSTOMIZATION | {"web.yaml": SORTED}, f"apps/build-agent/{name}")
    edited = server(repository, of(live({"path": "apps/build-agent/staging"})))
    assert list(edited.files) == ["apps/build-agent/staging/web.yaml"]


def test_folder_that_a_variable_path_may_name_stays(repository):
    repository.write(FOLDER, "apps/prod")
    repository.write({"clusters/us/apps.yaml": flux_manifest("apps-us", "./apps/${env}")})
    assert not server(repository, of(flux("apps", "apps/prod"))).files


def test_shared_line_is_not_cut_without_its_users_hpa(repository):
    repository.write(
        {"web.yaml": FOLDER["web.yaml"], "hpa.yaml": HPA, "kustomization.yaml": "resources: [web.yaml, hpa.yaml]\n"},
        "web",
    )
    other = replace(asking(BOTH[1], "500m 512Mi -> 250m"), retargets=(Offer(Hpa("web", "cpu", 20), {"app": 250}, 40),))
    edited = server(repository, asking(BOTH[0], "500m 512Mi -> 100m"), other, known=BOTH)
    assert list(edited.files) != ["web/web.yaml"]


def test_application_in_an_unrenderable_chart_counts(repository):
    repository.write(FOLDER, "web")
    text = application("web-prod", "shop", {"path": "web"}, name="CLUSTER").replace(
        "CLUSTER", '{{ required "x" .Values.cluster }}'
    )
    repository.write({"Chart.yaml": CHART["Chart.yaml"], "templates/web.yaml": text}, "bootstrap")
    assert "web/web.yaml" not in server(repository, of(live({"path": "web"}))).files


def test_application_beside_a_plugin_counts(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {
            "kustomization.yaml": "resources: [web.yaml]\ngenerators: [ksops.yaml]\n",
            "ksops.yaml": "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: s}\nfiles: []\n",
            "web.yaml": application("web-prod", "shop", {"path": "web"}, name="prod"),
        },
        "clusters/prod",
    )
    assert "web/web.yaml" not in server(repository, of(live({"path": "web"}))).files


def test_kustomization_beside_a_downloaded_manifest_counts(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {
            "kustomization.yaml": "resources: [apps.yaml, "
            "'https://github.com/example/x/releases/download/v1/crds.yaml']\n",
            "apps.yaml": flux_manifest("web-prod", "./web"),
        },
        "clusters/prod",
    )
    assert "web/web.yaml" not in server(repository, of(flux("web", "web"))).files


def test_unrelated_helmfile_stops_nothing(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {
            "infra/helmfile.yaml": "environments:\n  prod:\n    values:\n    - releases:\n        redis: {}\n"
            "---\nreleases: [{name: redis, chart: bitnami/redis}]\n"
        }
    )
    done(server(repository, of(entry("web"))))


def test_odd_unrelated_files_stop_nothing(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {
            ".gitattributes": "!x linguist-generated\n[attr]gen linguist-generated\n*.[ch linguist-generated\n"
            "foo\\ bar linguist-generated\n",
            "ansible/site.yaml": "- hosts: all\n  vars: {a: !vault x}\n  tasks: [{k8s: {kind: ApplicationSet}}]\n",
            "tpl/kustomization.yaml": "resources:\n- {{ cookiecutter.name }}.yaml\n",
            "tpl/app.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {{ name }}\n",
            "old/kustomization.yaml": "",
            "old2/Chart.yaml": "",
        }
    )
    done(server(repository, of(entry("web"))))


def test_dashboard_in_jsonnet_is_not_the_source(repository):
    repository.write(BY_HAND, "apps/shop")
    repository.write({"apps/monitoring/web.jsonnet": "{title: 'web', expr: 'kube_deployment_status_replicas'}\n"})
    done(server(repository, of(entry("apps/shop"))))


def test_comment_about_a_generated_secret_marks_nothing(repository):
    repository.write(
        FOLDER | {"web.yaml": "# The shop. Its TLS secret is generated by cert-manager.\n" + FOLDER["web.yaml"]}, "web"
    )
    done(server(repository, of(entry("web"))))


def test_equal_manifests_of_two_clusters_are_not_built_from_each_other(repository):
    for name in ("staging", "prod"):
        repository.write(KUSTOMIZATION | {"web.yaml": SORTED}, f"envs/{name}")
    done(server(repository, of(live({"path": "envs/staging"}))))


def test_checksum_of_the_values_may_change_with_the_resize(repository):
    template = CHART["templates/all.yaml"].replace(
        "          template:\n",
        "          template:\n            metadata: {annotations: {checksum/values: {{ toJson .Values | "
        "sha256sum | quote }} }}\n",
    )
    repository.write(CHART | {"templates/all.yaml": template}, "chart")
    done(server(repository, of(live({"path": "chart"}))))


@pytest.mark.parametrize("value", ["*hunter2", "[hunter2"])
def test_yaml_error_quotes_no_password(repository, value):
    repository.write(
        {
            "shop/web.yaml": deployment()
            + f"---\napiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  password: {value}\n"
        }
    )
    assert "hunter2" not in said(server(repository, of(entry("shop"))))


def test_login_in_a_charts_address_is_not_quoted(repository):
    repository.write(
        CHART
        | {
            "Chart.yaml": CHART["Chart.yaml"] + "dependencies: [{name: db, version: 1.0.0, repository: "
            "'https://ci:hunter2@charts.example.com/x?token=hunter3'}]\n"
        },
        "shop",
    )
    assert "hunter" not in said(server(repository, of(live({"path": "shop"}))))


def test_namespace_named_like_the_clusters_folder_sees_no_more(repository):
    repository.write(
        {
            "web.yaml": deployment(namespace="prod"),
            "kustomization.yaml": "resources: [web.yaml, billing]\n",
            "billing/kustomization.yaml": "resources: [acquisition-of-acme.yaml]\n",
        },
        "clusters/prod",
    )
    own = flux("apps", "clusters/prod")
    assert "acme" not in said(server(repository, wanted(namespace="prod", source=own.location)))


def test_supposed_source_is_not_named_to_the_team(repository):
    repository.write({"web.yaml": SORTED}, "rendered")
    repository.write(KUSTOMIZATION | {"web.yaml": SORTED.replace("512Mi", "1Gi")}, "acme")
    assert "acme" not in said(server(repository, of(live({"path": "rendered"}))))


def test_ambiguity_names_no_other_teams_folder(repository):
    repository.write(FOLDER, "tenants/shop")
    repository.write(FOLDER, "tenants/acme")
    assert "acme" not in said(server(repository, of(entry("tenants"))))


def test_own_deployer_in_a_folder_that_does_not_render_is_no_other(repository):
    repository.write(FOLDER, "web")
    repository.write(
        {"kustomization.yaml": "resources: [apps.yaml, missing]\n", "apps.yaml": flux_manifest("web", "./web")}, "prod"
    )
    done(server(repository, of(flux("web", "web"))))
