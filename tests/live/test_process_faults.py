"""Justright's own processes, its broker and its database: going away, and getting in each other's way."""

import threading

import psycopg
import redis as redis_client

from tests.fixtures import ENABLED
from tests.live.processes import activity, fill, has_vpas, status, switch
from tests.support.http import api, call
from tests.support.proxy import SILENCE
from tests.support.waiting import wait_for


def test_stack_converges_through_the_loss_of_each_part(spawn, kube, proxy, postgres, redis):
    namespaces = ["killed-worker", "no-postgres", "no-redis", "no-workers"]
    fill(kube, *namespaces)
    kube.vpa(kube.namespace("steady"), "web", kube.deployment("steady", "web"))
    kube.recommend("steady", "web", {"app": ("100m", "300Mi")})
    env = {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.url, "JUSTRIGHT_SYNC_INTERVAL": 2}
    common = {"kubeconfig": proxy.kubeconfig(), "env": env}
    dashboard, worker = spawn("dashboard", **common), spawn("worker", **common)
    controllers = [spawn("controller", **common) for _ in range(2)]
    dashboard.ready()
    wait_for(lambda: status(dashboard) == "ok", timeout=60)

    posts = []
    proxy.fault = lambda method, path: (
        posts.append(path) or (SILENCE if len(posts) > 1 else None)
        if method == "POST" and "dryRun" not in path
        else None
    )
    assert switch(dashboard, "killed-worker") == 200
    wait_for(lambda: len(posts) > 1)
    worker.kill()
    proxy.fault = lambda method, path: None

    assert switch(dashboard, "no-workers") == 200
    with redis_client.Redis.from_url(redis.url) as broker:
        wait_for(lambda: broker.llen("justright:justright.local"))
        assert {switch(dashboard, "no-workers") for _ in range(20)} == {200}
        assert broker.llen("justright:justright.local") <= 8

    redis.kill()
    assert switch(dashboard, "no-redis") == 200
    wait_for(lambda: has_vpas(dashboard, kube, "no-redis"))
    redis.start()
    workers = [spawn("worker", **common) for _ in range(2)]
    for started in workers:
        started.says("ready")

    postgres.stop()
    kube.label("Namespace", "no-postgres", ENABLED)
    assert call(dashboard, "GET", "/readyz").status == 503
    postgres.start()

    wait_for(lambda: all(has_vpas(dashboard, kube, namespace) for namespace in namespaces), timeout=60)
    assert activity(dashboard) == namespaces
    with psycopg.connect(env["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM collectors_historypoint WHERE cpu_target = 100").fetchone() == (
            1,
        )

    redis.kill()
    redis.start()
    reached = threading.Event()
    proxy.fault = lambda method, path: reached.set() or SILENCE if path.startswith("/api/v1/pods?limit") else None
    call(dashboard, "POST", "/api/v1/clusters/test/sync/")
    assert reached.wait(60)
    roles = [dashboard, *controllers, *workers]
    for role in roles:
        role.process.terminate()
    assert [role.wait(10) for role in roles] == [0] * 5


def test_slow_sync_of_another_process_undoes_neither_a_toggle_nor_a_deletion(spawn, kube, proxy):
    def namespaces():
        found = api(serve, "clusters/test/namespaces/")["results"]
        return {row["name"]: row["enabled"] for row in found if row["name"] in ("blog", "doomed", "shop")}

    def hold(method, path):
        # The checkpoints come after all the lists, and before anything is stored.
        if "checkpoints" in path:
            has_read.set()
            go_on.wait(60)

    fill(kube, "shop", "doomed", labels=ENABLED)
    fill(kube, "blog")
    serve = spawn("serve", "--sync-interval", "3600", kubeconfig=kube.kubeconfig()).ready()
    wait_for(lambda: status(serve) == "ok" and has_vpas(serve, kube, "shop"))
    has_read, go_on, proxy.fault = threading.Event(), threading.Event(), hold
    slow = spawn("sync", kubeconfig=proxy.kubeconfig(), data_dir=serve.data_dir)
    assert has_read.wait(60)

    assert (switch(serve, "shop", False), switch(serve, "blog")) == (200, 200)
    kube.delete_namespace("doomed")
    wait_for(lambda: has_vpas(serve, kube, "blog") and not kube.vpas("shop") and "doomed" not in namespaces())
    # Nothing is left that could mend what the slow sync spoils.
    assert serve.stop() == 0
    with kube.requests() as seen:
        go_on.set()
        assert slow.wait() == 0

    serve = spawn("dashboard", kubeconfig=kube.kubeconfig(), data_dir=serve.data_dir).ready()
    assert (seen.writes, namespaces(), activity(serve)) == ([], {"blog": True, "shop": False}, ["blog", "shop"])
    assert has_vpas(serve, kube, "blog")
