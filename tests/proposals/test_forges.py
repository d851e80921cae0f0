"""GitHub and GitLab, against mocks of their documented replies."""

import os
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest
import urllib3
from django.utils import timezone

from collectors.gitops import access
from collectors.gitops.forges import api as forge_api
from collectors.gitops.forges.api import Api, ForgeError
from collectors.models import Job
from collectors.options import Repository
from tests.api.support import SHOP
from tests.proposals.mocks import GitHub, GitLab
from tests.proposals.shop import BRANCH, WEB_FILE, changed
from tests.support import http
from tests.support.trickle import trickling
from tests.support.waiting import wait_for

on_both = pytest.mark.parametrize("forge", [GitHub, GitLab], indirect=True)


@on_both
def test_a_pull_request_is_opened_updated_and_seen_to_end(app, shop, forge, origin):
    shop.list_repository(origin, **forge.entry, labels=["sizing"], reviewers=["@reviewer"], draft=True)
    assert access.fault_of(app.options.repositories.git[0]) is None
    forge.add(BRANCH, fork=True)

    proposal = shop.propose()

    pull = forge.pulls[1]
    assert (proposal["state"], proposal["number"], proposal["reason"], proposal["url"][-2:]) == ("open", 2, None, "/2")
    assert (pull["title"], pull["draft"]) == ("Right-size shop on test", True)
    assert (pull["labels"], pull["reviewers"]) == (["sizing"], ["reviewer"])
    shop.advise("200m")
    assert shop.propose()["id"] == proposal["id"]
    assert "**200m**" in pull["description"]

    # Justright has not noticed the closing yet when the person asks again.
    forge.end(2, "closed")
    shop.list_repository(origin, **forge.entry, reviewers=["stranger"])
    again = shop.propose()
    assert "reviewers could not be set" in again["reason"]
    forge.end(3, "merged")
    shop.sync()
    assert {one["number"]: one["state"] for one in shop.all()} == {2: "closed", 3: "merged"}


@on_both
def test_each_refusal_gives_its_cause_and_in_the_end_there_is_one_pull_request(shop, forge, checkout, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "expired-token")
    expired = shop.propose()
    assert (expired["state"], list(checkout.branches())) == ("failed", ["main"])
    assert "401" in expired["reason"]
    assert "wrong or has expired" in expired["reason"]

    monkeypatch.setenv("DEPLOY_TOKEN", forge.token)
    forge.protect()
    protected = shop.propose()
    assert (protected["id"], protected["state"], forge.pulls) == (expired["id"], "failed", [])
    assert forge.protected in protected["reason"]
    (forge.repository / "hooks" / "pre-receive").unlink()

    forge.fault = lambda method, path: method == "POST" and forge.limited(300)
    limited = shop.propose()
    assert (limited["state"], "rate limit" in limited["reason"]) == ("queued", True)
    assert Job.objects.get(kind="proposal").due > timezone.now() + timedelta(seconds=290)
    forge.seen.clear()
    shop.retry()
    assert forge.seen == []

    # Between the search and the request, the pull request comes to exist, behind two from forks.
    monkeypatch.setattr(forge_api, "_limited_until", {})
    forge.fault = lambda method, path: method == "POST" and [forge.add(BRANCH, fork=n < 2) for n in range(3)] and None
    shop.retry()
    [proposal] = shop.all()
    assert (proposal["state"], proposal["number"], proposal["reason"], len(forge.pulls)) == ("open", 3, None, 3)
    assert "**100m**" in forge.pulls[2]["description"]


def test_a_server_that_is_killed_between_push_and_pull_request_leaves_one(app, shop, forge, checkout, spawn):
    def serve(**options):
        environment = {"DEPLOY_TOKEN": forge.token, "PATH": os.environ["PATH"]}
        return spawn(
            "serve", "--repositories", shop.file, kubeconfig=app.options.kubeconfig, env=environment, **options
        )

    first = serve().ready(f"/api/v1/{SHOP}workloads/deployment/web/")
    forge.fault = lambda method, path: method == "POST" and first.kill() and (502, {})
    assert http.call(first, "POST", f"/api/v1/{SHOP}proposals/", {}).status == 202
    first.wait()
    assert (BRANCH in checkout.branches(), forge.pulls) == (True, [])

    forge.fault = lambda method, path: None
    with closing(sqlite3.connect(next(first.data_dir.glob("*.sqlite3")))) as database, database:
        # As if the fifteen seconds of the lease had passed.
        database.execute("UPDATE collectors_job SET leased_until = '2020-01-01' WHERE leased_until IS NOT NULL")
    second = serve(data_dir=first.data_dir).ready()
    wait_for(lambda: http.api(second, "proposals/?state=open")["count"], what="the pull request")
    assert (http.api(second, "proposals/")["count"], len(forge.pulls)) == (1, 1)
    files = b"".join(path.read_bytes() for path in first.data_dir.rglob("*") if path.is_file())
    assert forge.token not in first.output + second.output + files.decode(errors="replace")


