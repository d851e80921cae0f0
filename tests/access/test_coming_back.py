"""Where a login leads, also after an earlier one has expired, and what the account page answers."""

from urllib.parse import parse_qs, urlsplit

import pytest
import urllib3
from django.contrib.auth.models import User
from django.test import Client

from dashboard.models import ApiToken
from tests.support.provider import CLIENT, SECRET, Provider

NOT_MADE = "your last change was not made"


def log_in(client, address):
    form = client.get(address)
    assert NOT_MADE not in form.text
    return client.post(
        "/login/", {"username": "editor", "password": "right", "next": form.context["next"]}, follow=True
    )


def test_form_sent_after_expiry_leads_back_to_its_page_and_says_that_nothing_changed(as_user):
    as_user("editor").post("/account/", {"name": "script", "days": 7})
    expired, revoke = Client(), f"/account/tokens/{ApiToken.objects.get().pk}/revoke/"
    page = log_in(expired, expired.post(revoke, headers={"Referer": "http://testserver/account/"})["Location"])
    assert (page.status_code, page.redirect_chain[-1][0], ApiToken.objects.count()) == (200, "/account/", 1)
    assert NOT_MADE in page.text


def test_logout_after_expiry_ends_on_the_login_form(secured, client):
    assert client.post("/logout/", follow=True).redirect_chain == [("/login/", 302)]


@pytest.mark.parametrize(
    ("current", "back"),
    [
        ("http://testserver/containers/?verdict=over&search=a%26b", "/containers/?verdict=over&search=a%26b"),
        ("http://testserver//elsewhere.example/", "/"),
        ("http://[", "/"),
    ],
)
def test_open_page_keeps_its_filters_through_a_new_login(as_user, client, current, back):
    other_tab = as_user("editor")
    login = client.get("/containers/", headers={"HX-Request": "true", "HX-Current-URL": current})["HX-Redirect"]
    page = log_in(client, login)
    assert (page.redirect_chain[-1][0], other_tab.get(login)["Location"]) == (back, back)
    assert NOT_MADE not in page.text


def test_new_token_is_shown_once_to_its_owner_and_a_reload_makes_no_other(as_user):
    editor, viewer = as_user("editor"), as_user("viewer")
    assert editor.post("/account/", {"name": "script", "days": 7})["Location"] == "/account/"
    viewer.cookies["justright_new_token"] = editor.cookies["justright_new_token"].value
    assert [bool(client.get("/account/").context["secret"]) for client in (viewer, editor, editor)] == [0, 1, 0]
    assert ApiToken.objects.count() == 1


def test_only_a_missing_namespace_is_said_to_have_left_the_cluster(as_user, secured):
    admin = as_user("admin")
    assert "left the cluster" in admin.get("/clusters/test/namespaces/gone/").text
    assert "Check the address." in admin.get("/nowhere/").text
    assert "no such token" in admin.post("/account/tokens/1/revoke/").text
    secured("none")
    assert "no accounts" in admin.get("/account/").text


@pytest.fixture
def provider(secured):
    made = Provider()
    made.claims, made.userinfo = {"email": "dev@example.com"}, {"groups": ["shop-team"]}
    secured("oidc", oidc_issuer=made.url, oidc_client_id=CLIENT, oidc_client_secret=SECRET)
    yield made
    made.close()


def through(client):
    asked = client.get("/login/", {"next": "/activity/"})["Location"]
    return client.get(urllib3.request("GET", asked, redirect=False).headers["Location"])


def test_valid_id_token_is_enough_when_userinfo_refuses(provider, client, caplog):
    provider.userinfo_status = 401
    assert through(client)["Location"] == "/activity/"
    assert User.objects.get().identity.groups == []
    assert "lacks groups" in caplog.text
    assert f"401 Client Error: Unauthorized for url: {provider.url}/userinfo" in caplog.text


def test_outage_of_userinfo_fails_the_login_and_keeps_the_groups(provider, client, caplog):
    through(Client())
    provider.userinfo_status = 503
    failed = through(client)
    assert (failed.status_code, failed.context["next"]) == (403, "/activity/")
    assert User.objects.get().identity.groups == ["shop-team"]
    assert "503 Server Error" in caplog.text


def test_log_names_the_claims_that_came_and_quotes_the_providers_error(provider, client, caplog):
    provider.claims, provider.userinfo_status = {"upn": "dev@example.com"}, 401
    assert through(client).status_code == 403
    assert "'upn'" in caplog.messages[-1]
    client.get("/login/callback/", {"error": "access_denied", "error_description": "Not assigned\nto this app"})
    assert "access_denied: Not assigned\\nto this app" in caplog.messages[-1]


def test_open_tab_does_not_undo_a_logout_by_itself(provider, client):
    login = client.get("/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/?q=a"})["HX-Redirect"]
    assert (client.get(login).status_code, parse_qs(urlsplit(login).query)["next"]) == (200, ["/?q=a"])


def test_confirm_in_a_dialog_after_expiry_leads_back_and_says_that_nothing_changed(as_user):
    as_user("editor")
    expired, headers = Client(), {"HX-Request": "true", "HX-Current-URL": "http://testserver/?search=shop"}
    answer = expired.post("/toggle/", {"namespace": "test/shop", "enabled": "false", "confirmed": "1"}, headers=headers)
    page = log_in(expired, answer["HX-Redirect"])
    assert (page.redirect_chain[-1][0], NOT_MADE in page.text) == ("/?search=shop", True)
