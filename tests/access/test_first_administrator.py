"""The manual's commands and the printed hint, typed into a shell on a machine where Justright has never run."""

import base64
import os
import pty
import re
import selectors
import signal
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.http import call
from tests.support.waiting import wait_for

PATH = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
FIRST, SECOND = "long and unusual", "longer and more unusual"


def type_in(line, home, password):
    """Runs it on a terminal, and answers what it asks."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = clean_environment(home, PATH=PATH)
    with subprocess.Popen(["sh", "-c", line], cwd=home, env=environment, start_new_session=True, **streams) as shell:
        os.close(theirs)
        shown = ""
        with suppress(OSError), selectors.DefaultSelector() as output:
            output.register(ours, selectors.EVENT_READ)
            while output.select(60) and (more := os.read(ours, 4096).decode()):
                shown += more
                if asked := re.search(r"(Username|Email|Password)[^\n]*: $", shown):
                    answer = {"Username": "admin", "Email": "", "Password": password}[asked[1]]
                    os.write(ours, f"{answer}\n".encode())
        os.close(ours)
        # A command that waits for an answer which never comes must fail the test, and not hang it.
        try:
            shell.wait(60)
        except subprocess.TimeoutExpired:
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, shown


def test_manual_leads_from_an_empty_folder_to_a_login_a_new_password_and_a_removal(spawn, kube, tmp_path):
    def status(name, password):
        header = "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()
        return call(serve, "GET", "/api/v1/clusters/test/namespaces/shop/", Authorization=header).status

    kube.namespace("shop")
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    section = manual[manual.index("**Passwords.**") : manual.index("**OpenID Connect.**")]
    (*first, serving), later = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    for line in first:
        type_in(line, tmp_path, FIRST)
    env = {"PATH": PATH, "JUSTRIGHT_DATA_DIR": None, "HOME": tmp_path}
    serve = spawn("-c", f"cd && exec {serving}", program="sh", kubeconfig=kube.kubeconfig(), env=env).ready()
    wait_for(lambda: status("admin", FIRST) == 200)
    assert status("shop-dev", FIRST) == 200

    statuses = []
    for line in later:
        type_in(line, tmp_path, SECOND)
        statuses.append(status("shop-dev", SECOND))
    assert statuses == [200, 200, 401]


def test_printed_hint_makes_a_user_who_gets_in_from_the_root_under_a_base_path(spawn, kube, page, tmp_path):
    flags = ("--auth=password", "--base-path=/tools/sizing", "--data-dir=my data")
    serve = spawn("dashboard", *flags, kubeconfig=kube.kubeconfig()).says("Make one: ")
    type_in(serve.stdout.partition("Make one: ")[2], tmp_path, FIRST)
    page.goto(serve.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(FIRST)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()
    assert page.url == f"{serve.url}/tools/sizing/"
