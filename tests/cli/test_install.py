"""An installed copy, away from the checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support.http import call

ROOT = Path(__file__).parents[2]


def test_wheel_runs_the_demo_with_its_styles(spawn, tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    home = tmp_path / "venv"
    venv.create(home)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        home / "bin/python",
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
    ]
    subprocess.run([*pip, wheel], check=True)
    # The dependencies are borrowed. A path file adds only that folder, and not the checkout that it points to.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    demo = spawn("serve", "--or-demo", program=home / "bin/justright").ready()

    assert "This is the demo" in demo.stdout
    assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', call(demo, "GET", "/").data.decode())
    assert {Path(asset.partition("?")[0]).suffix for asset in assets} >= {".css", ".js"}
    assert {call(demo, "GET", asset).status for asset in assets} == {200}
    assert demo.stop() == 0
