"""The report, and text from a cluster staying text."""

import io
import zipfile
from datetime import UTC, datetime

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from collectors.store import updates
from dashboard.advice.exports import report as reporting
from sizing.advice.snapshot import RecentKills
from sizing.changes import plan_of, plans
from sizing.patches import helm, kustomize, manifests
from sizing.quantities import GI, MI
from sizing.selection import ALL, Selection
from sizing.values import Finding, Resources
from sizing.workloads import Hpa, Kill, Manager, Ref, SyncObject
from tests.exports.snapshots import box, snapshot

ORIGIN = reporting.ReportOrigin("prod", "shop", datetime(2020, 1, 2, 3, 4, tzinfo=UTC), stale=True)
PIECES = [*"\n\r\x85\u2028\t\x1b#:|`*_[]()<>!@&\\\"' {}é😀", "<b>", "http://a.b", "www.a.b", "---", "a", "1", "null"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


def report(snapshots, selection=ALL, money=True):
    return reporting.report(plans(snapshots, selection), ORIGIN, selection, money=money)


def patch_text(made, selection=ALL):
    return manifests.patch(plan_of(made, selection), "shop")


def test_the_report_has_each_change_with_its_evidence():
    kill = Kill("app", "db-0", ORIGIN.read_at, limit=512 * MI)
    snapshots = [
        snapshot("web", hpas=(Hpa("web", "cpu", 70),)),
        snapshot("db", [box(limits=Resources(memory=512 * MI))], kills={"app": RecentKills(1, kill)}),
        snapshot("fine", [box(cpu=100, memory=256 * MI)]),
        snapshot("once", kind="Job", group="batch"),
        snapshot("new", target=None),
    ]
    lines = report(snapshots).splitlines()

    assert [line for line in lines if line.startswith("| `")] == [
        "| `deployment/web` | `app` | 500m | none | 512Mi → **256Mi** | none | 1.55 |",
        "| `deployment/db` | `app` | 500m | none | 512Mi | 512Mi → **640Mi** | 0.00 |",
        "| `job/once` | `app` | 500m → **100m** | none | 512Mi → **256Mi** | none | – |",
    ]
    text = "\n".join(lines)
    for said in (
        "2020-01-02 at 03:04 UTC. **This data is old",
        "3 containers change. The new requests save 1.55 USD a month. Requests turn into money only when nodes go.",
        "CPU: target 100m, between 100m and 200m. The request in force, 500m, is **over**.",
        "**Held back** (`hpa_conflict`): The CPU request stays, because the HPA web scales on its utilisation.",
        "`oom_killed`: Killed for lack of memory once",
        "**No patch; set these by hand.** A Job's",
        "- `deployment/new`: There is no advice to apply. Waiting",
    ):
        assert said in text
    assert "USD" not in report(snapshots, Selection(preset="guaranteed"), money=False)


@settings(max_examples=60)
@given(texts)
@example("a\nkind: Secret")
def test_no_name_changes_the_structure_of_yaml(name):
    made = snapshot(containers=[box(name)], hpas=(Hpa("h", "cpu", 70, scaled_object=name),))
    block = {"requests": {"memory": "256Mi"}}
    patch = yaml.safe_load(patch_text(made))
    assert (patch["kind"], patch["spec"]["template"]["spec"]) == (
        "Deployment",
        {"containers": [{"name": name, "resources": block}]},
    )
    assert yaml.safe_load(helm.values(plan_of(made), "shop")) == {"resources": block}

    served = SyncObject("RootSync", "system", "root", overrides=({name: name},))
    patch = yaml.safe_load(patch_text(snapshot(containers=[box("reconciler")], sync_object=served)))
    assert patch["spec"]["override"]["resources"][0] == {name: name}


def structure(name):
    owned = {"team": name, "manager": Manager("argocd", name)}
    made = snapshot(containers=[box(name)], findings=(Finding("vpa_rejected", f"Refused: {name}"),), **owned)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report([made]))
    inline = [child for token in tokens for child in token.children or ()]
    assert not [t for t in inline if t.type == "text" and any(sign in t.content for sign in ("@", "://", "www.", "#"))]
    return [t.type for t in tokens + inline if t.type not in ("text", "code_inline")]


