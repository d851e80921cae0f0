"""Reaching Prometheus: logins, TLS, prefixes, and answers that are not whole."""

import json

import pytest

from tests.prometheus.shop import peaks
from tests.support.servers import free_port
from tests.support.tls import Nginx

EMPTY = {"status": "success", "data": {"resultType": "matrix", "result": []}}


@pytest.fixture
def gateway(shop):
    """An nginx in front of the store, with a path for each behaviour."""
    shop.deploy(days=2)
    nginx, passed = Nginx(), f"proxy_pass {shop.store.url}/;"

    def only(header, value):
        return f'if ($http_{header} != "{value}") {{ return 401 "no access for $http_{header}"; }} {passed}'

    def answer(**fields):
        return f"return 200 '{json.dumps(EMPTY | fields)}';"

    places = {
        "bearer": only("authorization", "Bearer s3cret"),
        "basic": only("authorization", "Basic Ym9iOnBAc3MvMQ=="),
        "tenant": only("x_scope_orgid", "a|b"),
        "echo": 'return 400 "limit of 1000 for $arg_key";',
        "login": "return 200 '<html>Sign in</html>';",
        "moved": f"return 302 {shop.store.url}/;",
        "thanos": answer(warnings=["receive-0: connection refused"]),
        "victoria": answer(isPartial=True),
    }
    nginx.sites[nginx.port] = " ".join(f"location /{path}/ {{ {body} }}" for path, body in places.items())
    with nginx:
        nginx.url = f"https://localhost:{nginx.port}"
        nginx.trusted = "--prometheus-ca", str(nginx.authority)
        yield nginx


def test_each_kind_of_login_works_and_none_is_ever_printed(shop, gateway, tmp_path):
    (token := tmp_path / "token").write_text("\ufeffs3cret\r\n")
    with_password = gateway.url.replace("//", "//bob:p@ss%2F1@")
    for url, *flags in (
        (f"{gateway.url}/bearer", "--prometheus-token-file", str(token)),
        (f"{gateway.url}/bearer/graph?g0.expr=up", "--prometheus-header", "authorization:Bearer s3cret"),
        (f"{with_password}/basic/",),
        (f"{gateway.url}/tenant", "--prometheus-header", "X-Scope-OrgID: a|b"),
    ):
        assert peaks(shop.scan(*gateway.trusted, *flags, url=url)["web"]) == (100, 200)
    token.write_text("wr0ng")
    said = shop.refusal(*gateway.trusted, "--prometheus-token-file", str(token), url=f"{gateway.url}/bearer")
    said += shop.refusal(*gateway.trusted, url=f"{with_password}/bearer")
    assert said.count("answered 401") == 2
    assert [secret for secret in ("wr0ng", "p@ss", "Ym9i") if secret in said] == []
    echoed = shop.refusal(
        *gateway.trusted, "--prometheus-header", "X-Scope-OrgID: 1", url=f"{gateway.url}/echo?key=k3y%2Fs"
    )
    assert ("limit of 1000 for …" in echoed, "k3y" in echoed) == (True, False)
    assert "TLS failed" in shop.refusal(url=f"{gateway.url}/bearer")


def test_token_is_read_afresh(shop, app, gateway, tmp_path):
    (token := tmp_path / "token").write_text("expired")
    shop.connect(f"{gateway.url}/bearer", token_file=str(token), ca_file=str(gateway.authority))
    shop.sync()
    assert "expired" not in app.problems["prometheus_unavailable"].message
    token.write_text("s3cret")
    shop.sync()
    assert (app.problems, app.row("shop", "web").source) == ({}, "prometheus")


def test_answer_that_is_not_whole_gives_no_advice_and_names_its_cause(shop, gateway):
    for path, cause in {
        "login": "does not answer as Prometheus does",
        "moved": "follows no redirect",
        "thanos": "partial answer (receive-0: connection refused)",
        "victoria": "partial answer",
        "elsewhere": "answered 404",
    }.items():
        assert cause in shop.refusal(*gateway.trusted, url=f"{gateway.url}/{path}")
    assert "Connection refused" in shop.refusal(url=f"http://127.0.0.1:{free_port()}")
    assert 'services "nope" not found' in shop.refusal(url="service://shop/nope:9090")
    assert "No Service in the cluster looks like a Prometheus" in shop.refusal(url="auto")
