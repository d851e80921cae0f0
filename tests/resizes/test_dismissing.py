"""Dismissing a regression."""

import pytest

from collectors.models import Activity, Resize
from collectors.store import write
from tests.resizes.rollouts import SMALL, roll_out

pytestmark = pytest.mark.storage


def holds(app):
    return [hold.code for hold in app.workload("shop", "web").snapshot.resize_holds]


def dismiss(api, resize, status=200):
    return api.call("POST", f"resizes/{resize.pk}/dismiss/", status=status)


def test_it_lifts_the_hold_is_logged_once_and_writes_nothing_to_the_cluster(app, kube, api, regression):
    app.configure(read_only=True)
    assert holds(app) == ["regressed"]

    with kube.requests() as seen:
        answer = dismiss(api, regression)
        app.work()
        app.work()

    assert (holds(app), seen.writes) == ([], [])
    assert (answer["outcome"], answer["needs_attention"]) == ("regressed", False)
    assert dismiss(api, regression) == answer
    entry, resized = api.get("activity/")["results"]
    assert (entry["user"], entry["workload"], entry["outcome"]) == (answer["dismissed_by"], "web", "applied")
    assert entry["after"] == {"regression": {"resize": regression.pk, "container": "app", "dismissed": True}}
    assert (resized["user"], list(resized["after"])) == (None, ["resources"])
    app.sync()
    assert api.get(f"resizes/{regression.pk}/") == answer


def test_a_sync_that_began_earlier_does_not_undo_it(app, kube, api, web, regression, monkeypatch):
    commit = write.commit

    def after_a_dismissal(*arguments):
        monkeypatch.undo()
        dismiss(api, regression)
        return commit(*arguments)

    # The sync that sees the revert rewrites the regression's row.
    kube.patch(web, {"spec": {"template": web["spec"]["template"]}})
    monkeypatch.setattr(write, "commit", after_a_dismissal)
    app.sync()

    assert Resize.objects.get(pk=regression.pk).details.dismissed_at
    assert Resize.objects.count() == 2
    assert "regressed" not in holds(app)


def test_it_takes_an_editor_and_a_refusal_is_logged(regression, as_user):
    url = f"/api/v1/resizes/{regression.pk}/dismiss/"

    assert [as_user(name).post(url).status_code for name in ("outsider", "viewer")] == [404, 403]
    assert "Dismiss" not in as_user("viewer").get("/").text
    assert "Only an editor" in as_user("viewer").get(f"/savings/resizes/{regression.pk}/dismiss/").text
    assert Resize.objects.get().needs_attention
    assert as_user("editor").post(url).json()["dismissed_by"] == "editor"
    logged = Activity.objects.exclude(user=None).values_list("user", "outcome")
    assert list(logged) == [("editor", "applied"), ("viewer", "refused")]


def test_a_resize_that_has_not_regressed_stays_watched(app, kube, api, web):
    resize = roll_out(app, kube, web, [SMALL])
    assert "has not regressed" in dismiss(api, resize, 409)["detail"]
    assert holds(app) == ["watching"]
