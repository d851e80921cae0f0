"""What a watch reports, and how it goes on when its connection does not."""

import threading
import time
from itertools import count

import pytest
from collectors.watch.signs import watched_kinds
from collectors.watch.stream import Stream

from collectors.cluster import api_server, kinds
from collectors.cluster.api_server import ApiServer
from collectors.options import Source
from collectors.reading.survey import Survey
from tests.support.proxy import SILENCE
from tests.support.waiting import wait_for
from tests.support.workloads import container

_marker = count()


@pytest.fixture
def follow(proxy):
    streams = []

    def start(kind):
        reported = []
        [watched] = [watched for watched in watched_kinds(Survey()) if watched.kind == kind]
        gateway = ApiServer(str(proxy.kubeconfig()), Source("test", "test"), read_only=True)
        streams.append(stream := Stream(gateway, watched, lambda _, namespace, edited: reported.append(namespace)))
        threading.Thread(target=stream.run, daemon=True).start()
        wait_for(lambda: stream.live)
        return reported

    yield start
    for stream in streams:
        stream.stop.set()


def taken(kube, reported, make):
    """What has been reported so far. Events come in order, so an object made after the others marks the end."""
    marker = kube.namespace(f"marker-{next(_marker)}")
    make(marker, "marker")
    wait_for(lambda: marker in reported)
    found = {name for name in reported if not str(name).startswith("marker")}
    reported.clear()
    return found


def test_only_some_updates_of_a_pod_matter(kube, follow):
    [pod] = kube.pods(kube.deployment(kube.namespace("shop"), "web"))
    reported = follow(kinds.PODS)
    for number in range(20):
        kube.annotate(pod, {"seen": str(number)})
    kube.label(pod, {"colour": "blue"})
    kube.set_status(pod, {"podIP": "10.0.0.9", "conditions": [{"type": "Ready", "status": "False"}]})
    assert taken(kube, reported, kube.deployment) == set()

    resize = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "600m"}]
    for change in (
        lambda: kube.oom_kill(pod),
        lambda: kube.patch(pod, resize, subresource="resize"),
        lambda: kube.delete(pod),
    ):
        change()
        assert taken(kube, reported, kube.deployment) == {"shop"}


def test_drifting_amounts_do_not_matter_but_a_first_answer_and_an_edit_do(kube, follow):
    def marker(namespace, name):
        kube.vpa(namespace, name, name)

    vpa = kube.vpa(kube.namespace("shop"), "web", "web")
    reported = follow(kinds.VPAS)
    kube.recommend("shop", "web", {"app": ("100m", "300Mi")})
    assert taken(kube, reported, marker) == {"shop"}
    kube.recommend("shop", "web", {"app": ("200m", "400Mi")})
    assert taken(kube, reported, marker) == set()
    kube.patch(vpa, {"spec": {"updatePolicy": {"updateMode": "Auto"}}})
    assert taken(kube, reported, marker) == {"shop"}


def test_a_workloads_status_does_not_matter_and_goldilocks_concerns_the_whole_cluster(kube, follow):
    web = kube.deployment(kube.namespace("shop"), "web")
    reported = follow(kinds.DEPLOYMENTS)
    kube.set_status(web, {"readyReplicas": 0, "availableReplicas": 0})
    assert taken(kube, reported, kube.deployment) == set()
    kube.annotate(web, {"justright/strategy": "Auto"})
    kube.deployment("shop", "gl", [container(image="example/goldilocks:4", args=["controller"])], pods=0)
    assert taken(kube, reported, kube.deployment) == {"shop", None}


def test_an_edit_is_told_from_a_creation_and_a_deletion(kube):
    edits = []
    gateway = ApiServer(str(kube.kubeconfig()), Source("test", "test"), read_only=True)
    [watched] = [watched for watched in watched_kinds(Survey()) if watched.kind == kinds.DEPLOYMENTS]
    stream = Stream(gateway, watched, lambda _, namespace, edited: edits.append(edited))
    threading.Thread(target=stream.run, daemon=True).start()
    wait_for(lambda: stream.live)
    kube.delete(kube.annotate(kube.deployment(kube.namespace("shop"), "web"), {"justright/strategy": "Auto"}))
    wait_for(lambda: len(edits) == 3)
    stream.stop.set()
    assert edits == [False, True, False]


def test_silent_connection_is_noticed_and_resumed_without_a_list(kube, follow, proxy, monkeypatch):
    monkeypatch.setattr(api_server, "WATCH_SECONDS", 1)
    reported = follow(kinds.NAMESPACES)
    lost = []
    proxy.fault = lambda method, path: SILENCE if method == "CHUNK" and not lost and not lost.append(path) else None
    kube.namespace("shop")
    wait_for(lambda: "shop" in reported)
    assert lost
    assert len([path for path in proxy.seen if "watch" not in path]) == 1
    assert all("allowWatchBookmarks=true" in path for path in proxy.seen[1:])


def test_expired_version_leads_to_a_list_that_reports_only_what_was_missed(kube, follow, proxy, monkeypatch):
    monkeypatch.setattr(api_server, "WATCH_SECONDS", 1)
    kube.namespace("quiet")
    reported = follow(kinds.NAMESPACES)
    proxy.fault = lambda method, path: (410, {}) if method == "GET" and "watch" in path else None
    wait_for(lambda: len([path for path in proxy.seen if "watch" not in path]) > 1)
    kube.namespace("shop")
    wait_for(lambda: reported)
    assert reported == ["shop"]


def test_pauses_grow_with_jitter_and_obey_retry_after(kube, proxy, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    gateway = ApiServer(str(proxy.kubeconfig()), Source("test", "test"), read_only=True)
    stream, pauses = Stream(gateway, watched_kinds(Survey())[0], print), []
    proxy.fault = lambda method, path: (500, {}) if len(pauses) < 9 else (429, {"Retry-After": "90"})
    monkeypatch.setattr(
        stream.stop, "wait", lambda seconds: pauses.append(seconds) or len(pauses) < 10 or stream.stop.set()
    )
    stream.run()
    ceilings = [0.5, 1, 2, 4, 8, 16, 30, 30, 30]
    assert all(ceiling / 2 <= pause < ceiling for pause, ceiling in zip(pauses, ceilings, strict=False))
    assert pauses[9] == 90


def test_forbidden_kind_does_not_spoil_the_watch_and_is_synced_once_granted(kube):
    reported = []
    gateway = ApiServer(str(kube.restricted({"hpa": "*"})), Source("test", "test"), read_only=True)
    [watched] = [watched for watched in watched_kinds(Survey()) if watched.kind == kinds.HPAS]
    stream = Stream(gateway, watched, lambda _, namespace, edited: reported.append(namespace))
    threading.Thread(target=stream.run, daemon=True).start()
    wait_for(lambda: stream.live)
    kube.restricted()
    wait_for(lambda: reported == [None])
    stream.stop.set()
