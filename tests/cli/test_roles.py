"""The three roles as real processes, on PostgreSQL and Redis."""

import base64

from tests.support.http import api, call
from tests.support.waiting import wait_for

LOGIN = {"Authorization": "Basic " + base64.b64encode(b"admin:correct horse").decode()}
SHOP = "clusters/test/namespaces/shop/"


def test_roles_apart_do_the_main_job_behind_a_login(spawn, kube, postgres, redis):
    kube.deployment(kube.namespace("shop"), "web")
    env = {
        "DATABASE_URL": postgres.create_database(),
        "REDIS_URL": redis.url,
        "DJANGO_SUPERUSER_PASSWORD": "correct horse",
    }
    common = {"kubeconfig": kube.kubeconfig(), "env": env}
    dashboard = spawn("dashboard", "--auth", "password", **common)
    controller = spawn("controller", "--sync-interval", "1", **common).says("Syncing")
    assert spawn("manage", "ensure_admin", **common).wait() == 0
    dashboard.ready()
    assert call(dashboard, "GET", "/api/v1/clusters/").status == 401
    assert call(dashboard, "GET", "/").headers["Location"].startswith("/login/")
    # The controller lists the cluster itself, since its watches go on from those lists.
    wait_for(lambda: api(dashboard, SHOP, **LOGIN))

    workers = [spawn("worker", **common) for _ in range(2)]
    assert call(dashboard, "PATCH", f"/api/v1/{SHOP}", {"enabled": True}, **LOGIN).status == 200
    wait_for(lambda: kube.vpas("shop"))
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
    wait_for(lambda: api(dashboard, "recommendations/?verdict=over", **LOGIN)["count"] == 1)

    assert [entry["user"] for entry in api(dashboard, "activity/", **LOGIN)["results"]] == ["admin"]
    roles = [dashboard, controller, *workers]
    for role in roles:
        role.process.terminate()
    assert [role.wait(10) for role in roles] == [0] * 4
    assert not [role.output for role in roles if "Traceback" in role.output]
