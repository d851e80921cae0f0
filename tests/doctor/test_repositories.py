"""What `justright doctor` says of repositories, of the programs that edit them, and of the rights to find them."""

import shutil

import yaml

from collectors.demo.gitops import make_repository
from collectors.doctor.repositories import check
from collectors.options import Repositories, Repository
from tests.doctor.test_doctor import Visit
from tests.sources.deployers import install, tracking_id
from tests.support.programs import find


def test_each_repository_is_tried_and_a_missing_right_is_only_a_note(kube, tmp_path):
    install(kube, "Application")
    kube.deployment(kube.namespace("shop"), "web", pods=0, **tracking_id("shop"))
    [local] = make_repository(tmp_path, "test").git
    unset = {"url": "http://127.0.0.1:1/platform/deploy.git", "forge": "gitea", "token_env": "NO_SUCH_TOKEN"}
    (tmp_path / "listed.yaml").write_text(yaml.safe_dump([{"url": local.url}, {"url": f"{tmp_path}/absent"}, unset]))

    visit = Visit(kube.restricted({"Application": "*"}), "--repositories", str(tmp_path / "listed.yaml"))

    assert any(note.startswith(f"{local.url} can be read.") for note in visit.notes)
    assert ("absent" in visit.faults[-2], "NO_SUCH_TOKEN holds no token" in visit.faults[-1]) == (True, True)
    assert any("may not list applications.argoproj.io" in note for note in visit.notes)
    assert visit.rules == [{"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["list"]}]


def test_missing_git_is_a_fault_and_a_missing_renderer_a_note(tmp_path, monkeypatch):
    programs = {"git": shutil.which("git"), "helm": find("helm"), "kustomize": find("kustomize")}
    listed = Repositories((Repository(str(tmp_path / "absent")),), ("https://charts.example.com",))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [result.level for result in check(listed)] == ["fault", "note", "note"]
    assert make_repository(tmp_path, "test") == Repositories()

    for name, path in programs.items():
        (tmp_path / name).symlink_to(path)
    assert [result.level for result in check(listed)] == ["ok", "ok", "ok", "fault"]
