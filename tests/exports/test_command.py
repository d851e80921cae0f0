"""`justright summary` takes the selection, and gives the API's files."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from dashboard.cli.summary import summary
from tests.api.support import SHOP
from tests.fixtures import ENABLED
from tests.support.workloads import container


@pytest.fixture
def run(app, kube, tmp_path):
    kube.namespace("shop", labels=ENABLED)
    kube.hpa("shop", "web", kube.deployment("shop", "web", [container("app", "200m", "512Mi")]), cpu=40)
    kube.deployment("shop", "cart", [container("app", "2", "512Mi")])
    app.sync()
    for vpa in kube.vpas("shop"):
        kube.recommend("shop", vpa, {"app": ("100m", "256Mi")})
        kube.checkpoint("shop", vpa, days=8)
    app.sync()
    return lambda text: CliRunner().invoke(
        summary, ["--kubeconfig", str(tmp_path / "kubeconfig"), *text.split()], catch_exceptions=False
    )


def test_the_component_and_the_report_are_those_of_the_api(run, client, spawn, tmp_path):
    flags, query = "-n shop --workload web --resource cpu --hpa retarget", "workload=web&resource=cpu&hpa=retarget"
    file = tmp_path / "shop.zip"
    process = spawn("summary", *flags.split(), "--format", "kustomize", "-f", file, kubeconfig=tmp_path / "kubeconfig")
    assert (process.wait(), process.stderr) == (0, "")
    assert file.read_bytes() == client.get(f"/api/v1/{SHOP}patches/?{query}").content

    printed, served = run(f"{flags} --format markdown").stdout, client.get(f"/api/v1/{SHOP}report/?{query}").text
    assert printed.partition("## Changes")[2] == served.partition("## Changes")[2]
    assert "goes from 40% to 80%" in printed


def test_rows_follow_the_selection(run):
    def suggested(flags):
        rows = csv.DictReader(io.StringIO(run(f"--format csv {flags}").stdout))
        return {
            row["workload"]: (row["cpu_suggested_millicores"], int(row["memory_suggested_bytes"]) >> 20) for row in rows
        }

    assert suggested("") == {"cart": ("100", 256), "web": ("200", 256)}
    assert suggested("--min-saving 5") == {"cart": ("100", 256)}
    assert suggested("--workload deploy/web --resource CPU --hpa retarget") == {"web": ("100", 512)}
    assert list(json.loads(run("--workload cart").stdout)["Namespaces"]["shop"]["workloads"]) == ["cart"]


def test_what_cannot_be_exported_gives_the_cause_and_keeps_the_old_file(run, kube, tmp_path):
    (file := tmp_path / "old").write_text("old")
    for flags, code, cause in (
        ("--format csv --workload crat", 2, "did you mean cart?"),
        ("--format csv --min-saving 2,50", 2, "without a comma"),
        ("--resource cpu", 2, "Give a --format"),
        ("--format markdown", 2, "Give --namespace"),
        ("--format kustomize -n shop --min-saving 1000", 1, "There is nothing to change in shop"),
        (f"--format kustomize -n shop --kubeconfig {kube.restricted({'cronjobs': ['list']})}", 1, "could take"),
    ):
        result = run(f"{flags} -f {file}")
        assert (result.exit_code, cause in result.stderr, file.read_text()) == (code, True, "old"), flags
