"""The fragment of Helm values."""

import pytest
import yaml

from sizing.patches import helm
from sizing.patches.blocks import NoPatch
from sizing.workloads import Marks
from tests.exports.cases import box, case

BLOCK = {"requests": {"cpu": "100m", "memory": "256Mi"}}


def values(path=None, names=("app", "proxy"), **fields):
    marks = Marks(annotations={} if path is None else {"justright/values-path": path})
    return helm.values(case(containers=[box(name) for name in names], marks=marks, **fields), "shop")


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


def test_a_held_value_has_its_comment():
    assert "# memory: not lowered on less than a day of samples" in values(sampled={"app": "low"})
