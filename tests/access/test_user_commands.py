"""add_user, changepassword and remove_user."""

import base64
import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from dashboard.access import people, tokens

pytestmark = pytest.mark.storage
FIRST, SECOND = "long and unusual", "longer and more unusual"


@pytest.fixture
def manage(secured, monkeypatch):
    def run(*arguments, password=""):
        monkeypatch.setenv("JUSTRIGHT_PASSWORD", password)
        call_command(*arguments, stdout=(output := io.StringIO()))
        return output.getvalue().strip()

    return run


def state():
    user = User.objects.get()
    return [one for one in (FIRST, SECOND) if user.check_password(one)], sorted(people.groups_of(user))


def test_add_user_changes_only_what_is_given_and_says_so(manage):
    assert manage("add_user", "dev", "--group", "a, b", password=f"{FIRST}\n") == "dev is added, and is in a, b."
    assert state() == ([FIRST], ["a", "b"])
    assert manage("add_user", "dev", password=SECOND) == "dev has a new password, and is in a, b."
    assert state() == ([SECOND], ["a", "b"])
    assert manage("add_user", "dev", "--group", "b").endswith("and is in b. They are no longer in a.")
    assert state() == ([SECOND], ["b"])
    assert "keeps their password" in manage("add_user", "dev", "--no-groups", password=SECOND)
    assert state() == ([SECOND], [])


@pytest.mark.parametrize(
    ("arguments", "password", "reason"),
    [(["dev"], "", "changepassword dev"), (["dev", "--no-groups"], "short", "too short"), (["Dev"], SECOND, "case")],
)
def test_add_user_that_is_refused_changes_nothing(manage, arguments, password, reason):
    manage("add_user", "dev", "--group", "a", password=FIRST)
    with pytest.raises(CommandError, match=reason):
        manage("add_user", *arguments, password=password)
    assert state() == ([FIRST], ["a"])


def test_email_address_is_one_user_in_any_letter_case(manage, client, monkeypatch):
    manage("add_user", "Alice@example.com", password=FIRST)
    manage("add_user", "ALICE@example.com", "--group", "a")
    monkeypatch.setattr("getpass.getpass", lambda prompt: SECOND)
    manage("changepassword", "alice@EXAMPLE.com")
    assert state() == ([SECOND], ["a"])
    assert client.post("/login/", {"username": "alice@example.com", "password": SECOND}).status_code == 302

    def basic(name, password):
        header = "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()
        return Client().get("/api/v1/clusters/", headers={"Authorization": header}).status_code

    assert basic("alice@example.com", SECOND) == 200
    assert [basic(f"{name}@example.com", "wrong") for name in ("alice", "Alice", "aLice", "alIce", "aliCe")][-1] == 429


def test_remove_user_ends_every_spelling_of_an_address_and_no_other_name(manage):
    users = [people.vouch_for("Alice@Example.com", []), User.objects.create_user("ALICE@example.com", password=FIRST)]
    for user in users:
        tokens.issue(user, "script", 1)
    User.objects.create_user("bob")
    manage("remove_user", "Alice@Example.com")
    with pytest.raises(CommandError, match=r"Did you mean bob\?"):
        manage("remove_user", "Bob")
    assert list(User.objects.values_list("username", "tokens")) == [("bob", None)]
