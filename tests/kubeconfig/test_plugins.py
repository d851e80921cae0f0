"""Credential plugins get what kubectl gives them, and can't hold a cluster up."""

import json
import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from collectors.kube import exec_plugin, login

V1 = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def _no_terminal(monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: False)


def plugin(clients, script, **fields):
    """The user of a plugin that stands beside the kubeconfig."""
    clients.write("bin/plugin", f"#!/bin/sh\ncd {clients.folder}\necho >> runs\n{script}\n").chmod(0o755)
    return {"exec": {"apiVersion": V1, "command": "bin/plugin", "interactiveMode": "IfAvailable"} | fields}


def answer(version=V1, **status):
    return f"cat <<END\n{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}\nEND"


def runs(clients):
    return (clients.folder / "runs").read_text().count("\n")


def test_plugin_gets_the_same_arguments_environment_and_cluster(clients):
    script = "echo $KUBERNETES_EXEC_INFO >> asked\n" + answer(token="$1$REST")
    token = clients.tokens["admin"]
    user = plugin(
        clients, script, args=[token[:9]], env=[{"name": "REST", "value": token[9:]}], provideClusterInfo=True
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a", "tries": 3}}
    clients.use(clients.config(user | {"as": "bob"}, {"tls-server-name": "kubernetes", "extensions": [extension]}))
    assert clients.agreed()["username"] == "bob"
    ours, theirs = map(json.loads, (clients.folder / "asked").read_text().split())
    assert ours == theirs


def test_plugin_may_give_a_certificate(clients, authority):
    issued = authority.issue_cert("dave.example", common_name="dave")
    certificate, key = issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()
    clients.use(clients.config(plugin(clients, answer(clientCertificateData=certificate, clientKeyData=key))))
    assert clients.agreed()["username"] == "dave"


def test_token_or_certificate_beside_a_plugin_comes_first(clients, authority):
    clients.write(
        "dave.pem", authority.issue_cert("d.example", common_name="dave").private_key_and_cert_chain_pem.bytes()
    )
    user = plugin(clients, answer(token=clients.tokens["admin"]))
    clients.use(clients.config(user | {"token": clients.tokens["bob"]}))
    assert clients.agreed()["username"] == "bob"
    clients.use(clients.config(user | {"client-certificate": "dave.pem", "client-key": "dave.pem"}))
    assert clients.agreed()["username"] == "dave"


@pytest.mark.parametrize(("expiry", "expected"), [(None, 1), ("2999-01-01T00:00:00Z", 1), ("2001-01-01T00:00:00Z", 3)])
def test_plugin_runs_again_only_when_its_credential_has_expired(clients, monkeypatch, expiry, expected):
    monkeypatch.setattr(login, "MARGIN_SECONDS", 0)
    clients.use(clients.config(plugin(clients, answer(token=clients.tokens["bob"], expirationTimestamp=expiry))))
    gateway = clients.gateway()
    assert [clients.justright(gateway)["username"] for _ in range(3)] == ["bob"] * 3
    assert runs(clients) == expected


@pytest.mark.parametrize(
    ("script", "fields", "cause"),
    [
        ("echo s3cret >&2; exit 3", {}, "plugin 'plugin' failed with exit code 3"),
        ("echo s3cret", {}, "did not print an ExecCredential"),
        (answer(), {}, "neither a token nor a certificate"),
        (answer(V1 + "beta1", token="s3cret"), {}, "not its apiVersion"),
        (
            "",
            {"command": "bin/absent", "installHint": "Install it\nfirst."},
            "No such file or directory. Install it first.",
        ),
        ("", {"apiVersion": V1 + "alpha1"}, "exec.apiVersion"),
        ("", {"interactiveMode": None}, "needs an interactiveMode"),
        ("", {"interactiveMode": "Always"}, "there is no terminal"),
    ],
)
def test_failing_plugin_is_named_with_its_cause(clients, script, fields, cause):
    clients.use(clients.config(plugin(clients, script, **fields)))
    assert cause in clients.both_refuse()


def test_hanging_plugin_is_stopped_with_its_children_and_the_cluster_recovers(clients, monkeypatch):
    monkeypatch.setattr(exec_plugin, "SECONDS", 2)
    os.mkfifo(clients.folder / "held")
    held = os.open(clients.folder / "held", os.O_RDONLY | os.O_NONBLOCK)
    clients.use(clients.config(plugin(clients, "sleep 100 3> held\necho")))
    gateway = clients.gateway()
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(clients.justright, gateway) for _ in range(4)]
    assert all("gave no answer in 2 seconds" in str(one.exception()) for one in waiting)
    assert runs(clients) == 1
    # The pipe ends when the plugin's child does.
    assert select.select([held], [], [], 30)[0]
    os.close(held)

    monkeypatch.setattr(exec_plugin, "SECONDS", 30)
    plugin(clients, answer(token=clients.tokens["bob"]))
    assert clients.justright(gateway)["username"] == "bob"
