"""From the advice to a pull request and back into the ledger, on a real Gitea."""

import pytest
from django.core import serializers

from collectors.gitops import access
from collectors.gitops.forges import github
from collectors.models import Activity, Proposal
from tests.proposals.checkouts import FILES
from tests.proposals.shop import ADVISED, BRANCH, WEB_FILE, changed
from tests.resizes.rollouts import roll_out
from tests.sources.deployers import application, install, tracking_id


def test_the_advice_is_merged_followed_into_the_ledger_and_reverted(app, kube, api, shop, deploy, gitea, caplog):
    install(kube, "Application")
    source = {"repoURL": f"git@127.0.0.1:{deploy.url.split('/', 3)[3].upper()}", "path": "apps/shop"}
    application(kube, "shop", [shop.web], {"source": source})
    for name in ("web", "api"):
        # The Application does not list `api`, which only claims to be its own.
        mark = {key: value.replace("web", name) for key, value in tracking_id("shop")["annotations"].items()}
        kube.annotate(getattr(shop, name), mark)
    deploy.call("POST", "labels", {"name": "right-sizing", "color": "#00aa00"})
    shop.list_repository(deploy.url, **deploy.entry, paths={}, labels=["right-sizing"])
    app.configure(read_only=True)
    app.sync()
    assert access.fault_of(app.options.repositories.git[0]) is None

    with kube.requests() as seen:
        preview = shop.propose(push=False)
        assert (preview["state"], list(deploy.branches())) == ("ready", ["main"])
        proposal = shop.propose()

    [pull] = deploy.call("GET", "pulls")
    assert seen.writes == []
    assert (proposal["id"], proposal["state"], proposal["url"]) == (preview["id"], "open", pull["html_url"])
    assert (proposal["diff"], changed(proposal)) == (preview["diff"], {"web": 100})
    assert "does not confirm" in proposal["skipped"][0]["cause"]
    assert (pull["head"]["ref"], [label["name"] for label in pull["labels"]]) == (BRANCH, ["right-sizing"])
    assert deploy.read(BRANCH, WEB_FILE) == FILES[WEB_FILE].replace("500m", "100m").replace("512Mi", "256Mi")
    assert deploy.git("diff", "--name-only", "HEAD^") == WEB_FILE
    saving = round(app.options.prices.monthly(800, 512 * 2**20), 2)
    values = "500m → **100m** | none | 512Mi → **256Mi** | none | not measured | not measured | 9.0 | 2"
    assert f"| `deployment/web` | `app` | `{WEB_FILE}` | {values} | {saving} |" in pull["body"]
    [retail] = api.get("savings/?group_by=team&team=retail")["results"]
    assert retail["proposed"] == {"cpu_millicores": 800, "memory_bytes": 512 * 2**20, "monthly": saving}
    assert proposal["monthly_saving"] == saving

    deploy.merge(pull["number"])
    shop.sync()
    assert [shop.get(proposal)[field] for field in ("state", "running")] == ["merged", False]
    assert api.get("savings/")["results"][0]["proposed"]["monthly"] == 0
    resize = roll_out(app, kube, shop.web, [ADVISED], killed=["app"])
    shop.sync()
    assert shop.get(proposal)["running"] is True
    assert [api.get(f"resizes/{resize.pk}/")[name] for name in ("proposal", "outcome")] == [proposal["id"], "regressed"]

    revert = shop.post(f"resizes/{resize.pk}/revert/")
    shop.work()
    revert = shop.get(revert)
    assert (revert["state"], revert["reverts"], revert["monthly_saving"]) == ("open", [resize.pk], -saving)
    assert deploy.read(f"{BRANCH}.revert", WEB_FILE) == FILES[WEB_FILE]
    assert resize.details.evidence[0].message.split(".")[0] in deploy.call("GET", "pulls/2")["body"]
    stored = serializers.serialize("json", [*Proposal.objects.all(), *Activity.objects.all()])
    assert gitea.token not in stored + caplog.text


def test_a_crash_after_the_push_leaves_one_pull_request_and_a_reviewer_has_the_last_word(shop, deploy, monkeypatch):
    create = github.Gitea.create

    def dying(*arguments):
        monkeypatch.setattr(github.Gitea, "create", create)
        create(*arguments)
        # Newer pull requests push this one off the first page.
        deploy.push("other")
        for head, base in (("other", "main"), ("other", BRANCH)):
            deploy.call("POST", "pulls", {"head": head, "base": base, "title": "Other"})
        raise SystemExit

    monkeypatch.setattr(github.Gitea, "create", dying)
    with pytest.raises(SystemExit):
        shop.propose()
    pushed = deploy.branches()[BRANCH]
    shop.retry()
    [proposal] = shop.all()
    assert (proposal["state"], proposal["number"], deploy.branches()[BRANCH]) == ("open", 1, pushed)
    assert deploy.call("GET", "")["open_pr_counter"] == 3

    theirs = deploy.change(BRANCH, WEB_FILE, "100m", "150m", amend=True)
    shop.advise("200m")
    again = shop.propose()
    assert (again["id"], again["state"], deploy.branches()[BRANCH]) == (proposal["id"], "open", theirs)
    assert "Someone else has pushed" in again["reason"]

    # Once it is merged, the branch that it leaves behind may be used again.
    deploy.merge(1)
    shop.sync()
    deploy.change(
        "main",
        "apps/shop/api.yaml",
        "100m  # from the load test\n              memory: 256Mi",
        "500m\n              memory: 512Mi",
    )
    later = shop.propose(workload=["api"])
    assert (later["state"], later["number"], changed(later)) == ("open", 4, {"api": 100})


def test_a_protected_branch_and_a_wrong_token_fail_with_their_cause(app, shop, deploy, tmp_path):
    deploy.call("POST", "branch_protections", {"rule_name": "justright/**"})
    refused = shop.propose()
    assert (refused["state"], changed(refused)) == ("failed", {"web": 100, "api": 100})
    assert "protected branch" in refused["reason"]

    (tmp_path / "token").write_text("0123456789abcdef")
    assert "the login was refused" in shop.propose(push=False)["reason"]
    assert "wrong or has expired" in access.fault_of(app.options.repositories.git[0])
    assert list(deploy.branches()) == ["main"]
