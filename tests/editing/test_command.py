"""`justright edit`, on a real API server."""

import json
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from dashboard.cli.edit import edit
from tests.editing.repository import deployment
from tests.exports.conftest import advise
from tests.prometheus.conftest import shop
from tests.sources.deployers import PLATFORM, TEAM, application, install

__all__ = ["advise", "shop"]


@pytest.fixture
def run(app, repository, tmp_path):
    repository.write({"web.yaml": deployment()})

    def run(*flags, status=0):
        own = ["--kubeconfig", app.options.kubeconfig, "--data-dir", str(tmp_path / "data")]
        result = CliRunner().invoke(edit, [str(repository.root), *own, *flags], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def requests(repository):
    return yaml.safe_load(repository.read("web.yaml"))["spec"]["template"]["spec"]["containers"][0]["resources"][
        "requests"
    ]


def test_it_checks_then_edits_and_says_what_it_saved_and_left(kube, advise, repository, run):
    for name in ("web", "cart"):
        kube.deployment("shop", name, replicas=2)
    advise()

    with kube.requests() as seen:
        checked = run("--check", status=1)
    assert (seen.writes, repository.read("web.yaml")) == ([], deployment())
    assert run("--dry-run").stdout == checked.stdout
    subprocess.run(["git", "apply", "--check", "-"], cwd=repository.root, input=checked.stdout_bytes, check=True)
    answer = json.loads(run("--dry-run", "--format", "json", "--resource", "cpu").stdout)
    [change], [skip] = answer["changes"], answer["skipped"]
    assert (change["after"]["requests"], change["files"]) == (
        {"cpu_millicores": 100, "memory_bytes": 512 << 20},
        ["web.yaml"],
    )
    assert (skip["workload"], skip["code"], answer["monthly_saving"]) == ("cart", "no_source", 18.46)

    assert run("-n", "shop").stdout.splitlines() == [
        "web.yaml",
        "  shop deployment/web (app): CPU request 500m → 100m and memory request 512Mi → 256Mi",
        "",
        "Left as they are",
        "  shop deployment/cart: Nothing here renders Deployment shop/cart.",
        "",
        "Edited 1 container in 1 file.",
        "Only the listed values change in the one deployment that Justright knows to use these files. "
        "A use that does not show in the repository or in one cluster was not checked.",
        "That saves 0.80 cores and 0.50 GiB, or 20.01 USD a month.",
    ]
    assert requests(repository) == {"cpu": "100m", "memory": "256Mi"}
    assert "Git has the new values already" in run("--check").stderr


def test_prometheus_advises_a_namespace_that_never_opted_in(kube, shop, repository, run):
    kube.remove_vpa_crd()
    kube.label("Namespace", "shop", {"goldilocks.fairwinds.com/enabled": None})
    shop.deploy()
    assert "--prometheus-url auto" in run(status=2).stderr
    run("--prometheus-url", shop.store.url)
    row = shop.scan()["web"]
    assert requests(repository) == {
        "cpu": f"{row['cpu_millicores']['suggested']}m",
        "memory": f"{row['memory_bytes']['suggested'] >> 20}Mi",
    }


def test_vpa_comes_before_prometheus_as_on_the_pages(app, kube, shop, advise, repository, run):
    shop.deploy(cpu=20, memory=50 << 20)
    advise()
    kube.checkpoint("shop", "goldilocks-web", days=30)
    run("--prometheus-url", shop.store.url)
    assert requests(repository) == {"cpu": "100m", "memory": "256Mi"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--path ..", "There is no .."), ("--values web.yaml", "needs a chart"), ("-n shp", "no namespace shp")],
)
def test_mistake_is_named_and_is_no_diff(kube, advise, run, flags, words):
    kube.deployment("shop", "web")
    advise()
    assert words in run("--check", *flags.split(), status=2).stderr


def test_file_that_cannot_be_read_fails_the_check_and_is_named(kube, advise, repository, run):
    kube.deployment("shop", "web")
    advise()
    repository.write({"web.yaml": deployment() + "a: [\n"})
    assert "Error: shop deployment/web" in run(status=2).stderr
    assert "web.yaml can't be read" in run("--check", status=2).stderr


def test_live_application_of_this_repository_counts_and_another_repositorys_does_not(kube, advise, repository, run):
    install(kube, "Application")
    kube.deployment("shop", "web")
    advise()
    (repository.root / "web.yaml").unlink()
    repository.write({"apps/web/web.yaml": deployment(namespace=None)})
    for arguments in (["init"], ["remote", "add", "origin", "git@git.example.com:platform/deploy"]):
        subprocess.run(["git", *arguments], cwd=repository.root, check=True, capture_output=True)

    def deploy(name, url):
        destination = {"name": "in-cluster", "namespace": name}
        application(kube, name, [], {"source": {"repoURL": url, "path": "apps/web"}, "destination": destination})

    deploy("shop", PLATFORM)
    deploy("lab", TEAM)
    run("--check", "--path", "apps/web", status=1)
    deploy("billing", PLATFORM)
    [skip] = json.loads(run("--format", "json", "--path", "apps/web").stdout)["skipped"]
    assert (skip["code"], "the Application argocd/billing for billing on test" in skip["cause"]) == ("shared", True)


def test_it_names_the_hold_of_a_workload_that_it_leaves(kube, advise, run):
    kube.deployment("shop", "web", replicas=2)
    kube.hpa("shop", "web", "web", cpu=70)
    advise()
    assert "shop deployment/web (app): HPA. The CPU request stays, because" in run("--resource", "cpu").stdout
