"""The `oidc` auth-provider, with a provider whose refresh tokens work once."""

import base64
import json
import secrets
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
import yaml

from collectors.kube import oidc


def jwt(seconds):
    claims = json.dumps({"exp": int(time.time()) + seconds, "jti": secrets.token_hex(4)})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.x"


class Handler(BaseHTTPRequestHandler):
    """It plays the cluster too, which takes the latest ID token and calls its bearer `refresh-N`."""

    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        provider, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/token":
            review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
            review["status"] = {"userInfo": {"username": f"refresh-{provider.refreshes}"}}
            return self.answer(201 if self.headers["Authorization"] == f"Bearer {provider.id_token}" else 401, review)
        form = dict(parse_qsl(body.decode()))
        known = form.get("client_id") == "kubectl" if provider.public else "Authorization" in self.headers
        if not known or form["refresh_token"] != provider.refresh_token:
            return self.answer(400, {"error": "invalid_grant"})
        provider.refreshes += 1
        provider.id_token, provider.refresh_token = jwt(provider.lifetime), secrets.token_hex()
        tokens = {"access_token": "a", "id_token": provider.id_token, "refresh_token": provider.refresh_token}
        return self.answer(200, tokens)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(data := json.dumps(body).encode()))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture
def provider(clients, authority):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url, server.public, server.lifetime = f"https://127.0.0.1:{server.server_port}", False, 3600
        server.refreshes, server.id_token, server.refresh_token = 0, jwt(-1), secrets.token_hex()
        trusted = base64.b64encode(authority.cert_pem.bytes()).decode()
        config = {"idp-issuer-url": server.url, "idp-certificate-authority-data": trusted, "client-id": "kubectl"}
        config |= {"id-token": server.id_token, "refresh-token": server.refresh_token}
        user = {"auth-provider": {"name": "oidc", "config": config}}
        whole = clients.config(user, {"server": server.url, "certificate-authority-data": trusted})
        others = "- {name: 'y', user: {token: '1e3'}}\n"
        server.file = clients.write("users", yaml.safe_dump({"users": whole.pop("users")}) + others)
        clients.use(whole, server.file)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("public", [False, True])
def test_kubectl_and_justright_take_turns_with_a_rotating_refresh_token(clients, provider, public):
    provider.public, provider.lifetime = public, 1
    provider.file.chmod(0o640)
    assert clients.justright()["username"] == "refresh-1"
    assert provider.file.stat().st_mode & 0o777 == 0o640
    assert clients.kubectl()["username"] == "refresh-2"
    assert clients.justright()["username"] == "refresh-3"
    assert {path.name for path in clients.folder.iterdir()} - {".kube"} == {"config-0", "users"}


def test_logins_at_once_spend_one_refresh_token(clients, provider):
    with ThreadPoolExecutor() as pool:
        names = {found["username"] for found in pool.map(lambda _: clients.justright(), range(4))}
    assert names == {clients.kubectl()["username"]} == {"refresh-1"}


def test_kubeconfig_in_json_stays_readable(clients, provider):
    provider.file.write_text(json.dumps(yaml.safe_load(provider.file.read_text()), indent="\t"))
    assert clients.agreed()["username"] == "refresh-1"


def test_tokens_that_cannot_be_saved_are_kept_in_memory(clients, provider, monkeypatch):
    def refuse(*_):
        raise OSError("Read-only file system")

    monkeypatch.setattr(oidc, "_replace", refuse)
    provider.lifetime = 1
    assert [clients.justright()["username"] for _ in range(3)] == ["refresh-1", "refresh-2", "refresh-3"]


def test_spent_refresh_token_asks_for_a_new_login(clients, provider):
    provider.refresh_token = "another"
    assert "answered its refresh-token with 400; log in again" in clients.both_refuse()
