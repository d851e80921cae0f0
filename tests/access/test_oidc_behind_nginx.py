"""A login in a browser through npm's oidc-provider, with nginx ending TLS for both it and Justright."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import tests.support
from tests.support.programs import npm_project
from tests.support.provider import CLIENT, SECRET
from tests.support.servers import Server, answers, free_port
from tests.support.tls import Nginx


class OidcProvider(Server):
    program = "node"

    def __init__(self, issuer, redirect_uri):
        self.project, node = npm_project(Path(tests.support.__file__).with_name("oidc_provider"))
        super().__init__(node)
        self.issuer, self.redirect_uri = issuer, redirect_uri

    def arguments(self):
        return [self.project / "server.js", str(self.port), self.issuer, self.redirect_uri]

    def is_ready(self):
        return answers(f"http://127.0.0.1:{self.port}/jwks")


@pytest.fixture
def site(spawn, tmp_path):
    """Justright under a base path. The two have different host names, so that a browser takes them for two sites."""
    nginx, issuer_port = Nginx(), free_port()
    public, issuer = f"https://127.0.0.1:{nginx.port}/sizing/", f"https://localhost:{issuer_port}"
    (tmp_path / "grants.yaml").write_text("- {role: viewer, groups: shop-team, namespaces: 's*'}")
    with ExitStack() as running:
        running.callback(nginx.close)
        provider = running.enter_context(OidcProvider(issuer, f"{public}login/callback/"))
        demo = spawn(
            *("demo", "--public-url", public, "--grants", tmp_path / "grants.yaml", "--auth=oidc"),
            *("--oidc-issuer", issuer, "--oidc-client-id", CLIENT, "--oidc-scopes=email,groups"),
            env={"JUSTRIGHT_OIDC_CLIENT_SECRET": SECRET, "REQUESTS_CA_BUNDLE": nginx.authority, "TMPDIR": tmp_path},
        )
        for port, behind in ((nginx.port, demo), (issuer_port, provider)):
            nginx.sites[port] = f"location / {{ proxy_pass http://127.0.0.1:{behind.port}; }}"
        nginx.start()
        yield public, demo.ready()


def test_login_through_a_real_provider_survives_expiry_and_ends_with_a_logout(site, page, tmp_path):
    def expire():
        with closing(sqlite3.connect(*tmp_path.glob("justright-*/**/justright.sqlite3"))) as database, database:
            database.execute("UPDATE django_session SET expire_date = '2000-01-01'")

    def button(name):
        return page.get_by_role("button", name=name)

    public, demo = site
    page = page.context.browser.new_context(ignore_https_errors=True).new_page()
    filtered = f"{public}containers/?verdict=over&search=a"
    page.goto(filtered)
    page.locator("[name=login]").fill("Dev")
    page.locator("[name=password]").fill("any")
    button("Sign-in").click()
    button("Continue").click()
    page.wait_for_url(filtered)
    session = next(cookie for cookie in page.context.cookies() if cookie["name"] == "justright_session")
    assert (session["secure"], session["path"]) == (True, "/sizing/")

    expire()
    page.get_by_role("link", name="Log in with your organisation").click()
    page.wait_for_url(filtered)

    page.get_by_role("link", name="dev@example.com").click()
    page.get_by_role("cell", name="Viewer").wait_for()
    page.get_by_label("What it is for").fill("a script")
    button("Make the token").click()
    assert page.locator("#secret").inner_text().startswith("jr_")
    page.reload()
    assert (button("Revoke").count(), page.locator("#secret").count()) == (1, 0)

    expire()
    button("Revoke").click()
    page.get_by_text("your last change was not made").wait_for()
    button("Revoke").click()
    page.get_by_text("The token a script is revoked.").wait_for()

    expire()
    button("Log out").click()
    page.get_by_role("link", name="Log in with your organisation").wait_for()
    assert "WARNING" not in demo.stderr
    assert "Traceback" not in demo.stderr
