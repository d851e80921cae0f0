"""How an informer paces itself when the server fails."""

import time

from django.utils import timezone

from collectors.kube import kinds
from collectors.kube.api_server import ApiServer
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.options import ClusterConfig
from collectors.watch.informer import Informer


def test_pauses_grow_with_jitter_and_obey_retry_after(kube, proxy, monkeypatch):
    gateway = ApiServer(str(proxy.kubeconfig()), ClusterConfig("test", "test"), read_only=True)
    informer, pauses = Informer(gateway, ClusterSnapshot(gateway, timezone.now()), kinds.PODS, print, print), []
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    proxy.fault = lambda method, path: (500, {}) if len(pauses) < 9 else (429, {"Retry-After": "90"})
    monkeypatch.setattr(
        informer.stop, "wait", lambda seconds: pauses.append(seconds) or len(pauses) < 10 or informer.stop.set()
    )
    informer.run()
    ceilings = [0.5, 1, 2, 4, 8, 16, 30, 30, 30]
    assert all(ceiling / 2 <= pause < ceiling for pause, ceiling in zip(pauses, ceilings, strict=False))
    assert pauses[9] == 90
    assert "allowWatchBookmarks=true" in proxy.seen[-1]
