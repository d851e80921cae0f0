"""The alert rules, as Prometheus evaluates them."""

import subprocess
from pathlib import Path

from tests.deploy.chart import CHART
from tests.support.programs import find


def test_alerts_fire_once_and_only_when_due():
    for command in (
        ["check", "rules", CHART / "alerts.yaml"],
        ["test", "rules", Path(__file__).with_name("alerts.yaml")],
    ):
        result = subprocess.run([find("promtool"), *command], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
