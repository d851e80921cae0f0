"""What each role, and each token, may change."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from collectors.models import Activity
from dashboard.models import ApiToken
from tests.pages.browsing import Page

SHOP = "/api/v1/clusters/test/namespaces/shop/"


@pytest.fixture
def shop(app, kube):
    kube.deployment(kube.namespace("shop"), "web")
    app.sync()


def patch(client, path=SHOP, **settings):
    return client.patch(path, settings, "application/json").status_code


def new_token(client, **form):
    page = client.post("/account/", {"name": "script", "days": 7, **form}, follow=True).content.decode()
    return re.search(r"jr_[\w-]+", page)[0]


def bearer(secret):
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})


def test_only_an_admin_makes_a_change_that_can_restart_pods(app, shop, as_user):
    viewer, editor, admin = map(as_user, ("viewer", "editor", "admin"))
    assert [patch(viewer, enabled=True), patch(viewer, f"{SHOP}?dry_run=true", enabled=True)] == [403, 403]
    assert patch(editor, strategy="Auto") == 200
    assert [patch(editor, enabled=True), patch(admin, enabled=True)] == [403, 200]
    app.work()
    assert patch(editor, recommender="frugal") == 403
    assert patch(editor, resource_policy={"containerPolicies": [{"containerName": "*", "mode": "Off"}]}) == 403
    assert [patch(editor, exclude_containers=["proxy"]), patch(editor, strategy="Recommend")] == [200, 200]
    assert [entry.user for entry in Activity.objects.filter(outcome="refused")] == ["editor"] * 3 + ["viewer"]
    assert [client.post("/api/v1/clusters/test/sync/").status_code for client in (viewer, editor)] == [403, 202]


def test_local_users_get_roles_by_group_and_superusers_all(shop, as_user, monkeypatch):
    monkeypatch.setenv("JUSTRIGHT_PASSWORD", "long and unusual")
    call_command("add_user", "colleague", "--group", "shop-team")
    User.objects.create_superuser("root", password="right")
    assert [as_user(name).get(SHOP).status_code for name in ("colleague", "root", "nobody")] == [200, 200, 404]


def test_token_is_shown_once_and_reads_only_unless_asked(shop, as_user):
    editor = as_user("editor")
    reading, writing = new_token(editor), new_token(editor, can_write="on")
    assert reading not in editor.get("/account/").content.decode()
    assert reading not in str(list(ApiToken.objects.values()))
    assert (bearer(reading).get(SHOP).status_code, bearer(reading).get("/api/shop").status_code) == (200, 200)
    assert [patch(bearer(secret), enabled=True) for secret in (reading, writing)] == [403, 200]
    assert patch(bearer(writing), strategy="Auto") == 403
    assert bearer(writing).get("/account/").status_code == 302


def test_token_ends_by_expiry_revocation_or_with_its_owner(as_user):
    editor, other = as_user("editor"), as_user("viewer")
    secrets = [new_token(editor) for _ in range(3)]
    expired, revoked, _ = ApiToken.objects.order_by("pk")

    def statuses():
        return [bearer(secret).get("/api/v1/clusters/").status_code for secret in secrets]

    assert other.post(f"/account/tokens/{revoked.pk}/revoke/").status_code == 404
    ApiToken.objects.filter(pk=expired.pk).update(expires=timezone.now() - timedelta(seconds=1))
    editor.post(f"/account/tokens/{revoked.pk}/revoke/")
    assert statuses() == [401, 401, 200]
    call_command("remove_user", "editor")
    assert statuses() == [401, 401, 401]


def test_the_account_page_says_all_that_an_editor_and_a_writing_token_may_do(as_user):
    client = as_user("editor")
    client.post("/account/", {"name": "script", "days": 1, "can_write": "on"})
    page = Page(client, client.get("/account/"))
    descriptions = [*page.all("footer"), page.one(name="can_write").within("label")]
    assert ["open pull requests, dismiss regressions" in element.text for element in descriptions] == [True] * 3
