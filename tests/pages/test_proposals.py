"""The proposals' pages, without JavaScript. The jobs don't run here: a test stores what they would."""

import pytest
from django.utils import timezone
from msgspec.structs import replace

from collectors.models import Activity, Proposal, RepositoryStatus, Resize
from collectors.models.encoded import encode
from collectors.models.proposals import ProposedChange
from collectors.options import PathEntry, Repositories, Repository
from dashboard.ui.diffs import MOST_LINES, files_of
from sizing.changes import Skip
from sizing.ledger.resizes import Size
from sizing.values import Resources
from sizing.workloads import Ref
from tests.access import conftest as access
from tests.pages.browsing import Page
from tests.resizes.rollouts import SMALL, roll_out

as_user, secured = access.as_user, access.secured
URL = "https://git.example.com/platform/deploy.git"
LISTED = Repositories((Repository(URL, "gitea", token_env="DEPLOY_TOKEN", paths={"shop": (PathEntry("apps/shop"),)}),))
WEB = Ref("apps", "Deployment", "web")
DIFF = "--- a/<i>.yaml\n+++ b/<i>.yaml\n@@ -1,2 +1,2 @@\n # <script>\n-cpu: 500m\n+cpu: 100m\n"
CHANGE = ProposedChange(
    WEB, "app", ("<i>.yaml",), Size(Resources(500)), Size(Resources(100)), saving=Resources(1200, 0)
)
EDITED = {
    "diff": DIFF,
    "changes_json": encode([CHANGE]),
    "skipped_json": encode([Skip("shop", WEB, "proxy", "variable", "Its request is <b>${CPU}</b>.")]),
}
OPENED = {"number": 7, "url": "https://git.example.com/platform/deploy/pulls/7", "push": True}


@pytest.fixture
def listed(app):
    app.configure(repositories=LISTED)


def stored(app, **values):
    return Proposal.objects.create(cluster=app.cluster, namespace="shop", repository=URL, **EDITED | values)


def show_diff(visit, shop, **fields):
    button = visit(shop).one("button", id="propose").attrs
    response = visit.client.post(button["formaction"], {button["name"]: button["value"], **fields}, follow=True)
    return Page(visit.client, response)


def buttons(page):
    return [button.text for button in page.one(id="heading").all("button")]


def test_ticked_workloads_lead_to_the_diff_and_only_then_to_a_pull_request(app, shop, listed, visit):
    assert not visit(shop).one("form", id="export").all("input", name="csrfmiddlewaretoken")
    page = show_diff(visit, shop, workload="deployment/web", resource="cpu")
    proposal = Proposal.objects.get()
    assert (proposal.push, proposal.selection.workloads, proposal.selection.resource) == (False, (str(WEB),), "cpu")
    assert ("Making the diff." in page.text, buttons(page)) == (True, [])
    seen = page.one(id="status").attrs["data-seen"]
    assert visit(page.path, Justright_Seen=seen).status == 204

    Proposal.objects.update(state="ready", updated_at=timezone.now(), **EDITED)
    page = visit(page.path, Justright_Seen=seen)
    assert page.rows == ["web · app CPU request 500m → 100m $27.69 /mo <i>.yaml"]
    assert [line.text for line in page.one("pre").all("span")][1:] == ["# <script>", "-cpu: 500m", "+cpu: 100m"]
    assert "Its request is <b>${CPU}</b>." in page.text
    assert visit.client.get(f"{page.path}diff/").content.decode() == DIFF
    assert visit(shop).link("Right-size shop") == page.path

    assert "Opening a pull request." in page.press("Open a pull request").text
    assert Proposal.objects.get().push
    entries = visit(f"{shop}activity/").rows
    assert "Asked for a pull request in platform/deploy for deployment/web" in entries[0]
    assert "Asked for a diff" in entries[1]
    history = visit.client.get(f"/api/v1{shop}workloads/deployment/web/history/")
    assert (history.status_code, b"proposal" in history.content) == (200, False)


def test_bad_selection_says_what_to_correct(shop, listed, visit):
    for fields, advice in (({"min_saving": "lots"}, "least saving"), ({"workload": "deployment/gone"}, "gone")):
        page = show_diff(visit, shop, **fields)
        assert (page.status, advice in page.text, "Nothing was proposed" in page.text) == (400, True, True)
    assert not Proposal.objects.exists()