@pytest.mark.parametrize(
    ("answer", "said", "wait"),
    [
        ((403, {"message": "You have exceeded a secondary rate limit."}, {"retry-after": 90}), "rate limit", 90),
        ((403, {"message": "You have exceeded a secondary rate limit."}), "rate limit", 60),
        ((403, {"message": "Resource not accessible by personal access token"}), "right to push", None),
        ((301, {"message": "Moved Permanently"}, {"Location": "/elsewhere"}), "follows no redirect", None),
        ((400, {"message": "No such token: TOKEN"}), "No such token: …", None),
        ((200, "<html>"), "does not answer as that forge does", None),
    ],
)
def test_an_odd_answer_is_explained_without_the_token(origin, answer, said, wait):
    with closing(GitHub(origin)) as mock:
        token = f"token-{time.monotonic_ns()}"
        body = {"message": answer[1]["message"].replace("TOKEN", token)} if isinstance(answer[1], dict) else answer[1]
        mock.fault = lambda method, path: (answer[0], body, *answer[2:])
        with pytest.raises(ForgeError, match=said) as caught:
            Api(mock.url, token, {}).call("GET", "/repos/platform/deploy", dict)
    assert (caught.value.retry_after, len(mock.seen)) == (wait, 1)


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_forge_that_trickles_its_answer_is_given_up(monkeypatch, part):
    monkeypatch.setattr(forge_api, "_TIMEOUT", urllib3.Timeout(connect=10, read=0.3))
    with trickling(part) as url, pytest.raises(ForgeError, match="did not answer in time") as caught:
        Api(url, "token", {}).call("GET", "/repos/platform/deploy", dict)
    assert caught.value.is_transient


@on_both
def test_a_pull_request_that_is_merged_before_its_answer_arrives_is_found(shop, forge):
    forge.fault = lambda method, path: method == "POST" and forge.add(BRANCH) and (502, {})
    shop.propose(workload="web")
    forge.fault = lambda method, path: None
    forge.end(1, "merged")
    shop.retry()
    assert {proposal["state"]: changed(proposal) for proposal in shop.all()} == {"merged": {"web": 100}, "empty": {}}


@on_both
def test_a_reviewers_values_are_read_warned_of_and_followed(shop, forge, checkout):
    proposal = shop.propose(workload="web")
    checkout.change(BRANCH, WEB_FILE, "100m", "20m")
    shop.after(minutes=1)
    assert ["CPU request 20m `→` 100m" in comment for comment in forge.pulls[0]["comments"]] == [True]
    checkout.change(BRANCH, WEB_FILE, "20m", "150m")
    forge.end(1, "merged")
    shop.after(minutes=1)
    merged = shop.get(proposal)
    assert (merged["state"], changed(merged), merged["warning"]) == ("merged", {"web": 150}, None)


@pytest.mark.parametrize(
    ("forge_kind", "url", "api_url", "asked"),
    [
        ("github", "git@github.com:a/b.git", None, "https://api.github.com/repos/a/b"),
        ("github", "https://git.example.com/a/b", None, "https://git.example.com/api/v3/repos/a/b"),
        ("gitea", "http://example.com:3000/git/a/b.git", None, "http://example.com:3000/git/api/v1/repos/a/b"),
        ("gitlab", "ssh://git@example.com:2222/a/b/c.git", None, "https://example.com/api/v4/projects/a%2Fb%2Fc"),
        (
            "gitlab",
            "https://example.com/lab/a/b",
            "https://example.com/lab/api/v4",
            "https://example.com/lab/api/v4/projects/a%2Fb",
        ),
    ],
)
def test_the_address_of_the_api_is_derived(monkeypatch, forge_kind, url, api_url, asked):
    def refuse(api, method, path, shape):
        raise ForgeError(api._url + path)

    monkeypatch.setattr(Api, "call", refuse)
    monkeypatch.setenv("DEPLOY_TOKEN", "token")
    assert access.fault_of(Repository(url, forge_kind, api_url, "DEPLOY_TOKEN")) == asked
