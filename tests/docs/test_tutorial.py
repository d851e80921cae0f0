"""The tutorial's commands, taken from the page and run against a real API server, Prometheus and Gitea."""

import os
import re
import shlex
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest
import yaml

from tests.proposals.checkouts import Checkout
from tests.resizes.rollouts import replace_pods
from tests.support.environment import clean_environment
from tests.support.gitea import Gitea
from tests.support.programs import find
from tests.support.series import MI, container_usage
from tests.support.servers import free_port
from tests.support.waiting import wait_for
from tests.support.workloads import container

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
# A block of commands, and the block right after it if that shows what they print.
STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```(?:text|diff|json)\n(.*?)```)?", re.DOTALL)


class Terminal:
    """Runs blocks of commands in one folder, and keeps what they export."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = environment

    def run(self, commands):
        script = f"{commands}\nenv -0 > .environment"
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], **options)
        assert done.returncode == 0, f"{commands}\n{done.stdout}{done.stderr}"
        variables = (self.folder / ".environment").read_text().split("\0")[:-1]
        self.environment = dict(variable.split("=", 1) for variable in variables)
        return done.stdout

    def expect(self, commands, shown):
        """The page may show only some lines. It tells the reader to repeat a read of the API."""
        deadline = time.monotonic() + (60 if "curl" in commands else 0)
        while True:
            printed = self.run(commands)
            missing = set(shown.splitlines()) - set(printed.splitlines())
            if not missing or time.monotonic() > deadline:
                break
            time.sleep(0.3)
        assert not missing, f"{commands}printed:\n{printed}"


@pytest.fixture
def web(kube, prometheus):
    """Two pods that each request a core and 1Gi, and have used 200m and 400Mi for eight days."""
    kube.remove_vpa_crd()
    kube.namespace("shop")
    kube.namespace("monitoring")
    kube.service("monitoring", "prometheus", prometheus)
    deployment = kube.deployment("shop", "web", [container(cpu="1", memory="1Gi")], replicas=2)
    now = int(time.time()) // 60 * 60
    for pod in kube.pods(deployment):
        name = pod["metadata"]["name"]
        prometheus.write(container_usage("shop", name, "app", now - 200 * 3600, now + 1, 200, 400 * MI, scrape=120))
    return deployment


@pytest.fixture
def gitea(web, tmp_path):
    """Has the Deployment's manifest in the repository platform/deploy."""
    spec = {key: web["spec"][key] for key in ("replicas", "selector", "template")}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"}}
    with Gitea() as server:
        server.call("POST", "user/repos", {"name": "deploy"})
        url = f"http://{server.user}:{server.token}@127.0.0.1:{server.port}/platform/deploy.git"
        text = yaml.safe_dump(manifest | {"spec": spec}).replace("cpu: '1'", "cpu: 1000m")
        Checkout(tmp_path / "first", url, {"apps/shop/web.yaml": text})
        wait_for(lambda: not server.call("GET", "repos/platform/deploy")["empty"], what="the first push")
        yield server


def test_the_tutorial_leads_from_a_scan_to_a_merged_pull_request(kube, web, gitea, spawn, tmp_path):
    port = free_port()
    folders = [sysconfig.get_path("scripts"), *(str(find(name).parent) for name in ("kubectl", "jq", "curl"))]
    variables = {
        "PATH": os.pathsep.join([*folders, os.environ["PATH"]]),
        "KUBECONFIG": kube.kubeconfig(),
        "DEPLOY_TOKEN": gitea.token,
        "JUSTRIGHT_DATA_DIR": tmp_path / "data",
    }
    terminal = Terminal(tmp_path, clean_environment(tmp_path, **variables))
    text = TUTORIAL.read_text().replace("https://git.example.com", gitea.url).replace(":8080", f":{port}")

    def merge():
        return gitea.request("POST", "repos/platform/deploy/pulls/1/merge", {"Do": "squash"}).status < 300

    for commands, shown in STEP.findall(text):
        if commands.startswith("justright serve"):
            words = shlex.split(commands)[1:]
            # It runs in a folder of its own.
            arguments = [tmp_path / word if word.endswith(".yaml") else word for word in words]
            spawn(*arguments, port=port, data_dir=tmp_path / "data", env=terminal.environment).ready()
        elif "kubectl apply" in commands:
            # The test stands in for the reviewer, and then for the controllers.
            wait_for(merge, what="the merge")
            terminal.run(commands)
            containers = kube.get("Deployment", "shop", "web")["spec"]["template"]["spec"]["containers"]
            replace_pods(kube, web, containers)
        else:
            terminal.expect(commands, shown)

    assert gitea.call("GET", "repos/platform/deploy/pulls/1")["merged"]
    running = [pod["spec"]["containers"][0]["resources"]["requests"] for pod in kube.pods(web)]
    assert running == [{"cpu": "225m", "memory": "440Mi"}] * 2
