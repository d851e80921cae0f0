"""What is recorded, and that the causes add up to the change in what the pods request."""

import pytest

from collectors.models import Account, Activity, Balance, Resize
from sizing.quantities import MI
from tests.ledger.story import LESS_CPU, LESS_MEMORY, MORE_CPU, USUAL, report, sized
from tests.resizes.rollouts import replace_pods


@pytest.fixture
def story(real_story):
    return real_story


def requested():
    now = report().requested
    return now.cpu, now.memory / MI


@pytest.mark.storage
def test_causes_add_up_and_only_resizes_are_realised(story, kube):
    story.deploy(replicas=3)
    assert (story.changes(), requested()) == ({}, (1500, 3072))

    story.resize(LESS_CPU)
    assert story.changes() == {"resizes": (-900, 0)}
    story.scale(4)
    story.deploy(name="cart", replicas=1)
    story.resize(MORE_CPU, name="cart")
    expected = {"resizes": (600, 0), "replicas": (200, 1024), "workloads": (500, 1024)}
    assert (story.changes(), requested()) == (expected, (2800, 5120))

    story.resize(USUAL)
    expected |= {"reverts": (900, 0), "replicas": (500, 1024)}
    assert (story.changes(), requested()) == (expected, (4000, 5120))

    story.app.change("shop", enabled=False)
    story.look()
    assert (story.changes(), requested()) == (expected | {"switched": (-4000, -5120)}, (0, 0))
    total = report()
    assert (total.realised.cpu, total.reverted.cpu, total.requested_at_start.cpu) == (-1500, 900, 1500)


@pytest.mark.storage
def test_resize_is_recorded_once_with_its_advice_and_saves_when_its_pods_run(story, kube, api):
    story.deploy(labels={"team": "retail"})
    kube.recommend("shop", "goldilocks-web", {"app": ("200m", "1Gi")})
    kube.checkpoint("shop", "goldilocks-web", days=8)
    story.look()
    pod = story.begin(LESS_CPU)
    assert (story.changes(), story.resizes()[0].running_at) == ({}, None)

    story.recover(pod)
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "1Gi")})
    story.finish()
    stored = [list(model.objects.values()) for model in (Resize, Balance)]
    story.look()
    assert [list(model.objects.values()) for model in (Resize, Balance)] == stored
    assert story.changes() == {"resizes": (-600, 0)}
    [resize] = api.get("resizes/")["results"]
    assert (resize["team"], resize["replicas"], resize["followed_advice"]) == ("retail", 2, True)
    assert story.resizes()[0].advice.target.cpu == 200
    assert Activity.objects.filter(workload="web").count() == 1


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_other_kinds_are_counted_and_judged_alike(story, kube, kind):
    kube.patch(kube.node("node-1"), {"spec": {"taints": None}})
    story.deploy(kind=kind, replicas=1)
    story.oom_kill(story.resize(LESS_MEMORY))
    assert (story.changes(), story.outcomes()) == ({"resizes": (0, -512)}, [("regressed", "oom_killed")])


def test_resize_while_justright_was_down_is_dated_by_its_pods(story):
    story.deploy()
    story.is_looking = False
    day = story.now.date()
    story.resize(LESS_CPU)
    story.is_looking = True
    story.passes(days=5)
    assert [resize.at.date() for resize in story.resizes()] == [day]
    assert (report(days=4).realised.cpu, report(days=5).realised.cpu) == (0, 600)


@pytest.mark.storage
def test_saving_that_has_held_ends_with_its_workload_or_its_namespace(story, kube, api):
    story.deploy(name="cart")
    web = story.deploy()
    for name in ("web", "cart"):
        story.resize(LESS_CPU, name=name)
    for _ in range(3):
        story.passes(days=2.5)
    story.scale(1)
    story.resize(sized("400m"))
    assert report(days=30).realised.cpu == 800

    kube.delete(web)
    story.look()
    assert report(days=30).realised.cpu == 600
    kube.delete_namespace("shop")
    story.look()

    total = report(days=30)
    assert (total.realised.cpu, total.requested.cpu, total.changes["workloads"].cpu) == (0, 0, -600)
    assert {(row["saving"]["cpu_millicores"], bool(row["ended_at"])) for row in api.get("resizes/")["results"]} == {
        (0, True)
    }
    assert story.outcomes() == [("held",), ("superseded",)]


def test_vpa_that_changes_the_pods_is_shown_apart(app, kube):
    kube.namespace("shop")
    web = kube.deployment("shop", "web", [USUAL], replicas=2)
    kube.vpa("shop", "web", web, "Recreate")
    kube.recommend("shop", "web", {"app": ("200m", "1Gi")})
    app.sync()
    replace_pods(kube, web, [LESS_CPU])
    app.sync()
    account = Account.objects.get()
    assert (account.cpu_vpa, account.cpu_resizes, account.cpu_replicas, Resize.objects.count()) == (-600, 0, 0, 0)
