"""What a company's forge asks for: an author, signed commits, an app's login, and patience with GitLab."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
import yaml
from joserfc.jwk import RSAKey

from collectors.doctor.repositories import check
from collectors.gitops import access, git
from collectors.gitops.forges import github_app, gitlab
from collectors.gitops.forges.api import ForgeError
from collectors.gitops.repositories import read_repositories
from collectors.models import Job, Proposal, RepositoryStatus
from collectors.options import Repositories
from tests.proposals.mocks import GitHub, GitLab
from tests.proposals.shop import BRANCH, changed

AUTHOR = "Sizing Bot <platform@example.com>"
APP = {"forge": "github", "github_app": {"id": 12345, "key_file": "app.pem"}}
UNKNOWN_BRANCH = 400, {"message": {"source_branch": ["does not exist"]}}


def ssh_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


@pytest.fixture
def listed(tmp_path):
    def listed(url, **entry):
        (tmp_path / "listed.yaml").write_text(yaml.safe_dump([{"url": str(url), **entry}]))
        return read_repositories(tmp_path / "listed.yaml").git[0]

    return listed


@pytest.fixture(scope="module")
def app_key():
    return RSAKey.generate_key(2048)


@pytest.fixture
def github(origin, checkout, app_key, tmp_path, monkeypatch):
    monkeypatch.setattr(github_app, "_grants", {})
    (tmp_path / "app.pem").write_bytes(app_key.as_pem(private=True))
    with closing(GitHub(origin)) as mock:
        mock.app_key = app_key
        monkeypatch.setenv("DEPLOY_TOKEN", mock.token)
        yield mock


def test_gitea_verifies_the_signature_and_commits_of_any_earlier_author_are_replaced(shop, deploy, gitea, tmp_path):
    first = shop.propose(workload="web")
    key = ssh_key(tmp_path / "bot.key")
    # As from a Secret that was made on Windows.
    key.write_bytes(key.read_bytes().strip().replace(b"\n", b"\r\n"))
    key.chmod(0o644)
    gitea.call("POST", "user/keys", {"title": "bot", "key": (tmp_path / "bot.key.pub").read_text()})
    with closing(sqlite3.connect(gitea.folder / "data" / "gitea.db", timeout=60)) as database, database:
        # Only Gitea's pages let a user prove that a key is theirs.
        database.execute("UPDATE public_key SET verified = 1")

    shop.list_repository(deploy.url, **deploy.entry, author=AUTHOR, signing_key_file="bot.key")
    signed = shop.propose()

    assert (signed["id"], signed["not_done"], changed(signed)) == (first["id"], None, {"web": 100, "api": 100})
    commit = deploy.call("GET", f"git/commits/{deploy.branches()[BRANCH]}")["commit"]
    assert commit["verification"]["verified"], commit["verification"]["reason"]
    assert {"{name} <{email}>".format(**commit[role]) for role in ("author", "committer")} == {AUTHOR}

    shop.list_repository(deploy.url, **deploy.entry, author="Another <another@example.com>")
    assert changed(shop.propose(workload="api")) == {"api": 100}


@pytest.mark.parametrize(
    ("name", "said"),
    [("absent", "can't be read"), ("locked.pub", "holds no private key"), ("locked", "incorrect passphrase")],
)
def test_a_signing_key_that_cannot_sign_is_a_fault(github, origin, listed, tmp_path, name, said):
    ssh_key(tmp_path / "locked", "a passphrase")
    entry = {"forge": "github", "api_url": github.url, "token_env": "DEPLOY_TOKEN", "author": AUTHOR}
    assert said in access.fault_of(listed(origin, **entry, signing_key_file=name))


def test_doctor_names_a_missing_ssh_keygen(origin, listed, tmp_path, monkeypatch):
    signing = listed(origin, **APP, api_url="http://127.0.0.1:1", author=AUTHOR, signing_key_file="bot.key")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "ssh-keygen is not on PATH" in str(list(check(Repositories((signing,)))))


def test_a_token_that_may_only_read_is_found_out_and_nothing_is_pushed(deploy, gitea, listed, tmp_path):
    repository = listed(deploy.url, **deploy.entry)
    assert access.fault_of(repository) is None
    assert list(deploy.branches()) == ["main"]

    (tmp_path / "token").write_text(gitea.token_for("read:repository"))
    assert access.forge_of(repository).may_push()
    assert "git push failed" in access.fault_of(repository)
    assert access.fault_of(repository, pushes=False) is None


def test_an_app_pushes_and_opens_with_tokens_that_it_renews_and_shows_nowhere(shop, github, monkeypatch, caplog):
    commands, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda command, **more: commands.append(command) or popen(command, **more))
    shop.list_repository(f"{github.url}/platform/deploy.git", **APP, api_url=github.url)

    assert shop.propose(workload="web")["state"] == "open"
    assert github.seen.count(("POST", "/app/installations/77/access_tokens")) == 1

    first_token = github.token
    github.token = "the first has expired"
    [(place, (asked_at, grant))] = github_app._grants.items()
    github_app._grants[place] = asked_at - 3600, grant
    updated = shop.propose()

    assert (updated["not_done"], changed(updated)) == (None, {"web": 100, "api": 100})
    tables = [list(model.objects.values()) for model in (Proposal, Job, RepositoryStatus)]
    shown = f"{commands}{tables}{caplog.text}{github_app._grants}"
    assert [secret for secret in (first_token, github.token, "PRIVATE KEY", "eyJ") if secret in shown] == []


def test_each_fault_of_an_app_is_named(github, listed, tmp_path):
    def fault(name="deploy"):
        return access.fault_of(listed(f"{github.url}/platform/{name}.git", **APP, api_url=github.url))

    assert fault() is None
    assert "Install the app on this repository" in fault("other")
    github.app_permissions = {"contents": "write", "pull_requests": "read"}
    assert fault().endswith("read and write Pull requests.")
    (tmp_path / "app.pem").write_bytes(RSAKey.generate_key(2048).as_pem(private=True))
    assert "Check the id and the key_file" in fault()
    ssh_key(tmp_path / "ssh.key").replace(tmp_path / "app.pem")
    assert "is not an RSA key" in fault()


@pytest.mark.parametrize("forge", [GitLab], indirect=True)
def test_gitlab_is_reached_without_dot_git_and_gets_time_to_see_the_branch(shop, forge, monkeypatch):
    pauses = []
    monkeypatch.setattr(gitlab, "sleep", pauses.append)
    forge.fault = lambda method, path: method == "POST" and sum(pauses) <= 40 and UNKNOWN_BRANCH
    shop.list_repository(f"{forge.url}/platform/deploy", **forge.entry)

    assert (shop.propose()["state"], len(forge.pulls)) == ("open", 1)
    assert forge.seen.count(("POST", "/platform/deploy.git/git-receive-pack")) == 1
    assert "elsewhere" not in str(forge.seen)


@pytest.mark.parametrize(("answer", "waited"), [(UNKNOWN_BRANCH, 60), ((400, {"message": "title is invalid"}), 0)])
def test_gitlab_is_not_asked_for_ever(origin, listed, monkeypatch, answer, waited):
    pauses = []
    monkeypatch.setattr(gitlab, "sleep", pauses.append)
    monkeypatch.setenv("DEPLOY_TOKEN", "token")
    with closing(GitLab(origin)) as mock:
        mock.fault = lambda method, path: answer
        repository = listed(origin, forge="gitlab", api_url=mock.url, token_env="DEPLOY_TOKEN")
        with pytest.raises(ForgeError, match="answered 400"):
            access.forge_of(repository).create(BRANCH, "main", "Title", "Text")
    assert sum(pauses) == waited


def test_a_repository_that_has_moved_is_not_followed(github):
    remote = git.Remote(f"{github.url}/platform/old", github.token)
    with git.opened(remote) as local, pytest.raises(git.GitError, match="follows no redirect"):
        local.refs()
    assert [path for _, path in github.seen] == ["/platform/old/info/refs", "/platform/old.git/info/refs"]
