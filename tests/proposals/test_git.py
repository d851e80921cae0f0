"""Git on a repository that is not trusted."""

import os
import socket

import pytest

from collectors.gitops import access, git
from collectors.gitops.values import CannotEdit
from collectors.options import Repositories, Repository
from sizing.values import digest
from tests.proposals.checkouts import FILES
from tests.proposals.shop import WEB_FILE


def test_nothing_in_a_repository_or_of_the_users_hooks_runs_and_no_link_leads_out(checkout, origin, tmp_path):
    marker = tmp_path / "ran"
    for name in ("post-checkout", "pre-push", "reference-transaction", "post-index-change"):
        checkout.write({f"hooks/{name}": f"#!/bin/sh\ntouch {marker}\n"})
        (checkout.folder / "hooks" / name).chmod(0o755)
    checkout.write({".gitmodules": f'[submodule "sub"]\npath = sub\nurl = {origin}\n', "sub/.keep": ""})
    for name, target in {"out": tmp_path, "up": "../checkout", "via": "out/checkout", "in": "apps"}.items():
        (checkout.folder / name).symlink_to(target)
    checkout.write({".gitattributes": "*.yaml filter=mark eol=crlf ident\n"})
    commit = checkout.push()
    checkout.git("rm", "-r", "--quiet", "sub")
    checkout.git("update-index", "--add", "--cacheinfo", f"160000,{commit},sub")
    checkout.git("commit", "--message=Submodule")
    checkout.git("push", origin, "main")
    (tmp_path / ".gitconfig").write_text(
        f'[init]\ntemplateDir = {checkout.folder}\n[filter "mark"]\nsmudge = touch {marker}\nclean = touch {marker}\n'
        "[submodule]\nrecurse = true\n[core]\nautocrlf = true\n[commit]\ngpgSign = true\n"
    )

    with git.opened(git.Remote(str(origin))) as local:
        local.check_out(parent := local.fetch("main"), into := tmp_path / "into")
        local.push(
            local.commit(parent, {WEB_FILE: b"a\r\n", "hooks/pre-push": b""}, "Edit", "us", git.Committer()),
            "edit",
            None,
        )
        with pytest.raises(CannotEdit, match="is a link"):
            local.commit(parent, {"in": b""}, "Edit", "us", git.Committer())

    assert not marker.exists()
    assert sorted(os.listdir(into)) == [".gitattributes", ".gitmodules", "apps", "hooks", "in", "sub"]
    assert (os.listdir(into / "sub"), b"\r" in (into / WEB_FILE).read_bytes()) == ([], False)
    checkout.git("fetch", origin, "edit")
    assert checkout.git("cat-file", "-s", f"FETCH_HEAD:{WEB_FILE}") == "3"
    assert checkout.git("ls-tree", "FETCH_HEAD", "hooks/pre-push").startswith("100755")


def pushed(origin):
    with git.opened(git.Remote(str(origin))) as local:
        content = FILES[WEB_FILE].replace("500m", "100m").encode()
        local.push(local.commit(local.fetch("main"), {WEB_FILE: content}, "Edit", "us", git.Committer()), "edit", None)


def is_own(origin, owner="us"):
    with git.opened(git.Remote(str(origin))) as local:
        return local.is_own(local.branch("edit", "main"), owner)


@pytest.mark.parametrize("update", [("merge", "--no-edit"), ("rebase",)])
def test_a_branch_stays_its_owners_until_someone_changes_more_than_its_base(checkout, origin, update):
    pushed(origin)
    assert [is_own(origin), is_own(origin, "them")] == [True, False]

    moved = checkout.change("main", WEB_FILE, "app:1", "app:2")
    checkout.switch("edit")
    checkout.git(*update, moved)
    checkout.git("push", "--force", origin, "HEAD:edit")
    assert is_own(origin)

    checkout.change("edit", WEB_FILE, "512Mi", "1Gi", amend=True)
    assert not is_own(origin)


