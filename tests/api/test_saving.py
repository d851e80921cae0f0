"""If-Match, and what the answer to a PATCH says of the VPAs."""

import pytest

from collectors.models import Cluster
from tests.api.support import SHOP, WEB
from tests.fixtures import ENABLED


@pytest.fixture
def shop(app, kube):
    kube.deployment(kube.namespace("shop", labels=ENABLED), "web", replicas=2)
    app.sync()


@pytest.mark.parametrize("target", [("Namespace", "shop"), ("Deployment", "shop", "web")])
def test_if_match_writes_only_onto_the_settings_that_were_read(client, kube, shop, target):
    url = f"/api/v1/{SHOP if target[0] == 'Namespace' else WEB}"

    def patch(tag, least):
        return client.patch(url, {"min_replicas": least}, "application/json", headers={"If-Match": tag})

    read = client.get(url)["ETag"]
    kube.label(*target, {"team": "not-a-setting"})
    first = patch(read, 2)
    assert (first.status_code, patch(read, 3).status_code, patch("", 3).status_code) == (200, 412, 412)
    assert read != first["ETag"] == client.get(url)["ETag"]

    kube.annotate(*target, {"justright/hold": "cpu"})
    assert patch(first["ETag"], 3).status_code == 412
    assert (client.get(url).json()["min_replicas"], client.get(url).json()["hold"]) == (2, "cpu")

    for least, spelling in enumerate(('"other", "{}"', 'W/"{}"', "{}", "*"), 4):
        assert patch(spelling.format(client.get(url)["ETag"].strip('"')), least).json()["min_replicas"] == least


def test_answer_lists_what_the_cluster_refuses_of_the_vpas(api, app, kube, shop):
    assert api.patch(WEB, {"strategy": "Auto"})["refusals"] == []
    app.work()
    app.configure(kubeconfig=kube.restricted({"vpa": ["patch"]}))

    for path, asked in ((WEB, {"strategy": "Recommend"}), (SHOP, {"min_replicas": 3})):
        [refusal] = api.patch(path, asked)["refusals"]
        assert (refusal["kind"], refusal["workload"], refusal["code"]) == ("Deployment", "web", "vpa_rejected")
        assert "may not patch verticalpodautoscalers" in refusal["message"]
    assert api.get(WEB)["vpa"]["update_mode"] == "Recreate"


def test_preview_warns_of_an_unknown_recommender(api, shop):
    [warning] = api.patch(f"{WEB}?dry_run=true", {"recommender": "defualt"})["warnings"]
    assert "Did you mean default?" in warning


def test_read_only_gives_the_command_during_an_outage(api, app, shop, tmp_path):
    app.configure(read_only=True, kubeconfig=tmp_path / "missing")
    [command] = api.patch(WEB, {"min_replicas": 2}, 503)["commands"]
    assert command.endswith("goldilocks.fairwinds.com/vpa-min-replicas=2")


def test_read_only_does_not_wait_for_a_cluster_that_is_known_to_be_down(api, app, kube, shop):
    app.configure(read_only=True)
    Cluster.objects.update(status="unreachable")
    with kube.requests() as seen:
        assert api.patch(SHOP, {"enabled": False}, 503)["commands"]
    assert seen == []
