"""Goldilocks' addresses, and its JSON."""

import pytest
from django.urls import reverse
from msgspec.structs import replace

from collectors.models import Cluster
from sizing.quantities import GI, MI
from sizing.values import Resources
from tests.api.support import stored
from tests.exports.snapshots import box, snapshot

pytestmark = pytest.mark.django_db
COSTS = ("ContainerCost", "GuaranteedCost", "BurstableCost")


def workloads(client, query=""):
    return client.get(f"/api/shop?{query}").json()["Namespaces"]["shop"]["workloads"]


@pytest.mark.parametrize(
    ("container", "target", "costs"),
    [
        # 0.75 cores and 1 GiB now; 0.1 and 0.25 at the target; 0.15 and 0.375 between the bounds.
        (box(limits=Resources(1000, 1536 * MI)), Resources(100, 256 * MI), (0.035, -0.0298, -0.0271)),
        (box(cpu=None, memory=None, limits=Resources(memory=GI)), Resources(100, GI), (0.005, 0.004, 0.0085)),
        (box(cpu=100, memory=GI), Resources(cpu=100), (0.009, 0, 0.002)),
        (box(cpu=None, memory=None), Resources(1000, GI), (0, 0.045, 0.0675)),
    ],
)
def test_costs_are_hourly_differences_with_their_sign_apart(client, container, target, costs):
    stored("shop", snapshot(containers=[container], target=target))
    found = workloads(client, "costPerCPU=0.04&costPerGB=0.005")["web"]["containers"]["app"]
    assert [found[name] for name in COSTS] == [abs(cost) for cost in costs]
    assert [found[f"{name}Int"] for name in COSTS] == [(cost > 0) - (cost < 0) for cost in costs]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("costPerCPU=0,04&costPerGB=1", "costPerCPU"),
        ("costPerCPU=1&costPerGB=nan", "costPerGB"),
        ("costPerCPU=1", "costPerGB"),
    ],
)
def test_an_unreadable_price_is_refused(client, query, field):
    response = client.get(f"/api/shop?{query}")
    assert (response.status_code, field in response.json()) == (400, True)


def test_only_show_all_lists_a_vpa_without_goldilocks_labels(client, settings):
    stored("shop", snapshot("web"), snapshot("theirs", labels={}), snapshot("none", vpas=()))
    assert list(workloads(client, "costPerCPU=&costPerGB=")) == ["web"]
    settings.SITE = replace(settings.SITE, show_all=True)
    assert list(workloads(client)) == ["theirs", "web"]


def test_two_kinds_with_one_name_are_both_listed(client):
    stored("shop", snapshot("dns", kind="DaemonSet"), snapshot("dns"))
    found = {key: (entry["controllerName"], entry["controllerType"]) for key, entry in workloads(client).items()}
    assert found == {"dns": ("dns", "Deployment"), "daemonset/dns": ("dns", "DaemonSet")}


def test_an_unknown_namespace_is_empty_but_only_once_the_cluster_was_read(client):
    stored("blog")
    assert workloads(client) == {}
    Cluster.objects.update(last_sync=None)
    assert client.get("/api/shop").status_code == 503


def test_a_namespace_in_two_clusters_needs_a_choice(client):
    stored("shop", snapshot("web"))
    stored("shop", snapshot("other"), cluster="staging")
    assert "staging, test" in client.get("/api/shop").json()["cluster"][0]
    assert list(workloads(client, "cluster=staging")) == ["other"]
    assert client.get("/api/shop?cluster=%00").status_code == 400
    assert client.get("/dashboard/shop").url == f"{reverse('overview')}?search=shop"


def test_bookmarks_lead_to_the_pages(client):
    stored("shop", snapshot())
    pages = {"/namespaces": reverse("overview"), "/dashboard": reverse("overview")}
    for old, new in (pages | {"/dashboard/shop": reverse("namespace", args=["test", "shop"])}).items():
        for spelled in (old, f"{old}/"):
            response = client.get(spelled, follow=True)
            assert (response.status_code, response.request["PATH_INFO"]) == (200, new)
