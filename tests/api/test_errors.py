"""Whatever goes wrong, the answer is JSON that names the cause."""

import pytest
from django.db import OperationalError
from django.test import Client
from django.urls import reverse
from msgspec.structs import replace

from dashboard.access.scope import Scope
from tests.api.support import SHOP, WEB, schema, stored
from tests.exports.snapshots import snapshot


@pytest.fixture(autouse=True)
def shop(db):
    stored("shop", snapshot())


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("", 400, "empty"),
        ("{", 400, "not a JSON object"),
        ("[]", 400, "not a JSON object"),
        ("null", 400, "not a JSON object"),
        ('{"min_replicas": NaN}', 400, "not a JSON object"),
        ('{"min_replicas": 1e999}', 400, "out of range"),
        ('{"recommender": "\\ud800"}', 400, "not a JSON object"),
        ('{"enabled": true}'.encode("utf-16"), 400, "UTF-8"),
        ('{"min_replicas": ' + "9" * 4000 + "}", 400, "min_replicas: "),
        ('{"resource_policy": ' + "[" * 100_000, 400, "limit of 20"),
        ('{"strategy": ' + "[" * 500 + "]" * 500 + "}", 400, "strategy: is nested"),
        ('{"resource_policy": {"containerPolicies": [{"minAllowed": {"a/\\u0000": "x"}}]}}', 400, "resource_policy: "),
        ('{"a\\u0000": 1}', 400, "not a setting"),
        ('{"detail": 1}', 400, "detail: not a setting"),
        ("{" + ",".join(f'"{n}": 1' for n in range(51)) + "}", 400, "more than 50"),
        ('{"recommender": "' + "a" * 300_000 + '"}', 413, "262,144 bytes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_body_is_refused_with_its_cause(api, body, status, cause):
    assert cause in api.patch(SHOP, body, status)["detail"]


def test_a_form_is_told_to_be_json(api):
    error = api.call("PATCH", SHOP, '{"enabled": true}', content_type="application/x-www-form-urlencoded", status=415)
    assert "Content-Type: application/json" in error["detail"]


@pytest.mark.parametrize(
    "path",
    [
        "clusters/nope/",
        "clusters/nope/recommenders/",
        "clusters/test/namespaces/nope/workloads/",
        f"{SHOP}workloads/daemonset/web/",
        f"{SHOP}workloads/deployment/%ff/values/",
    ],
)
def test_an_unknown_name_is_404(api, path):
    assert api.get(path, 404)["detail"]


@pytest.mark.storage
def test_a_nul_never_reaches_the_database(api):
    """PostgreSQL would refuse it."""
    for path in ("clusters/a%00b/namespaces/", f"{SHOP}workloads/deployment/%00/patch/"):
        assert api.get(path, 404)["detail"]
    assert "not a setting" in api.patch(SHOP, '{"a\\u0000": 1}', 400)["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/api/v1/nope", 404),
        ("POST", "/api/v1/nope/", 404),
        ("GET", "/api/v1/a%0Ab/%00", 404),
        ("GET", "/api/v2/clusters/", 404),
        ("GET", "/api/v1/schema/?format=xml", 404),
        ("DELETE", f"/api/v1/{WEB}", 405),
        ("GET", "/api/v1/clusters/test/sync/", 405),
        ("GET", "/api/v1/clusters/?" + "a&" * 3000, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_outside_the_routes_are_json_for_a_browser_too(method, path, status):
    response = Client(enforce_csrf_checks=True).generic(method, path, headers={"Accept": "text/html,*/*"})
    assert (response.status_code, list(response.json())) == (status, ["detail"])


def test_the_last_slash_may_be_left_out(client):
    assert client.get(f"/api/v1/{WEB}".rstrip("/")).json()["name"] == "web"
    assert "strategy" in client.patch(f"/api/v1/{WEB}".rstrip("/"), {"strategy": "x"}, "application/json").json()


@pytest.mark.parametrize(("error", "status"), [(OperationalError("secret"), 503), (KeyError("secret"), 500)])
def test_a_fault_is_logged_and_not_shown(client, monkeypatch, caplog, error, status):
    def fail(scope):
        raise error

    monkeypatch.setattr(Scope, "clusters", fail)
    response = client.get("/api/v1/clusters/")
    assert (response.status_code, "secret" in response.json()["detail"], "secret" in caplog.text) == (
        status,
        False,
        True,
    )


@pytest.mark.parametrize("path", ["clusters/", "schema/", "docs/"])
def test_without_a_login_the_credentials_of_a_proxy_are_ignored(client, path):
    assert client.get(f"/api/v1/{path}", headers={"Authorization": "Basic YW5hOnNlY3JldA=="}).status_code == 200


def test_with_a_login_every_route_asks_for_it(client, settings, django_user_model):
    settings.SITE = replace(settings.SITE, auth="password")
    names = {"cluster": "test", "namespace": "shop", "kind": "deployment", "name": "web", "id": 1}
    routes = [(method, path.format(**names)) for path, methods in schema()["paths"].items() for method in methods]
    for method, path in [*routes, ("get", "/api/v1/"), ("get", "/api/v1/schema/"), ("get", "/api/shop")]:
        for spelled in (path, path.rstrip("/")):
            response = client.generic(method.upper(), spelled)
            assert (response.status_code, list(response.json())) == (401, ["detail"]), spelled
            assert response["WWW-Authenticate"]
    assert client.get("/api/v1/docs/", headers={"Accept": "text/html"}).url.startswith(reverse("login"))
    client.force_login(django_user_model.objects.create_superuser("ana"))
    assert client.get(f"/api/v1/{WEB}").status_code == 200
