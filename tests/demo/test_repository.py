"""The demo's repository."""

import shutil

from collectors.demo.gitops import URL, make_repository
from collectors.models import Proposal, Workload
from tests.pages.browsing import Page


def test_visitor_with_only_git_sees_a_diff(demo, client, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    demo.configure(repositories=make_repository(tmp_path))
    tracked = Workload.objects.filter(namespace__name__in=["storefront", "checkout", "search"])
    assert {workload.source.url for workload in tracked} == {URL}

    pages = {name: client.post(f"/clusters/test/namespaces/{name}/propose/").url for name in ("storefront", "search")}
    demo.work()

    proposal = Proposal.objects.get(namespace="storefront")
    assert (proposal.state, proposal.skipped, proposal.monthly_saving > 100) == ("ready", [], True)
    assert "apps/storefront/web.yaml" in Page(client, client.get(pages["storefront"])).one(id="diff").text
    assert "kustomize is not installed" in Page(client, client.get(pages["search"])).text
    diff = client.get(f"{pages['storefront']}diff/").text
    assert diff.count("\n@@ ") == len({change.workload for change in proposal.changes})