def test_every_state_says_what_happened_and_offers_the_next_step(app, shop, listed, visit):
    ended = OPENED | {"ended_at": timezone.now()}
    for values, sentence, offered in (
        ({"state": "failed", "reason": "No <login>."}, "The diff could not be made. No <login>.", ["Try again"]),
        ({"state": "failed", "push": True}, "No pull request was opened.", ["Refresh the diff", "Try again"]),
        ({"state": "empty", "changes_json": "[]", "diff": ""}, "The causes are listed below.", ["Try again"]),
        (ended | {"state": "closed"}, "until the advice moves by a fifth", ["Propose it again"]),
        (ended | {"state": "merged", "running": False}, "does not run the new values yet", []),
        (ended | {"state": "merged", "running": True}, "Merged, and running.", []),
        (OPENED | {"state": "open", "not_done": "No <login>."}, "was not carried out. No <login>.", ["Try again"]),
        ({"state": "ready"}, "replaces its changes", ["Refresh the diff", "Update pull request #7"]),
    ):
        page = visit(f"/proposals/{stored(app, **values).pk}/")
        assert (sentence in page.text, buttons(page)) == (True, offered), values
    assert len(visit("/proposals/").rows) == 8
    assert visit("/proposals/?state=open&search=shop").link("Pull request #7") == OPENED["url"]
    assert "No proposal matches" in visit("/proposals/?search=nothing%00").text
    assert "Merged but not running" not in visit("/").text

    late = stored(app, **ended | {"url": "javascript:alert(1)"}, state="merged", stalled_at=timezone.now())
    for path in ("/", shop):
        assert "Merged but not running" in visit(path).text
    assert b"javascript:" not in visit(f"/proposals/{late.pk}/").response.content


def test_an_open_revert_does_not_cancel_what_is_proposed(app, shop, listed, visit):
    stored(app, **OPENED, state="open")
    taken_back = encode([replace(CHANGE, saving=Resources(-1200, 0))])
    stored(app, **OPENED | {"number": 8}, state="open", is_revert=True, changes_json=taken_back)
    assert "Proposed $27.69" in visit("/savings/").text


def test_only_an_editor_proposes_and_only_a_reader_of_the_namespace_sees_it(app, shop, listed, as_user):
    path = f"/proposals/{stored(app, state='ready', user='someone').pk}/"
    viewer, outsider, editor = map(as_user, ("viewer", "outsider", "editor"))

    assert [b"Show the diff" in client.get(shop).content for client in (viewer, editor)] == [False, True]
    assert buttons(Page(viewer, viewer.get(path))) == []
    for action in (f"{shop}propose/", f"{path}open/", f"{path}again/"):
        assert [client.post(action).status_code for client in (viewer, outsider)] == [403, 404]
    assert {outsider.get(address).status_code for address in (path, f"{path}diff/")} == {404}
    assert b"shop" not in outsider.get("/proposals/").content
    assert (Proposal.objects.get().state, Activity.objects.filter(outcome="refused").count()) == ("ready", 3)
    assert editor.post(f"{path}again/").status_code == 302


def test_a_failing_repository_is_named_only_to_those_who_see_everything(shop, listed, as_user):
    RepositoryStatus.objects.create(url=URL, fault="It answered 401.", checked_at=timezone.now())
    pages = [as_user(name).get("/clusters/").content.decode() for name in ("viewer", "admin")]
    assert [("repository_unavailable" in page, URL in page) for page in pages] == [(True, False), (True, True)]


def test_regression_offers_a_revert_pull_request_and_a_resize_links_to_its_proposal(app, kube, shop, web, visit):
    resize = roll_out(app, kube, kube.get("Deployment", "shop", "web"), [SMALL], killed=["app"])
    dialogs = (f"/savings/resizes/{resize.pk}/revert/", f"{shop}revert/")
    assert not any("pull request" in visit(path).text for path in dialogs)
    assert [visit(path).text.count("--repositories") for path in ("/", shop, web)] == [0, 1, 0]

    app.configure(repositories=LISTED)
    for dialog in dialogs:
        assert "Revert in shop" in visit(dialog).press("Open a revert pull request").text
        proposal = Proposal.objects.get()
        assert (proposal.is_revert, proposal.push, proposal.reverts) == (True, True, [resize.pk])

    Resize.objects.update(proposal=proposal)
    assert visit(web).link("pull request") == f"/proposals/{proposal.pk}/"


def test_diff_is_split_by_its_files_and_cut_at_a_limit():
    added = "--- /dev/null\n+++ b/new.yaml\n@@ document 1 @@\n+cpu: 1\n\\ Not shown.\n"
    (new, old), cut = files_of(added + DIFF)
    assert (new.path, new.is_new, old.path, old.is_new, cut) == ("new.yaml", True, "<i>.yaml", False, 0)
    assert new.lines == [("hunk", "@@ document 1 @@"), ("added", "+cpu: 1"), ("muted", "Not shown.")]
    assert files_of(DIFF * MOST_LINES)[1] == 5 * MOST_LINES
