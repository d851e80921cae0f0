"""Generated requests against a running server: no 500, and no answer outside the schema."""

import subprocess
import sysconfig
from pathlib import Path

from tests.support.http import api

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_request_breaks_the_api_or_its_schema(spawn, tmp_path):
    demo = spawn("demo").ready()
    row = api(demo, "recommendations/?verdict=over&kind=Deployment")["results"][0]
    # Generated names would hardly ever get past the 404.
    names = {"cluster": "demo", "namespace": row["namespace"], "kind": "deployment", "name": row["workload"]}
    lines = [f'"path.{name}" = "{value}"' for name, value in names.items()]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    command = [Path(sysconfig.get_path("scripts")) / "schemathesis", "run", f"{demo.url}/api/v1/schema/"]
    options = [f"--checks={CHECKS}", "--phases=examples,fuzzing", "--max-examples=20", "--seed=1", "--no-color"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    assert api(demo, "activity/?outcome=refused&limit=1")["count"] > 5
