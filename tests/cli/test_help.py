import re

import pytest
from click.testing import CliRunner

from dashboard.cli import help, justright
from dashboard.config.flags import FLAGS, GROUPS

NAMES = {flag.opts[0] for flag in FLAGS}


def listed(command):
    text = CliRunner().invoke(justright, [command, "--help"]).output
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("command", ["edit", "scan", "summary", "savings", "sync", "create-vpas", "worker"])
def test_command_that_serves_no_page_lists_no_flag_of_the_site(command):
    assert "--context" in listed(command)
    assert not listed(command) & {"--oidc-client-secret", "--port", "--grants"}


def test_own_flags_are_listed_and_serve_lists_all():
    assert {"--check", "--dry-run", "--workload", "--prometheus-url"} <= listed("edit")
    assert listed("serve") >= NAMES
    assert {name for shown in help._SHOWN.values() for name in shown} <= NAMES | set(GROUPS)


def test_flag_that_is_not_listed_is_still_taken(monkeypatch):
    monkeypatch.setenv("JUSTRIGHT_OIDC_CLIENT_ID", "justright")
    params = justright.commands["edit"].make_context("edit", [".", "--port", "9000"]).params
    assert (params["port"], params["oidc_client_id"]) == (9000, "justright")
