"""A workload's page gives one set of figures."""

import re

import pytest

from collectors.options import Repositories, Repository
from tests.support.workloads import container, pod_template


def figures(page):
    """By resource: the request, the limit, the target, and the request and limit after the patch."""
    rows = page.one("table", **{"class": "advice"}).one("tbody").all("tr")
    return {row.one("th").text: [td.text for td in row.all("td") if "num" in td.attrs["class"]] for row in rows}


def test_a_running_request_stands_beside_the_running_limit(app, kube, visit, shop):
    written, running = container(memory="512Mi", memory_limit="1Gi"), container(memory="200Mi", memory_limit="400Mi")
    kube.deployment("shop", "resized", [written], running=[running])
    app.sync()
    kube.recommend("shop", "goldilocks-resized", {"app": ("100m", "267Mi")})
    app.sync()

    page = visit(f"{shop}workloads/deployment/resized/")

    assert figures(page)["Memory"][:2] == ["200Mi", "400Mi"]
    assert "The template gives a request of 512Mi and a limit of 1,024Mi." in page.text
    assert "200Mi 400Mi 267Mi" in visit(f"{shop}?search=resized").rows[0]


@pytest.mark.parametrize(
    ("preset", "cpu", "memory", "saving"),
    [
        ("Guaranteed", ["100m", "100m"], ["267Mi", "267Mi"], "$29.91"),
        ("Burstable", ["50m", "200m"], ["267Mi", "500Mi"], "$33.37"),
    ],
)
def test_the_figures_after_the_patch_and_its_saving_follow_the_preset(
    app, kube, visit, web, preset, cpu, memory, saving
):
    bounds = {"lower": {"app": ("50m", "267Mi")}, "upper": {"app": ("200m", "500Mi")}}
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "267Mi")}, **bounds)
    app.sync()

    page = visit(web).follow(preset)

    assert [found[3:] for found in figures(page).values()] == [cpu, memory]
    assert f"The {preset.lower()} patch saves {saving} a month." in page.text


def test_the_figures_follow_a_patch_that_changes_the_hpa_too(app, kube, visit, web):
    kube.hpa("shop", "web", "web", cpu=70)
    kube.checkpoint("shop", "goldilocks-web")
    app.sync()
    assert figures(visit(web))["CPU"][3] == "500m"

    page = visit(web).follow("Put both into the patch")

    assert (figures(page)["CPU"][3], "cpu: 100m" in page.one(id="patch-text").text) == ("100m", True)
    assert "Held back" not in page.one(id="summary").text


def test_no_page_or_csv_has_the_old_figures_under_a_new_recommender(app, visit, shop, web):
    def csv():
        return b"".join(visit.client.get(visit(shop).link("Download CSV")).streaming_content).decode()

    assert (str(267 * 2**20) in csv(), "267Mi" in visit(web).one(id="summary").text) == (True, True)

    app.change("shop", recommender="mistyped")

    for said in (visit(shop).rows[0], visit(web).one(id="summary").text):
        assert ("Waiting" in said, "267Mi" in said) == (True, False)
    assert (",mistyped," in csv(), ",waiting," in csv(), str(267 * 2**20) in csv()) == (True, True, False)


def test_a_cronjob_without_labels_is_told_to_add_one(app, kube, visit, shop):
    template = pod_template("", restart="Never") | {"metadata": {}}
    kube.cronjob("shop", "report", spec={"jobTemplate": {"spec": {"template": template}}})
    app.sync()
    kube.recommend("shop", "goldilocks-report", {}, conditions={"NoPodsMatched": "No pods match this VPA object"})
    app.sync()

    text = visit(f"{shop}workloads/cronjob/report/").one("main").text

    assert re.search("1 pod running.*Unsupported.*label.*built-in recommender", text)
    assert "No pod runs" not in text


def test_a_patch_that_is_applied_saves_nothing_more_while_old_pods_run(app, kube, visit, web, tmp_path):
    before = visit(web)
    assert "patch saves" in before.text
    (tmp_path / "patch.yaml").write_bytes(visit.client.get(before.link("Download Patch")).content)

    kube.kubectl("patch", "-n", "shop", "deployment/web", "--patch-file", str(tmp_path / "patch.yaml"))
    app.sync()

    after = visit(web)
    assert "patch saves" not in after.text
    assert "The patch changes nothing here." in after.text


def test_a_target_is_written_one_way_all_over_the_page(app, kube, visit, shop):
    target = "548861636"
    kube.deployment("shop", "auto", [container(memory="1Gi")], running=[container(memory=target)])
    app.sync()
    kube.recommend("shop", "goldilocks-auto", {"app": ("100m", target)})
    kube.checkpoint("shop", "goldilocks-auto", cpu={8: 100}, memory={24: 100})
    app.sync()

    html = visit(f"{shop}workloads/deployment/auto/").response.content.decode()

    assert "Target 524Mi" in html
    assert re.findall(r".{,80}523[.0-9]*Mi", html) == []


def test_a_workload_in_a_listed_repository_leads_with_its_diff(app, visit, web):
    def offered(**paths):
        repository = Repository("https://git.example.com/platform/deploy.git", "gitea", paths=paths)
        app.configure(repositories=Repositories((repository,)))
        panel = visit(web).one(id="patch")
        downloads = [link.text for link in panel.all("a") if "download" in link.attrs]
        return "Show the diff" in panel.text, len(panel.all("pre")), downloads

    assert offered(shop="apps/shop") == (True, 0, ["Download Patch"])
    assert offered(bank="apps/bank") == (False, 1, ["Download Patch"])
