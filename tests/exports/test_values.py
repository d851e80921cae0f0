"""The fragment of Helm values."""

import pytest
import yaml

from sizing.changes import plan_of
from sizing.patches import helm
from sizing.patches.blocks import NoPatch
from sizing.quantities import GI
from sizing.selection import ALL, Selection
from sizing.values import Resources
from sizing.workloads import Container, Hpa, Manager, SettingsMetadata
from tests.exports.snapshots import box, snapshot

BLOCK = {"requests": {"cpu": "100m", "memory": "256Mi"}}


def values(path=None, names=("app", "proxy"), given="", others=(), selection=ALL, **fields):
    settings_metadata = SettingsMetadata(annotations={} if path is None else {"justright/values-path": path})
    made = snapshot(containers=[box(name) for name in names], settings_metadata=settings_metadata, **fields)
    return helm.values(plan_of(made, selection), "shop", given, [other.workload for other in (made, *others)])


@pytest.mark.parametrize(
    ("path", "tree"),
    [
        (None, {"resources": BLOCK}),
        (" ", {"resources": BLOCK}),
        ("server.resources", {"server": {"resources": BLOCK}}),
        (".Values.server.resources", {"server": {"resources": BLOCK}}),
        ("app=a.resources, proxy = a.proxy.resources,", {"a": {"resources": BLOCK, "proxy": {"resources": BLOCK}}}),
        ("resources\r\nProxy=on.1\n", {"resources": BLOCK, "on": {"1": BLOCK}}),
        (r"proxy=example\.com/sizes", {"example.com/sizes": BLOCK}),
    ],
)
def test_values_stand_where_the_annotation_says(path, tree):
    assert yaml.safe_load(values(path)) == tree


def test_a_container_without_a_path_is_given_in_comments_with_the_annotation_to_add():
    text = values(names=("proxy", "web"))
    assert "# container web" in text
    assert "# proxy:\n#   resources:" in text
    assert text.endswith("justright/values-path: web=resources, proxy=proxy.resources\n")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("app: a.resources", "app=resources, proxy=proxy.resources"),
        ('{"app": "resources"}', "is not a path"),
        ("a..b", "is not a path"),
        ("app=", "is not a path"),
        ("sidecars[0].resources", "replace that list"),
        ("prxy=resources", "no container 'prxy', only app, proxy"),
        ("a.resources, b.resources", "app has two paths"),
        ("app=a, proxy=a.b", "both be written under a"),
        ("a." * 30 + "b", "limit of 20"),
        ("a" * 5000, "limit of 4096"),
    ],
    ids=lambda text: text[:24],
)
def test_an_unreadable_path_is_refused_with_the_spelling_and_the_values(path, cause):
    with pytest.raises(NoPatch, match="Correct justright/values-path") as refusal:
        values(path)
    assert cause in str(refusal.value)
    assert yaml.safe_load(refusal.value.values)["app"] == {"resources": BLOCK}


def test_without_advice_there_is_no_file_but_the_reason():
    with pytest.raises(NoPatch, match="Waiting for the recommender"):
        values(target=None)


def test_a_held_value_is_left_out_and_has_its_comment():
    text = values(names=["app"], hpas=(Hpa("web", "cpu", 70),))
    assert yaml.safe_load(text) == {"resources": {"requests": {"memory": "256Mi"}}}
    assert "# app: The CPU request stays, because the HPA web scales on its utilisation. (hpa_conflict)" in text


def test_only_a_guessed_path_is_called_one():
    assert "The path is a guess" in values()
    assert "guess" not in values("resources") + values(given="resources")


def test_a_given_path_wins_over_the_annotation():
    assert yaml.safe_load(values("a..b", given="server.resources")) == {"server": {"resources": BLOCK}}


@pytest.mark.parametrize(
    "manager",
    [Manager("helm", "shop", "shop", True), Manager("flux", "a", "shop", True), Manager("argocd", "a", None, True)],
)
def test_no_path_is_guessed_where_a_release_has_several_workloads(manager):
    with pytest.raises(NoPatch, match="also has deployment/worker"):
        values(manager=manager, others=[snapshot("worker", manager=manager)])
    assert "resources:" in values(manager=manager, others=[snapshot("worker", manager=Manager("helm", "b", "b", True))])
    assert "resources:" in values("resources", manager=manager, others=[snapshot("worker", manager=manager)])


def test_no_empty_file_replaces_an_earlier_one():
    with pytest.raises(NoPatch, match="nothing to change: its requests are right"):
        values(target=Resources(500, GI // 2))


def test_values_never_change_a_request_without_its_hpa():
    with pytest.raises(NoPatch, match="HPA's target") as refusal:
        values(names=["app"], hpas=(Hpa("web", "cpu", 70),), selection=Selection(hpa="retarget"))
    assert "from 70% to 350%" in refusal.value.values


def test_pod_level_resources_need_a_path_of_their_own():
    shared = {"names": ["app"], "pod_level": Container("", Resources(1000, GI))}
    with pytest.raises(NoPatch, match=r"app=resources, pod=pod\.resources"):
        values(**shared)
    assert yaml.safe_load(values("resources, pod=all", **shared)) == {"resources": BLOCK, "all": BLOCK}
