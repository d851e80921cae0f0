"""Previewing, making, refusing and recording a change of settings."""

import shlex

import pytest

from collectors.actions import settings as actions
from collectors.actors import Actor
from collectors.errors import Conflicting, Invalid, NotAllowed, Unavailable
from collectors.models import Activity
from tests.fixtures import ENABLED

pytestmark = pytest.mark.storage
G = "goldilocks.fairwinds.com/"
BOOST = {"cpu": {"type": "Factor", "factor": 2}}


@pytest.fixture
def shop(app, kube):
    kube.deployment(kube.namespace("shop"), "web")
    app.sync()
    return app.namespace("shop")


def log():
    return [(entry.user, entry.outcome, entry.before, entry.after) for entry in Activity.objects.order_by("pk")]


def test_preview_lists_the_vpas_and_changes_nothing(kube, shop):
    with kube.requests() as seen:
        preview = actions.preview(shop, None, {"enabled": True})
    assert [(change.action, change.vpa.name) for change in preview.changes] == [("create", "goldilocks-web")]
    assert (preview.disruptive, seen.writes, log()) == (False, [], [])


@pytest.mark.parametrize(
    ("present", "asked", "disruptive"),
    [
        ({G + "vpa-update-mode": "Auto"}, {"enabled": True}, True),
        ({}, {"strategy": "Auto"}, False),
        (
            {},
            {
                "enabled": True,
                "resource_policy": {"containerPolicies": [{"containerName": "*", "startupBoost": BOOST}]},
            },
            True,
        ),
        (ENABLED | {"justright/strategy": "Auto"}, {"recommender": "frugal"}, True),
        (ENABLED | {"justright/strategy": "Auto"}, {"strategy": "Recommend"}, False),
        (ENABLED | {"justright/strategy": "Auto"}, {"exclude_containers": "app"}, False),
    ],
)
def test_disruption_is_judged_on_the_resulting_vpas(app, kube, shop, present, asked, disruptive):
    kube.label("Namespace", "shop", present)
    app.sync()
    assert actions.preview(shop, None, asked).disruptive is disruptive


def test_setting_is_written_where_it_stands_and_leaves_no_twin(app, kube, shop):
    labels = {G + "vpa-recommenders": "old", G + "vpa-min-replicas": "2", G + "exclude-containers": "a", "team": "x"}
    kube.namespace("shop", labels=labels, annotations={G + "vpa-min-replicas": "3"})
    app.change("shop", recommender="new", min_replicas=4, exclude_containers=["a", "b"])
    meta = kube.get("Namespace", "shop")["metadata"]
    assert meta["labels"] == {G + "vpa-recommenders": "new", "team": "x", "kubernetes.io/metadata.name": "shop"}
    assert meta["annotations"] == {G + "vpa-min-replicas": "4", G + "exclude-containers": "a,b"}


def test_each_change_is_recorded_once_wherever_it_was_made(app, kube, shop):
    app.change("shop", enabled=True)
    app.change("shop", enabled=True)
    app.change("shop", "web", compare_with="a,b")
    kube.label("Namespace", "shop", {G + "enabled": "false"})
    app.sync()
    kube.label("Namespace", "shop", ENABLED)
    app.sync()
    assert log() == [
        ("tester", "applied", {"enabled": None}, {"enabled": True}),
        ("tester", "applied", {"compare_with": None}, {"compare_with": ["a", "b"]}),
        (None, "applied", {"enabled": True}, {"enabled": False}),
        (None, "applied", {"enabled": False}, {"enabled": True}),
    ]


def test_bad_input_names_the_field_and_reaches_no_cluster(app, kube, shop):
    with kube.requests() as seen, pytest.raises(Invalid) as raised:
        app.change("shop", enabled=True, recommender="a,b,c")
    assert list(raised.value.errors) == ["recommender"]
    assert "compare_with" in raised.value.errors["recommender"]
    assert (seen, [entry[1] for entry in log()]) == ([], ["refused"])


@pytest.mark.parametrize(("reason", "error"), [("Forbidden", NotAllowed), ("Invalid", Conflicting)])
def test_clusters_refusal_reaches_the_user_and_the_log(app, kube, shop, reason, error):
    kube.refuse("Namespace", message="Ask the platform team", reason=reason)
    with pytest.raises(error, match="Ask the platform team"):
        app.change("shop", enabled=True)
    assert log() == [("tester", "refused", {"enabled": None}, {"enabled": True})]
    assert not app.namespace("shop").enabled


def test_unreachable_cluster_is_refused_and_recorded(app, kube, shop):
    app.configure(kubeconfig=kube.kubeconfig(token="expired"))
    with pytest.raises(Unavailable, match="expired"):
        app.change("shop", enabled=True)
    assert log() == [("tester", "refused", {"enabled": None}, {"enabled": True})]


def test_read_only_gives_kubectl_commands_that_do_the_same(app, kube, shop):
    asked = {"enabled": True, "resource_policy": {"containerPolicies": [{"containerName": "*", "mode": "Off"}]}}
    app.configure(read_only=True)
    with kube.requests() as seen, pytest.raises(NotAllowed) as raised:
        app.change("shop", **asked)
    assert not seen.writes
    for command in raised.value.commands:
        kube.kubectl(*shlex.split(command)[1:])
    app.sync()
    own = app.namespace("shop").own
    assert {"enabled": own.enabled, "resource_policy": own.resource_policy} == asked


def test_disruptive_change_takes_the_right_to_disrupt(kube, shop):
    editor = Actor("editor", may_disrupt=False)
    actions.change(shop, None, {"strategy": "Auto"}, editor)
    with pytest.raises(NotAllowed, match="restart or resize"):
        actions.change(shop, None, {"enabled": True}, editor)
    assert G + "enabled" not in kube.get("Namespace", "shop")["metadata"]["labels"]


def test_namespace_is_judged_on_its_next_workload_too(app, kube, shop):
    editor = Actor("editor", may_disrupt=False)
    actions.change(shop, None, {"enabled": True}, editor)
    actions.change(shop, app.workload("shop", "web").ref, {"strategy": "Recommend"}, editor)
    with pytest.raises(NotAllowed, match="restart or resize"):
        actions.change(shop, None, {"strategy": "Auto"}, editor)


def test_editor_is_not_held_up_by_a_change_that_is_pending_anyway(kube, shop):
    kube.label("Namespace", "shop", ENABLED | {"justright/strategy": "Auto"})
    result = actions.change(shop, None, {"exclude_containers": "proxy"}, Actor("editor", may_disrupt=False))
    assert result.after == {"exclude_containers": ("proxy",)}


def test_changes_that_overlap_are_each_recorded_once(app, kube, shop, monkeypatch):
    write = actions._Action.write

    def colleague_first(action):
        monkeypatch.undo()
        app.change("shop", "web", min_replicas=3)
        write(action)

    monkeypatch.setattr(actions._Action, "write", colleague_first)
    app.change("shop", enabled=True)
    assert [entry[3] for entry in log()] == [{"enabled": True}, {"min_replicas": 3}]
