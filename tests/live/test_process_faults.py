"""Real processes, and what they depend on going away under them."""

import threading

import psycopg
import redis as redis_client

from tests.fixtures import ENABLED
from tests.support.http import api, call
from tests.support.proxy import SILENCE
from tests.support.waiting import wait_for

NAMES = ["goldilocks-web-0", "goldilocks-web-1", "goldilocks-web-2"]


def fill(kube, *namespaces):
    for namespace in namespaces:
        kube.namespace(namespace)
        for number in range(3):
            kube.deployment(namespace, f"web-{number}")


def switch_on(process, namespace):
    return call(process, "PATCH", f"/api/v1/clusters/test/namespaces/{namespace}/", {"enabled": True}).status


def has_vpas(process, kube, namespace):
    rows = api(process, f"recommendations/?namespace={namespace}")
    return rows and sorted(kube.vpas(namespace)) == sorted(str(row["vpa"]) for row in rows["results"]) == NAMES


def activity(process):
    return sorted(entry["namespace"] for entry in api(process, "activity/")["results"])


def test_serve_follows_labels_and_outlives_its_api_server(spawn, kube, proxy):
    fill(kube, "shop", "blog")
    serve = spawn("serve", "--sync-interval", "3600", kubeconfig=proxy.kubeconfig()).ready()
    wait_for(lambda: api(serve, "clusters/test/")["status"] == "ok")
    kube.label("Namespace", "shop", ENABLED)
    wait_for(lambda: has_vpas(serve, kube, "shop"))

    def kill_mid_list(method, path):
        if method == "CHUNK" and path.startswith("/apis/apps/v1/deployments?limit"):
            kube.server.kill()
            raise ConnectionResetError

    proxy.fault = kill_mid_list
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    wait_for(lambda: api(serve, "clusters/test/")["status"] == "unreachable")
    assert api(serve, "recommendations/")["count"] == 6
    assert switch_on(serve, "blog") == 503

    proxy.fault = lambda method, path: None
    kube.server.start()
    kube.label("Namespace", "blog", ENABLED)
    wait_for(lambda: has_vpas(serve, kube, "blog") and api(serve, "clusters/test/")["status"] == "ok", timeout=60)
    assert has_vpas(serve, kube, "shop")
    assert activity(serve) == ["blog", "blog", "shop"]

    reached = threading.Event()
    proxy.fault = lambda method, path: reached.set() or SILENCE if path.startswith("/api/v1/pods?limit") else None
    call(serve, "POST", "/api/v1/clusters/test/sync/")
    assert reached.wait(30)
    serve.process.terminate()
    assert (serve.wait(10), "Traceback" in serve.output) == (0, False)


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
    wait_for(lambda: (api(dashboard, "clusters/test/") or {}).get("status") == "ok", timeout=60)

    posts = []
    proxy.fault = lambda method, path: (
        posts.append(path) or (SILENCE if len(posts) > 1 else None) if method == "POST" else None
    )
    assert switch_on(dashboard, "killed-worker") == 200
    wait_for(lambda: len(posts) > 1)
    worker.kill()
    proxy.fault = lambda method, path: None

    assert switch_on(dashboard, "no-workers") == 200
    lengths = set()
    with redis_client.Redis.from_url(redis.url) as broker:
        for _ in range(200):
            call(dashboard, "POST", "/api/v1/clusters/test/sync/")
            lengths.add(broker.llen("celery"))
    assert 1 <= max(lengths) <= 8

    redis.kill()
    assert switch_on(dashboard, "no-redis") == 200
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


def test_serve_rides_out_bad_answers_and_a_rotated_credential(spawn, kube, proxy):
    def status():
        return api(serve, "clusters/test/")["status"]

    fill(kube, "shop")
    kube.label("Namespace", "shop", ENABLED)
    path = proxy.kubeconfig()
    valid = path.read_text()
    path.write_text(valid.replace(kube.server.tokens["admin"], "retired"))
    serve = spawn("serve", "--sync-interval", "1", kubeconfig=path).ready()
    wait_for(lambda: status() == "unreachable")
    path.write_text(valid)
    wait_for(lambda: status() == "ok" and has_vpas(serve, kube, "shop"))
    vpas = kube.vpas("shop")

    for answer in ((500, {}), (429, {"Retry-After": "4"}), (410, {})):
        proxy.fault = lambda method, path, answer=answer: answer if method == "GET" and "?limit" in path else None
        wait_for(lambda: status() == "unreachable")
        assert (api(serve, "clusters/test/")["stale"], api(serve, "recommendations/")["count"]) == (True, 3)
        proxy.fault = lambda method, path: None
        wait_for(lambda: status() == "ok")
    assert (kube.vpas("shop"), activity(serve)) == (vpas, [])
