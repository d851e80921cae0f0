"""Clients that change one setting at once, against `justright serve`."""

from concurrent.futures import ThreadPoolExecutor

from tests.live.processes import status, switch
from tests.support.http import api
from tests.support.waiting import wait_for


def test_racing_clients_leave_no_change_that_was_made_in_the_cluster(kube, spawn):
    kube.namespace("shop")
    serve = spawn("serve", kubeconfig=kube.kubeconfig()).ready()
    wait_for(lambda: status(serve) == "ok")

    with ThreadPoolExecutor(2) as pool:
        clients = pool.map(lambda enabled: {switch(serve, "shop", enabled) for _ in range(25)}, (True, False))
        statuses = set().union(*clients)

    entries = api(serve, "activity/?outcome=applied")["results"]
    assert {200} <= statuses <= {200, 409}
    assert len(entries) > 1
    assert [entry for entry in entries if entry["user"] is None] == []
