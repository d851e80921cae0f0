"""Changes that wait for a frozen API server hold up nothing else."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import urllib3

from dashboard.cli.web_threads import CHANGE_THREADS, MAX_WAITING_CHANGES
from tests.live.processes import switch
from tests.support.http import call
from tests.support.waiting import wait_for

IMPATIENT = "from dashboard.cli import main, web_threads; web_threads.MAX_WAIT_SECONDS = 0.5; main()"


def test_probes_and_pages_answer_while_changes_wait_and_those_that_waited_long_are_not_made(spawn, kube, proxy):
    def hold(method, path):
        held.append(path)
        thaw.wait(60)

    def toggle():
        form = {"csrfmiddlewaretoken": "a" * 32, "namespace": "test/shop", "enabled": "true"}
        headers = {"Cookie": f"justright_csrf={'a' * 32}", "Content-Type": "application/x-www-form-urlencoded"}
        return urllib3.request("POST", f"{web.url}/toggle/", body=urlencode(form), headers=headers, timeout=30)

    kube.namespace("shop")
    synced = spawn("sync", kubeconfig=proxy.kubeconfig())
    assert synced.wait() == 0
    common = {"kubeconfig": proxy.kubeconfig(), "data_dir": synced.data_dir}
    web = spawn("-c", IMPATIENT, "dashboard", program=sys.executable, **common).ready()
    held, thaw, proxy.fault = [], threading.Event(), hold
    with ThreadPoolExecutor(100) as pool:
        try:
            running = [pool.submit(switch, web, "shop") for _ in range(CHANGE_THREADS)]
            wait_for(lambda: held)
            waiting = [pool.submit(switch, web, "shop") for _ in range(MAX_WAITING_CHANGES + 1)]
            wait_for(lambda: any(change.done() for change in running + waiting))

            for path in ("/healthz", "/readyz", "/", "/api/v1/clusters/", "/clusters/test/namespaces/shop/"):
                assert call(web, "GET", path).status == 200
            assert call(web, "PATCH", "/api/v1/clusters/other/namespaces/shop/", {"enabled": True}).status == 404
            refused = toggle()
            assert (refused.status, "was not made" in refused.json()["detail"]) == (503, True)
            assert sum(change.done() for change in running + waiting) == 1
            thaw.wait(0.5)
        finally:
            thaw.set()
    statuses = [change.result() for change in running + waiting]
    assert (statuses.count(503), 200 in statuses) == (MAX_WAITING_CHANGES + 1, True)