@settings(max_examples=60)
@given(texts)
@example("![x](http://a.b) @team #1 | `<img src=x>`")
def test_no_name_or_message_makes_markup_a_link_or_a_mention(name):
    assert structure(name) == structure("app")


def test_long_names_get_files_of_their_own_and_the_same_advice_the_same_zip():
    snapshots = [snapshot("a" * 250 + str(number)) for number in range(2)]
    archive = kustomize.component(plans(snapshots), "shop")
    names = zipfile.ZipFile(io.BytesIO(archive)).namelist()
    assert (len(set(names)), max(map(len, names)) < 160) == (3, True)
    assert {member.date_time[0] for member in zipfile.ZipFile(io.BytesIO(archive)).infolist()} == {1980}


def test_two_rollouts_on_one_template_get_one_patch():
    template_holder = {
        "kind": "Rollout",
        "group": "argoproj.io",
        "source": "reference",
        "source_ref": Ref("apps", "Deployment", "d"),
    }
    archive = zipfile.ZipFile(
        io.BytesIO(
            kustomize.component(plans([snapshot("a", **template_holder), snapshot("b", **template_holder)]), "shop")
        )
    )
    index = archive.read("justright-shop/kustomization.yaml").decode()
    assert [patch["target"]["name"] for patch in yaml.safe_load(index)["patches"]] == ["d"]
    assert "Left out: rollout.argoproj.io/b. It shares the template of deployment/d" in index


def test_an_unreadable_sync_object_gets_no_patch_that_would_drop_its_overrides():
    served = SyncObject("RootSync", "system", "root", readable=False)
    with pytest.raises(manifests.NoPatch, match="may not read the RootSync system/root"):
        patch_text(snapshot(containers=[box("reconciler")], sync_object=served))


def test_the_report_tells_of_hpa_changes_managers_and_what_was_not_checked():
    made = snapshot(
        target=Resources(100, 256 * MI - 5000),
        hpas=(Hpa("web", "cpu", 70),),
        manager=Manager("helm", "shop", "shop", True),
        unchecked=("nodes",),
    )
    text = report([made, snapshot("tiny", [box(cpu=150, memory=256 * MI)])], Selection(hpa="retarget", min_saving=5))
    for said in (
        "| 500m → **100m** |",
        "The target for CPU in the HPA web goes from 70% to 350%",
        "The Helm release shop manages this workload.",
        "not checked against nodes",
        "Memory: target 256Mi, between 256Mi and 512Mi.",
        "Left out for saving less than was asked for: `deployment/tiny`.",
    ):
        assert said in text


@pytest.mark.parametrize(("target", "written"), [(14349 * MI, "14.5Gi"), (1280 * MI, "1.25Gi"), (2 * GI, "2Gi")])
def test_figures_are_written_as_people_would(target, written):
    assert f"memory: {written}\n" in patch_text(snapshot(target=Resources(500, target)))


def test_a_patch_says_what_was_not_checked_and_what_manages_the_workload():
    text = patch_text(snapshot(unchecked=("ResourceQuotas", "nodes"), manager=Manager("argocd", "shop-prod")))
    assert "# This advice was not checked against ResourceQuotas and nodes" in text
    assert "# The Argo CD Application shop-prod manages this workload. Its next sync would undo" in text


def test_a_command_names_its_context_or_asks_for_one():
    known, inside_a_pod = (manifests.patch(plan_of(snapshot()), "shop", "prod", name) for name in ("eks prod", None))
    assert known.startswith("# kubectl patch --context 'eks prod' -n shop deployment/web --patch-file")
    assert ["Add your --context for the cluster prod" in text for text in (known, inside_a_pod)] == [False, True]


def test_a_change_to_the_exports_does_not_work_all_advice_out_again():
    folders = {path.parent.name for path in updates._RULE_FILES}
    assert ("advice" in folders, "patches" in folders) == (True, False)
    assert [path.name for path in updates._RULE_FILES if "sizing.patches" in path.read_text()] == []


def test_a_placeholder_gets_no_patch():
    with pytest.raises(manifests.NoPatch, match="placeholder"):
        patch_text(snapshot(does_nothing=True, priority=-10))
