"""Passwords, a proxy's headers and OpenID Connect."""

import base64
import ipaddress
import json
from datetime import timedelta

import pytest
import urllib3
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from joserfc.jwk import ECKey

from dashboard.access import tokens
from dashboard.models import Identity
from tests.support.http import api
from tests.support.provider import CLIENT, SECRET, Provider

CLUSTERS = "/api/v1/clusters/"


def test_wrong_passwords_lock_out_that_name_on_the_form_and_in_the_api(secured, client):
    def form(name, password):
        return client.post("/login/", {"username": name, "password": password}).status_code

    def basic(name, password):
        header = "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()
        return Client().get(CLUSTERS, headers={"Authorization": header}).status_code

    for name in ("viewer", "editor"):
        User.objects.create_user(name, password="right")
    assert [form("viewer", "wrong") for _ in range(3)] + [basic("viewer", "wrong") for _ in range(2)] == [
        200,
        200,
        200,
        401,
        429,
    ]
    assert (form("viewer", "right"), basic("viewer", "right")) == (429, 429)
    assert (basic("editor", "right"), form("editor", "right")) == (200, 302)


def test_proxy_is_believed_only_from_its_addresses(secured, client):
    secured("proxy", trusted_proxies=(ipaddress.ip_network("192.0.2.0/28"),))
    User.objects.create_superuser("root", password="right")

    def account(address, user, groups=""):
        headers = {"X-Forwarded-User": user, "X-Forwarded-Groups": groups, "X-Forwarded-For": "192.0.2.1"}
        response = client.get("/account/", REMOTE_ADDR=address, headers=headers)
        return [grant.role for grant in response.context["grants"]] if response.status_code == 200 else None

    assert account("192.0.2.1", "someone", "other, shop-team") == ["editor"]
    assert account("::ffff:192.0.2.1", "someone") == []
    assert account("192.0.2.1", "root") == []
    assert account("192.0.2.99", "admin") is None
    assert account("192.0.2.1", "") is None

    secret = tokens.issue(User.objects.get(username="someone"), "script", 365)
    assert client.get(CLUSTERS, headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    Identity.objects.update(seen=timezone.now() - timedelta(days=31))
    assert client.get(CLUSTERS, headers={"Authorization": f"Bearer {secret}"}).status_code == 401


@pytest.fixture
def provider():
    made = Provider()
    made.claims, made.userinfo = {"email": "Dev@example.com"}, {"groups": ["shop-team"]}
    yield made
    made.close()


def test_oidc_login_in_a_browser_gives_the_groups_role_and_a_token(provider, spawn, page, tmp_path):
    (tmp_path / "grants.yaml").write_text("- {role: viewer, groups: shop-team, namespaces: 's*'}")
    flags = [
        "--auth=oidc",
        f"--oidc-issuer={provider.url}",
        "--oidc-client-id=justright",
        f"--grants={tmp_path}/grants.yaml",
    ]
    demo = spawn("demo", *flags, "--log-format=json", env={"JUSTRIGHT_OIDC_CLIENT_SECRET": SECRET}).ready()
    page.goto(f"{demo.url}/account/")
    page.get_by_role("heading", name="dev@example.com").wait_for()
    page.get_by_label("What it is for").fill("a script")
    page.get_by_role("button", name="Make the token").click()

    secret = page.locator("#secret").inner_text().strip()
    visible = api(demo, "clusters/demo/namespaces/", Authorization=f"Bearer {secret}")["results"]
    assert {namespace["name"][0] for namespace in visible} == {"s"}
    page.get_by_role("button", name="Log out").click()
    page.get_by_role("link", name="Log in with your organisation").wait_for()
    assert page.request.get(demo.url + "/login/callback/?code=1&state=forged").status == 403
    assert "A login failed" in json.loads(demo.stderr.splitlines()[-1])["message"]
    assert SECRET not in demo.output


@pytest.fixture
def back_from_provider(provider, secured, client):
    secured("oidc", oidc_issuer=provider.url, oidc_client_id=CLIENT, oidc_client_secret=SECRET)

    def go(wanted="/"):
        return urllib3.request("GET", client.get("/login/", {"next": wanted})["Location"], redirect=False).headers[
            "Location"
        ]

    return go


@pytest.mark.parametrize(("wanted", "location"), [("/activity/", "/activity/"), ("//elsewhere.example/", "/")])
def test_oidc_login_ends_on_this_site_and_in_the_browser_that_began_it(back_from_provider, client, wanted, location):
    back = back_from_provider(wanted)
    assert Client().get(back).status_code == 403
    assert client.get(back)["Location"] == location


@pytest.mark.parametrize(
    "claims",
    [
        {"email_verified": False},
        {"email": None},
        {"aud": "other"},
        {"iss": "other"},
        {"nonce": "old"},
        {"exp": 1},
        "forged",
    ],
    ids=str,
)
def test_doubtful_id_token_logs_nobody_in(provider, back_from_provider, client, claims):
    if claims == "forged":
        provider.key = ECKey.generate_key()
    else:
        provider.claims |= claims
    assert (client.get(back_from_provider()).status_code, User.objects.count()) == (403, 0)
