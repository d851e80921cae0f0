"""A proposal says what the forge has and what runs, whatever has happened. On a real Gitea."""

import pytest
from django.utils import timezone

from collectors.models import Activity, Proposal
from tests.api.support import SHOP
from tests.pages.browsing import Page
from tests.proposals.checkouts import FILES
from tests.proposals.shop import ADVISED, BRANCH, WEB_FILE, causes, changed
from tests.resizes.rollouts import roll_out
from tests.support.waiting import wait_for
from tests.support.workloads import container

API_FILE, REVERT = "apps/shop/api.yaml", f"{BRANCH}.revert"
ORIGINAL = container(cpu="500m", memory="512Mi")


@pytest.fixture
def visit(client):
    def get(proposal):
        path = proposal if isinstance(proposal, str) else f"/proposals/{proposal['id']}/"
        return Page(client, client.get(path))

    return get


def badge(page):
    return page.one(id="heading").all("span")[0].text


def regress(app, kube, shop, deploy):
    """Merges the advice for both workloads, which are then OOM-killed."""
    proposal = shop.propose()
    deploy.merge(1)
    resizes = [roll_out(app, kube, workload, [ADVISED], killed=["app"]) for workload in (shop.web, shop.api)]
    shop.sync()
    return proposal, *resizes


def revert(shop, path):
    queued = shop.post(f"{path}revert/")
    shop.work()
    return shop.get(queued[0] if isinstance(queued, list) else queued)


def test_a_revert_stays_until_git_has_it_and_the_first_proposal_says_what_happened(app, kube, api, shop, deploy, visit):
    proposal, web, other = regress(app, kube, shop, deploy)
    assert (badge(visit(proposal)), shop.get(proposal)["monthly_saving"]) == ("Regressed", 0)

    first = revert(shop, f"resizes/{web.pk}/")
    for path in (proposal, "/", "/savings/resizes/"):
        assert visit(path).link("Revert #2 is open") == f"/proposals/{first['id']}/"
    assert api.get("savings/")["results"][0]["proposed"]["monthly"] == 0
    roll_out(app, kube, shop.web, [ORIGINAL])
    both = revert(shop, f"resizes/{other.pk}/")
    assert (both["id"], changed(both), both["not_done"]) == (first["id"], {"web": 500, "api": 500}, None)

    deploy.merge(2)
    assert {name: deploy.read("main", name) for name in FILES} == FILES
    roll_out(app, kube, shop.api, [ORIGINAL])
    shop.sync()
    assert [badge(visit(one)) for one in (proposal, both)] == ["Reverted", "Running"]
    assert [shop.get(proposal)[name] for name in ("running", "monthly_saving")] == [False, 0]
    assert [row.pk for row in Proposal.objects.order_by("-updated_at", "-pk")] == [
        int(row.attrs["data-key"]) for row in visit("/proposals/").one("tbody").all("tr")
    ]


