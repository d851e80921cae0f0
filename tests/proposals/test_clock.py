"""A clock that runs ahead for a moment neither pushes, nor announces, nor deletes anything."""

from datetime import timedelta

from collectors.models import Proposal
from tests.live.test_clock import ahead, leaps, times_ahead


def leap_and_return(app, shop, leap):
    with ahead(leap):
        app.sync()
        shop.after(seconds=0)
    app.sync()
    shop.after(seconds=0)
    assert times_ahead() == []


def kill_web(app, kube, shop):
    """Without checkpoints, only the kill holds `web` back, and 40 days later nothing does."""
    for checkpoint in kube.list("vpacheckpoint", "shop"):
        kube.delete(checkpoint)
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "256Mi")}, upper={"app": ("105m", "270Mi")})
    kube.oom_kill(kube.pods(shop.web)[0])
    app.sync()


@leaps
def test_open_pull_request_is_left_alone(app, kube, shop, forge, checkout, leap):
    kill_web(app, kube, shop)
    kube.recommend("shop", "goldilocks-api", {"app": ("100m", "256Mi")}, upper={"app": ("105m", "270Mi")})
    app.sync()
    proposal = shop.propose()
    branches = checkout.branches()
    forge.seen.clear()
    leap_and_return(app, shop, leap)
    assert (checkout.branches(), [call for call in forge.seen if call[0] != "GET"]) == (branches, [])
    assert [shop.get(proposal)[name] for name in ("state", "warning")] == ["open", None]


@leaps
def test_merge_is_still_followed_and_a_preview_is_kept(app, shop, forge, leap):
    merged = shop.propose(workload=["web"])
    forge.end(1, "merged")
    shop.after(seconds=0)
    preview = shop.propose(workload=["api"], push=False)
    leap_and_return(app, shop, leap)
    row = Proposal.objects.get(pk=merged["id"])
    assert (row.is_followed, row.stalled_at, shop.get(preview)["state"]) == (True, None, "ready")


def test_schedule_waits_until_the_clock_is_steady(app, kube, shop, forge):
    kill_web(app, kube, shop)
    app.change("shop", propose="daily")
    leap_and_return(app, shop, timedelta(days=40))
    assert shop.all() == []