def test_the_fork_is_found_behind_a_long_history_with_an_older_branch_merged_in(checkout, origin):
    old = checkout.git("commit-tree", "-p", "HEAD", "-m", "Old work", "HEAD^{tree}")
    fork = checkout.push()
    pushed(origin)
    for _ in range(20):
        checkout.git("commit", "--allow-empty", "--message=Work")
    checkout.git("merge", "--no-ff", "--no-edit", old)
    checkout.push()
    with git.opened(git.Remote(str(origin))) as local:
        assert local.branch("edit", "main").fork == fork


def test_a_branch_with_the_seal_of_the_last_release_is_recognised(checkout, origin):
    parent = checkout.git("rev-parse", "HEAD")
    checkout.write({WEB_FILE: "a: 1\n"})
    checkout.git("add", "--all")
    message = f"--message=Edit\n\nJustright-Seal: {digest(('us', checkout.git('write-tree'), parent))}"
    checkout.git("-c", "user.name=Justright", "-c", "user.email=justright@localhost", "commit", message)
    checkout.git("push", origin, "HEAD:refs/heads/edit")
    assert [is_own(origin), is_own(origin, "them")] == [True, False]


def test_a_clone_takes_a_branch_a_tag_or_a_commit_and_nothing_else(checkout, origin, tmp_path):
    first = checkout.git("rev-parse", "HEAD")
    checkout.git("tag", "--annotate", "--message=One", "v1")
    checkout.git("push", origin, "v1")
    checkout.change("main", WEB_FILE, "500m", "600m")
    for number, (revision, cpu) in enumerate({"": 600, "main": 600, "v1": 500, first: 500, first[:8]: 500}.items()):
        git.clone(f"file://{origin}", revision, tmp_path / str(number))
        assert f"{cpu}m" in (tmp_path / str(number) / WEB_FILE).read_text()
    for revision in ("--upload-pack=false", "main:other", "missing"):
        with pytest.raises(CannotEdit, match=r"not the name of a branch|couldn't find remote ref"):
            git.clone(str(origin), revision, tmp_path / "refused")
    with pytest.raises(CannotEdit, match="'ext' not allowed"):
        git.clone("ext::false", "", tmp_path / "refused")


@pytest.mark.parametrize("limit", ["LARGEST_DOWNLOAD", "LARGEST_CHECKOUT", "MOST_FILES"])
def test_a_repository_above_a_limit_is_not_checked_out(checkout, origin, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(git, limit, 1)
    with pytest.raises(CannotEdit, match="above the limit"):
        git.clone(str(origin), "", tmp_path / "into")
    assert not (tmp_path / "into").exists()


def test_a_silent_server_is_given_up_and_a_token_is_on_no_command_line(tmp_path, monkeypatch):
    commands, popen = [], git.subprocess.Popen
    monkeypatch.setattr(
        git.subprocess, "Popen", lambda command, **more: commands.append(command) or popen(command, **more)
    )
    monkeypatch.setenv("no_proxy", "*")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        remote = git.Remote(f"http://127.0.0.1:{silent.getsockname()[1]}/a/b.git", "s3cret")
        with git.opened(remote) as local, pytest.raises(CannotEdit, match="more than the limit"):
            monkeypatch.setattr(git, "SECONDS", 0.5) or local.fetch("")
    assert "s3cret" not in f"{commands} {remote}"
    assert "Authorization" not in str(commands)


def test_an_edit_fetches_bases_only_from_listed_repositories(checkout, origin, tmp_path):
    listed = Repository(str(origin), aliases=("https://git.example.com/platform/deploy",))
    access.remotes_of(Repositories((listed,))).clone("git@git.example.com:platform/deploy.git", "", tmp_path / "base")
    assert (tmp_path / "base" / WEB_FILE).exists()
    with pytest.raises(CannotEdit, match="is not listed"):
        access.remotes_of(Repositories()).clone(str(origin), "", tmp_path / "other")