def test_a_revert_can_be_asked_for_after_kubectl_and_ends_once_git_has_it(app, kube, shop, deploy, visit):
    _, web, _ = regress(app, kube, shop, deploy)
    roll_out(app, kube, shop.web, [ORIGINAL])
    roll_out(app, kube, shop.api, [container(cpu="100m", memory="2Gi")])
    assert "Revert in Git…" in visit("/savings/resizes/").text
    visit(f"/savings/resizes/{web.pk}/revert/").press("Open a revert pull request")
    # Someone has given it more CPU in Git, and the memory that was too little is still there.
    deploy.change("main", API_FILE, "100m", "300m")
    both = revert(shop, SHOP)
    assert changed(both) == {"web": 500, "api": 300}
    assert deploy.read(REVERT, API_FILE) == FILES[API_FILE].replace("500m", "300m")

    deploy.switch("main")
    deploy.write(FILES)
    deploy.push()
    shop.after(days=1, minutes=1)
    assert (shop.get(both)["state"], set(causes(shop.get(both)).values())) == ("empty", {"already_there"})


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "fast-forward-only"])
def test_it_shows_what_a_reviewer_made_of_the_branch_and_what_was_merged(app, kube, shop, deploy, visit, style):
    proposal = shop.propose()
    deploy.change(BRANCH, WEB_FILE, "100m", "450m")
    if style == "squash":
        shop.after(minutes=1)
        assert changed(shop.get(proposal)) == {"web": 450, "api": 100}
    deploy.write({API_FILE: FILES[API_FILE], "apps/shop/notes.yaml": "password: hunter2\n"})
    deploy.change_here(WEB_FILE, "example/app:1", "example/hunter2:1")
    deploy.push(BRANCH)
    if style != "fast-forward-only":
        deploy.switch("main")
        deploy.push()
    deploy.merge(1, style)
    resize = roll_out(app, kube, shop.web, [container(cpu="450m", memory="256Mi")])
    shop.sync()

    merged = shop.get(proposal)
    resize.refresh_from_db()
    assert (changed(merged), merged["running"], merged["is_amended"]) == ({"web": 450}, True, True)
    assert merged["monthly_saving"] == round(app.options.prices.monthly(100, 512 * 2**20), 2)
    assert [line[1:].strip() for line in merged["diff"].splitlines() if line.startswith("+ ")] == [
        "cpu: 450m",
        "memory: 256Mi",
    ]
    assert ("hunter2" in visit(proposal).text, resize.proposal_id) == (False, proposal["id"])


@pytest.mark.parametrize("style", ["merge", "rebase"])
def test_an_unsafe_cut_is_taken_out_after_update_branch(app, kube, shop, deploy, style):
    proposal = shop.propose()
    assert deploy.update_branch(1, style)
    updated = deploy.branches()[BRANCH]
    shop.after(days=2)
    assert [shop.get(proposal)[name] for name in ("is_amended", "reason", "diff")] == [False, None, proposal["diff"]]
    assert deploy.branches()[BRANCH] == updated

    kube.oom_kill(kube.pods(shop.api)[0])
    app.sync()
    shop.after(minutes=1)
    assert "memory: 256Mi" not in deploy.read(BRANCH, API_FILE)
    assert (shop.get(proposal)["warning"], deploy.comments(1)) == (None, [])


def test_on_a_reviewers_branch_it_warns_once_and_keeps_the_request_for_a_retry(app, kube, shop, deploy, visit):
    proposal = shop.propose()
    theirs = deploy.change(BRANCH, WEB_FILE, "100m", "150m")
    kube.oom_kill(kube.pods(shop.api)[0])
    app.sync()
    for _ in range(2):
        shop.after(minutes=11)
    [comment] = deploy.comments(1)
    assert ("`deployment/api`, `app`" in comment, "killed" in comment, "deployment/web" in comment) == (
        True,
        True,
        False,
    )
    assert (badge(visit(proposal)), "killed" in shop.get(proposal)["warning"]) == ("Open, no longer advised", True)

    refused = shop.propose(workload="web")
    assert ("Someone else has pushed" in refused["not_done"], deploy.branches()[BRANCH]) == (True, theirs)
    assert (Activity.objects.first().outcome, "Not done" in visit("/activity/").rows[0]) == ("refused", True)
    deploy.set_state(1, "closed")
    deploy.call("DELETE", f"branches/{BRANCH}")
    shop.after(minutes=1)
    preview = visit(proposal).press("Try again")
    shop.work()
    visit(preview.path).press("Open a pull request")
    shop.work()
    assert (deploy.cpu(BRANCH), shop.get(proposal)["not_done"]) == ({"web": 100, "api": 500}, None)


