"""An API server that answers badly loses nothing, and the next good answer puts all right."""

import time

import pytest

from collectors.kube import api_server
from collectors.kube.gateway import NotFound, Unreachable
from collectors.sync.namespace import sync_namespace
from tests.fixtures import ENABLED
from tests.support.proxy import SILENCE


@pytest.fixture
def shop(app, kube, proxy, monkeypatch):
    monkeypatch.setattr(api_server, "PAGE_SIZE", 2)
    kube.namespace("shop", labels=ENABLED)
    for number in range(5):
        kube.deployment("shop", f"web-{number}")
    app.configure(kubeconfig=proxy.kubeconfig())


def mid_list(answer, times=1000):
    answers = [answer] * times
    return lambda method, path: (
        answers.pop() if answers and method == "GET" and "deployments?" in path and "continue" in path else None
    )


@pytest.mark.parametrize("answer", [(500, {}), (429, {"Retry-After": "1"}), (410, {}), SILENCE])
def test_list_that_fails_half_way_deletes_nothing(app, kube, proxy, shop, monkeypatch, answer):
    app.sync()
    vpas = kube.vpas("shop")
    with monkeypatch.context() as hurry:
        hurry.setattr(api_server, "READ_SECONDS", 1)
        hurry.setattr(time, "sleep", lambda seconds: None)
        proxy.fault = mid_list(answer)
        with pytest.raises(Unreachable):
            app.sync()
    assert (len(app.rows("shop")), kube.vpas("shop"), app.cluster.stale) == (5, vpas, True)
    proxy.fault = mid_list(None)
    assert (app.sync().status, kube.vpas("shop")) == ("ok", vpas)


@pytest.mark.parametrize("answer", [(429, {"Retry-After": "1"}), (410, {})])
def test_passing_refusal_is_ridden_out_without_doubling(app, kube, proxy, shop, answer):
    proxy.fault = mid_list(answer, times=1)
    assert app.sync().status == "ok"
    assert (len(app.rows("shop")), len(kube.vpas("shop"))) == (5, 5)


def test_failing_write_affects_one_vpa_and_is_tried_again(app, kube, proxy, shop):
    answers = [(500, {})]
    proxy.fault = lambda method, path: answers.pop() if answers and method == "POST" else None
    app.sync()
    assert (len(kube.vpas("shop")), list(app.findings("shop", "web-0"))) == (4, ["vpa_rejected"])
    app.sync(deep=False)
    assert (len(kube.vpas("shop")), app.findings("shop", "web-0")) == (5, {})


def test_rotated_credential_is_picked_up(app, kube, tmp_path):
    path = kube.kubeconfig(token="old", path=tmp_path / "rotating")
    app.configure(kubeconfig=path)
    with pytest.raises(Unreachable):
        app.sync()
    kube.kubeconfig(path=path)
    assert app.sync().status == "ok"


def test_404_from_something_in_between_is_not_taken_for_gone(app, kube, proxy, shop):
    app.sync()
    vpas = kube.vpas("shop")
    proxy.fault = lambda method, path: (404, {}) if method == "GET" and "/deployments" in path else None
    assert app.sync().status == "degraded"
    proxy.fault = lambda method, path: (404, {}) if path.endswith("/namespaces/shop") else None
    with pytest.raises(NotFound):
        sync_namespace(app.cluster, "shop")
    assert (len(app.rows("shop")), kube.vpas("shop")) == (5, vpas)
