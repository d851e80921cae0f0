"""A running `justright serve`, and an API server that fails it."""

import sys
import threading
from contextlib import closing

import pytest
import urllib3

from tests.fixtures import ENABLED
from tests.live.processes import activity, fill, has_vpas, shows_old_data, status, switch
from tests.support import impatient
from tests.support.apiserver import ApiServer
from tests.support.http import api, call
from tests.support.kube import Kube
from tests.support.proxy import SILENCE, Proxy
from tests.support.waiting import wait_for


@pytest.fixture
def uncached():
    """An API server that serves lists from etcd, so that compacting etcd expires their continue tokens at once."""
    with ApiServer("--watch-cache=false") as server, closing(Proxy(server)) as proxy:
        yield Kube(server), proxy


def serve_shop(spawn, kube, proxy):
    """With one VPA that has advice, and so one point in the history."""
    fill(kube, "shop", labels=ENABLED)
    arguments = ("-m", impatient.__name__, "serve", "--sync-interval", "3600")
    serve = spawn(*arguments, program=sys.executable, kubeconfig=proxy.kubeconfig()).ready()
    wait_for(lambda: status(serve) == "ok" and has_vpas(serve, kube, "shop"))
    kube.recommend("shop", "goldilocks-web-0", {"app": ("100m", "300Mi")})
    before = api(serve, "clusters/test/")["last_sync"]
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    wait_for(lambda: history(serve) == [100] and api(serve, "clusters/test/")["last_sync"] != before)
    return serve


def history(serve):
    found = api(serve, "clusters/test/namespaces/shop/workloads/deployment/web-0/history/")
    return [point["cpu_millicores"]["target"] for series in found["containers"] for point in series["points"]]


def compact(kube):
    revision = kube.label("Namespace", "default", {"newer": "than-the-list"})["metadata"]["resourceVersion"]
    return urllib3.request("POST", f"{kube.server.etcd.url}/v3/kv/compaction", json={"revision": revision}).status


def test_serve_follows_labels_and_outlives_its_api_server(spawn, kube, proxy):
    fill(kube, "shop", "blog")
    serve = spawn("serve", "--sync-interval", "3600", kubeconfig=proxy.kubeconfig()).ready()
    wait_for(lambda: status(serve) == "ok")
    kube.label("Namespace", "shop", ENABLED)
    wait_for(lambda: has_vpas(serve, kube, "shop"))

    def kill_mid_list(method, path):
        if method == "CHUNK" and path.startswith("/apis/apps/v1/deployments?limit"):
            kube.server.kill()
            raise ConnectionResetError

    proxy.fault = kill_mid_list
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    wait_for(lambda: status(serve) == "unreachable")
    assert api(serve, "recommendations/")["count"] == 6
    assert shows_old_data(serve, "shop")
    assert switch(serve, "blog") == 503

    proxy.fault = lambda method, path: None
    kube.server.start()
    kube.label("Namespace", "blog", ENABLED)
    wait_for(lambda: has_vpas(serve, kube, "blog") and status(serve) == "ok", timeout=60)
    assert has_vpas(serve, kube, "shop")
    assert activity(serve) == ["blog", "blog", "shop"]

    reached = threading.Event()
    proxy.fault = lambda method, path: reached.set() or SILENCE if path.startswith("/api/v1/pods?limit") else None
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    assert reached.wait(30)
    serve.process.terminate()
    assert (serve.wait(10), "Traceback" in serve.output) == (0, False)


def test_serve_rides_out_bad_answers_and_a_rotated_credential(spawn, kube, proxy):
    fill(kube, "shop")
    kube.label("Namespace", "shop", ENABLED)
    path = proxy.kubeconfig()
    valid = path.read_text()
    path.write_text(valid.replace(kube.server.tokens["admin"], "retired"))
    serve = spawn("serve", "--sync-interval", "1", kubeconfig=path).ready()
    wait_for(lambda: status(serve) == "unreachable")
    path.write_text(valid)
    wait_for(lambda: status(serve) == "ok" and has_vpas(serve, kube, "shop"))
    vpas = kube.vpas("shop")

    for answer in ((500, {}), (429, {"Retry-After": "4"}), (410, {})):
        proxy.fault = lambda method, path, answer=answer: answer if method == "GET" and "?limit" in path else None
        wait_for(lambda: status(serve) == "unreachable")
        assert (api(serve, "clusters/test/")["stale"], api(serve, "recommendations/")["count"]) == (True, 3)
        assert shows_old_data(serve, "shop")
        proxy.fault = lambda method, path: None
        wait_for(lambda: status(serve) == "ok")
    assert (kube.vpas("shop"), activity(serve)) == (vpas, [])


def test_serve_outlasts_a_silent_api_server_and_catches_up(spawn, kube, proxy):
    fill(kube, "blog")
    serve = serve_shop(spawn, kube, proxy)
    vpas = kube.vpas("shop")

    proxy.fault = lambda method, path: SILENCE
    kube.label("Namespace", "blog", ENABLED)
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    wait_for(lambda: status(serve) == "unreachable")
    assert shows_old_data(serve, "shop")
    assert "did not answer in time" in api(serve, "clusters/test/")["problems"][0]["message"]

    proxy.fault = lambda method, path: None
    wait_for(lambda: status(serve) == "ok" and has_vpas(serve, kube, "blog"), timeout=60)
    assert not shows_old_data(serve, "shop")
    assert (kube.vpas("shop"), activity(serve), history(serve)) == (vpas, ["blog"], [100])


def test_serve_starts_a_list_again_when_its_continue_token_has_expired(uncached, spawn):
    def expire(method, path):
        if method == "GET" and path.startswith("/apis/apps/v1/deployments?limit"):
            pages.append("next" if "continue" in path else "first")
            if pages == ["first", "next"]:
                compactions.append(compact(kube))

    (kube, proxy), pages, compactions = uncached, [], []
    serve = serve_shop(spawn, kube, proxy)
    before = api(serve, "clusters/test/")["last_sync"]

    proxy.fault = expire
    with kube.requests() as seen:
        call(serve, "POST", "/api/v1/clusters/test/sync/")
        wait_for(lambda: api(serve, "clusters/test/")["last_sync"] != before)
    assert (compactions, pages[:4]) == ([200], ["first", "next", "first", "next"])
    assert (status(serve), seen.writes, activity(serve), history(serve)) == ("ok", [], [], [100])
    assert has_vpas(serve, kube, "shop")
