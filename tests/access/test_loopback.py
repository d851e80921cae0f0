"""Without a login, other sites and other machines are kept out."""

import pytest

pytestmark = pytest.mark.django_db
CLUSTERS = "/api/v1/clusters/"


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("get", {}, 200),
        ("get", {"Host": "localhost:8080"}, 200),
        ("get", {"Host": "rebound.example"}, 400),
        ("get", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ("get", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"}, 403),
        ("post", {}, 405),
        ("post", {"Origin": "http://testserver"}, 405),
        ("post", {"Origin": "http://testserver:3000"}, 403),
        ("post", {"Origin": "null"}, 403),
        ("post", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
    ],
)
def test_foreign_hosts_and_sites_are_refused(client, method, headers, status):
    assert getattr(client, method)(CLUSTERS, headers=headers).status_code == status


def test_another_machine_is_refused_under_a_server_that_listens_everywhere(client):
    assert client.get(CLUSTERS, REMOTE_ADDR="192.0.2.1").status_code == 403


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/health"])
def test_probes_answer_to_any_host(client, path):
    assert client.get(path, headers={"Host": "192.0.2.7:8080"}, REMOTE_ADDR="192.0.2.1").status_code == 200