def test_what_a_person_changes_in_the_merge_commit_counts(shop, deploy):
    proposal = shop.propose()
    deploy.call("PATCH", "", {"has_pull_requests": True, "allow_manual_merge": True})
    deploy.switch(BRANCH)
    head = deploy.git("rev-parse", "HEAD")
    deploy.switch("main")
    deploy.git("merge", "--no-ff", "--no-commit", head)
    deploy.change_here(WEB_FILE, "100m", "300m")
    body = {"Do": "manually-merged", "MergeCommitID": deploy.push()}
    wait_for(lambda: deploy.tries("POST", "pulls/1/merge", body), what="the merge")
    shop.after(minutes=1)
    assert (changed(shop.get(proposal)), shop.get(proposal)["is_amended"]) == ({"web": 300, "api": 100}, True)


def test_what_a_rebase_drops_of_the_branch_does_not_count(shop, deploy):
    proposal = shop.propose(workload="api")
    deploy.update_branch(1)
    deploy.change(BRANCH, WEB_FILE, "500m", "450m", amend=True)
    deploy.change(BRANCH, API_FILE, "256Mi", "300Mi")
    deploy.merge(1, "rebase")
    shop.after(minutes=1)
    assert (deploy.cpu("main"), changed(shop.get(proposal))) == ({"web": 500, "api": 100}, {"api": 100})


def test_a_token_that_may_not_write_issues_warns_in_a_review(gitea, shop, deploy, tmp_path):
    (tmp_path / "token").write_text(gitea.token_for("write:repository"))
    proposal = shop.propose()
    deploy.change(BRANCH, WEB_FILE, "100m", "20m")
    shop.after(minutes=1)
    assert ["no longer advised" in review["body"] for review in deploy.call("GET", "pulls/1/reviews")] == [True]
    assert "comment" not in shop.get(proposal)["reason"]


@pytest.mark.storage
def test_a_request_outlasts_an_outage_which_is_a_problem_and_a_metric(api, client, shop, deploy, visit, tmp_path):
    def health():
        metrics = client.get("/metrics").getvalue().decode()
        codes = [problem["code"] for problem in api.get("clusters/test/")["problems"]]
        return "repository_unavailable" in codes, f'repository_failing{{repository="{deploy.url}"}} 1' in metrics

    proposal = shop.propose(workload="web")
    deploy.relay.is_down = True
    shop.propose()
    for _ in range(6):
        shop.retry()
    assert (shop.get(proposal)["state"], "keeps trying" in shop.get(proposal)["reason"]) == ("queued", True)
    assert ("Waiting" in visit("/activity/").rows[0], health()) == (True, (True, True))
    assert f"{deploy.url} can't be used" in visit("/clusters/").text

    deploy.relay.is_down = False
    shop.retry()
    shop.after(minutes=1)
    assert (deploy.cpu(BRANCH), shop.get(proposal)["reason"]) == ({"web": 100, "api": 100}, None)
    assert (Activity.objects.first().outcome, health()) == ("applied", (False, False))

    # With no pull request to look after, an expired token is noticed all the same.
    Proposal.objects.all().delete()
    (tmp_path / "token").write_text("0123456789abcdef")
    shop.sync()
    assert health() == (True, True)


@pytest.mark.storage
def test_a_closed_pull_request_is_seen_to_be_reopened_merged_and_reverted_in_git(app, shop, deploy, visit):
    proposal = shop.propose()
    for state in ("closed", "open", "closed"):
        deploy.set_state(1, state)
        shop.after(minutes=1)
        assert shop.get(proposal)["state"] == state
    shop.after(days=90)
    deploy.set_state(1, "open")
    deploy.merge(1)
    shop.after(days=1)
    assert (shop.get(proposal)["state"], badge(visit(proposal))) == ("merged", "Merged")

    deploy.switch("main")
    deploy.git("revert", "--no-commit", "HEAD")
    deploy.push()
    shop.after(hours=2)
    undone = shop.get(proposal)
    assert (badge(visit(proposal)), undone["stalled_at"], undone["monthly_saving"]) == ("Reverted", None, 0)
    app.change("shop", propose="daily")
    shop.after(minutes=1)
    assert causes(shop.all()[0]) == {"web": "declined", "api": "declined"}


