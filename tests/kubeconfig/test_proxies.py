"""The way to the server is the one that kubectl takes."""

import base64
import ssl

import pytest

from collectors.kube.transport import proxy_for
from tests.support.servers import free_port
from tests.support.tunnels import Tunnel

LOGIN, IN_URL = ("ann", "s3cret@/ä"), "ann:s3cret%40%2F%C3%A4@"
# Only the proxy knows this name.
BEHIND = {"server": "https://cluster.invalid:6443", "tls-server-name": "kubernetes"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("login", [None, LOGIN])
def test_proxy_url_is_used_with_its_password_and_resolves_the_name(clients, scheme, login):
    with Tunnel(clients.server.port, login) as proxy:
        url = f"{scheme}://{IN_URL if login else ''}{proxy.address}"
        user = {"token": clients.tokens["admin"], "as": "bob", "as-groups": ["a", "b"]}
        clients.use(clients.config(user, BEHIND | {"proxy-url": url}), NO_PROXY="*")
        assert clients.agreed()["groups"] == ["a", "b", "system:authenticated"]
        assert proxy.asked == ["cluster.invalid"] * 2


def test_proxy_may_speak_tls_itself(clients, authority):
    authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    trusted = base64.b64encode(authority.cert_pem.bytes() + clients.server.certificate.read_bytes()).decode()
    with Tunnel(clients.server.port, LOGIN, tls) as proxy:
        cluster = {"proxy-url": f"https://{IN_URL}{proxy.address}", "certificate-authority-data": trusted}
        clients.use(clients.config(cluster=cluster))
        assert (clients.agreed()["username"], proxy.asked) == ("admin", ["127.0.0.1"] * 2)


@pytest.mark.parametrize(
    ("variable", "scheme"), [("HTTPS_PROXY", "http://"), ("https_proxy", ""), ("HTTPS_PROXY", "socks5://")]
)
def test_proxy_of_the_environment_is_used_except_for_loopback(clients, variable, scheme):
    with Tunnel(clients.server.port, LOGIN) as proxy:
        environment = {variable: f"{scheme}{IN_URL}{proxy.address}"}
        clients.use(clients.config(), **environment)
        assert (clients.agreed()["username"], proxy.asked) == ("admin", [])
        clients.use(clients.config(cluster=BEHIND), **environment)
        assert (clients.agreed()["username"], proxy.asked) == ("admin", ["cluster.invalid"] * 2)


@pytest.mark.parametrize(("rules", "requests"), [("example.com, 0.0.0.0/8", 0), ("0.0.0.0:1", 2)])
def test_no_proxy_exempts_the_same_servers(clients, rules, requests):
    # This address leads to the test's own server, but does not count as loopback.
    cluster = {"server": f"https://0.0.0.0:{clients.server.port}", "tls-server-name": "kubernetes"}
    with Tunnel(clients.server.port) as proxy:
        clients.use(clients.config(cluster=cluster), HTTPS_PROXY=proxy.address, NO_PROXY=rules)
        assert (clients.agreed()["username"], len(proxy.asked)) == ("admin", requests)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxy_that_refuses_or_is_absent_is_blamed(clients, scheme):
    with Tunnel(clients.server.port, ("ann", "other")) as proxy:
        for address, cause in ((proxy.address, "uthentication"), (f"127.0.0.1:{free_port()}", "refused")):
            clients.use(clients.config(cluster={"proxy-url": f"{scheme}://{IN_URL}{address}"}))
            message = clients.both_refuse()
            assert all(part in message for part in (f"through the proxy {address}", cause, "proxy-url")), message


@pytest.mark.parametrize(
    ("rules", "server", "direct"),
    [
        ("", "localhost:6443", True),
        ("", "[::1]:6443", True),
        ("", "api.localhost", False),
        ("*", "api.example.com", True),
        ("other, Example.com", "api.example.com", True),
        ("example.com", "example.com", True),
        ("example.com", "badexample.com", False),
        (".example.com", "example.com", False),
        ("*.example.com", "api.example.com", True),
        ("example.com:443", "example.com", True),
        ("example.com:443", "example.com:6443", False),
        ("192.0.2.0/24", "192.0.2.7:6443", True),
        ("192.0.2.0/30", "192.0.2.7:6443", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("2001:db8::/32", "[2001:db8::1]", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, rules, server, direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", rules or ",")
    assert (proxy_for(f"https://{server}") is None) == direct
