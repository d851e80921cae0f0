"""No outgoing call waits without end for a server that trickles its answer."""

import pytest
import requests
import urllib3
import yaml

from collectors.gitops.forges import api as forge
from collectors.kube import api_server
from collectors.kube.gateway import Unreachable
from collectors.options import ClusterConfig, Prometheus
from collectors.prometheus import client
from dashboard.access import oidc
from tests.support.trickle import STARTS, trickling


@pytest.fixture(params=STARTS)
def url(request, monkeypatch):
    monkeypatch.setattr(client, "READ_SECONDS", 0.2)
    monkeypatch.setattr(api_server, "READ_SECONDS", 0.2)
    monkeypatch.setattr(api_server, "WATCH_SECONDS", 0.2)
    monkeypatch.setattr(forge, "_TIMEOUT", urllib3.Timeout(connect=10, read=0.2))
    monkeypatch.setattr(oidc, "READ_SECONDS", 0.2)
    with trickling(request.param) as url:
        yield url


@pytest.fixture
def gateway(url, tmp_path):
    kubeconfig = {
        "clusters": [{"name": "slow", "cluster": {"server": url}}],
        "users": [{"name": "slow", "user": {}}],
        "contexts": [{"name": "slow", "context": {"cluster": "slow", "user": "slow"}}],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig))
    return api_server.ApiServer(str(tmp_path / "config"), ClusterConfig("slow", "slow"), read_only=True)


def test_prometheus_becomes_a_problem_directly_and_through_the_proxy(url, gateway):
    for address in (url, "service://monitoring/prometheus:9090"):
        with pytest.raises(client.PrometheusUnavailable) as raised:
            client.Client(Prometheus(address), gateway).instant("up", 0)
        assert "did not answer in time" in raised.value.problem.message


def test_list_and_watch_of_a_cluster_end(gateway):
    with pytest.raises(Unreachable, match="did not answer in time"):
        list(gateway.pages("/api/v1/pods"))
    with pytest.raises(Unreachable, match="did not answer in time"):
        list(gateway.watch("/api/v1/pods", "1"))


def test_call_to_a_forge_ends(url):
    with pytest.raises(forge.ForgeError, match="did not answer in time"):
        forge.Api(url, "token", {}).call("GET", "/pulls", dict)


def test_call_to_the_identity_provider_ends(url):
    with pytest.raises(requests.RequestException, match="timed out"):
        oidc._registered(url, "justright", None, ()).load_server_metadata()