def test_a_poll_in_the_second_of_a_merge_is_put_right(shop, forge):
    proposal = shop.propose()
    forge.pulls[0].update(state="closed", ended=timezone.now().isoformat())
    shop.after(minutes=1)
    assert shop.get(proposal)["state"] == "closed"
    forge.end(1, "merged")
    shop.after(minutes=1)
    assert shop.get(proposal)["state"] == "merged"


def test_a_withdrawn_pull_request_that_a_person_reopens_is_not_closed_again(shop, deploy):
    proposal = shop.propose(workload="web")
    shop.advise("500m", "512Mi")
    shop.after(minutes=1)
    assert (shop.get(proposal)["state"], "nothing is left" in deploy.comments(1)[0]) == ("empty", True)
    deploy.set_state(1, "open")
    shop.after(days=2)
    reopened = shop.get(proposal)
    assert (reopened["state"], changed(reopened), "reopened" in reopened["reason"]) == ("open", {"web": 100}, True)


@pytest.mark.parametrize(
    "broken",
    [
        {"apps/billing/kustomization.yaml": "namespace: billing\nresources: [../shop, gone.yaml]\n"},
        {"apps/shop/kustomization.yaml": "resources: [web.yaml, api.yaml, gone.yaml]\n"},
        {API_FILE: "apiVersion: ["},
        {},
    ],
    ids=["another team's folder", "its own folder", "one of its files", "its advice"],
)
def test_what_cannot_be_worked_out_neither_closes_a_pull_request_nor_drops_a_change(
    app, kube, shop, forge, checkout, broken
):
    if API_FILE not in broken:
        checkout.write({"apps/shop/kustomization.yaml": "resources: [web.yaml, api.yaml]\n"})
        checkout.push()
    proposal = shop.propose()
    pushed = checkout.branches()[BRANCH]
    if broken:
        checkout.write(broken)
        checkout.push()
    else:
        kube.delete(kube.get("VerticalPodAutoscaler", "shop", "goldilocks-api"))
        app.sync()
    shop.after(days=2)
    kept = shop.get(proposal)
    assert (kept["state"], changed(kept), checkout.branches()[BRANCH]) == ("open", changed(proposal), pushed)
    assert "can't be worked out now" in kept["reason"]


def test_what_is_pushed_is_what_that_person_saw(shop, forge, checkout, visit):
    tabs = [visit(shop.propose(workload=name, push=False)) for name in ("web", "api")]
    tabs[0].press("Open a pull request")
    shop.work()
    assert tabs[1].press("Open a pull request").status == 409
    assert changed(shop.all()[-1]) == {"web": 100}

    warned = visit(tabs[1].path)
    assert "replaces its changes with these. That takes out deployment/web." in warned.text
    shop.advise("200m", names=["api"])
    warned.press("Update pull request #1")
    shop.work()
    [proposal] = shop.all()
    assert (changed(proposal), "have changed since" in proposal["not_done"]) == ({"web": 100}, True)

    forge.end(1, "closed")
    shop.after(minutes=1)
    newer = shop.propose(workload="web")
    preview = visit(proposal).press("Try again")
    shop.work()
    assert changed(shop.get(newer)) == {"web": 100}
    visit(preview.path).press("Update pull request #2")
    shop.work()
    assert changed(shop.get(newer)) == {"api": 200}


def test_a_diff_that_has_changed_is_shown_again_before_the_first_push(shop, forge, visit):
    preview = shop.propose(push=False)
    shown = visit(preview)
    shop.advise("200m")
    shown.press("Open a pull request")
    shop.work()
    assert (shop.get(preview)["state"], changed(shop.get(preview))["web"], forge.pulls) == ("ready", 200, [])
    assert "This is the new diff." in visit(preview).text
