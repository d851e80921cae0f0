"""The chart's containers as real processes, with the rendered command lines and the service account's token."""

import time
from http.cookies import SimpleCookie

import pytest
import urllib3

from tests.deploy.chart import containers, environment, secrets
from tests.fixtures import ENABLED
from tests.support.http import api, call
from tests.support.series import container_usage
from tests.support.servers import free_port
from tests.support.waiting import wait_for

# The address of a pod's own cluster is in files at fixed paths, so the same token comes in a kubeconfig instead.
CLUSTERS = {"clusters": {"inCluster": False, "contexts": ["test"]}, "flags": {"sync-interval": "1h"}}
CUSTOM = {"rbac": {"customWorkloads": [{"group": "example.com", "resource": "fleets"}]}}
SECRET = {"admin-password": "correct horse", "metrics-token": "scrape\n", "secret-key": "0123456789abcdef" * 4}
SHOP = "clusters/test/namespaces/shop/"


@pytest.fixture
def start(spawn, tmp_path):
    """Runs a pod's containers in order, and returns the last. It listens on loopback, on a free port."""

    def start(manifests, role, secret, args=None):
        pod = manifests.pods[role]
        for container in containers(pod)[-1:] if args else containers(pod):
            env = environment(manifests, pod, container, SECRET | secret, tmp_path / role)
            env = {name: value for name, value in env.items() if name not in ("JUSTRIGHT_HOST", "JUSTRIGHT_PORT")}
            process = spawn(*args or container["args"], env=env)
            if container in pod.get("initContainers", ()):
                assert process.wait() == 0
        return process

    return start


def log_in(pod):
    """The headers of admin's session."""
    token = "t" * 32
    form = {"username": "admin", "password": SECRET["admin-password"], "csrfmiddlewaretoken": token}
    options = {"fields": form, "headers": {"Cookie": f"justright_csrf={token}"}, "redirect": False}
    cookies = SimpleCookie(
        "; ".join(urllib3.request("POST", f"{pod.url}/login/", timeout=30, **options).headers.getlist("Set-Cookie"))
    )
    return {
        "Cookie": f"justright_csrf={token}; justright_session={cookies['justright_session'].value}",
        "X-CSRFToken": token,
    }


def test_single_pod_does_the_main_job_with_the_accounts_token(kube, install, render, start):
    kube.custom_kind("example.com", "Fleet")
    kube.install_metrics()
    kube.deployment(kube.namespace("shop"), "web")
    kube.replicaset("shop", "fleet-1", owner=kube.custom("Fleet", "shop", "fleet"))
    release = install(CUSTOM)
    secret = {"kubeconfig": release.kubeconfig.read_text()}
    manifests = render(CLUSTERS | secrets("kubeconfig", "adminPassword"))

    with kube.requests() as seen:
        pod = start(manifests, "serve", secret)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            pod.ready(manifests.pods["serve"]["containers"][0][probe]["httpGet"]["path"])
        login = log_in(pod)
        wait_for(lambda: api(pod, SHOP, **login))

        def change(path, **settings):
            response = call(pod, "PATCH", f"/api/v1/{SHOP}{path}", settings, **login)
            assert response.status == 200, response.data

        def modes():
            return {name: vpa["spec"]["updatePolicy"]["updateMode"] for name, vpa in kube.vpas("shop").items()}

        change("", enabled=True)
        change("workloads/deployment/web/", update_mode="Initial", min_replicas=1, exclude_containers=["proxy"])
        change("workloads/fleet.example.com/fleet/", strategy="Auto")
        wait_for(lambda: modes() == {"goldilocks-web": "Initial", "goldilocks-fleet": "Recreate"})

        # No sync is due for an hour, so only the watches can bring these.
        [queue] = kube.pods(kube.statefulset("shop", "queue"))
        wait_for(lambda: "goldilocks-queue" in modes())
        kube.recommend("shop", "goldilocks-web", {"app": ("100m", "300Mi")})
        wait_for(lambda: api(pod, "recommendations/?verdict=over", **login)["count"] == 1)

        doctor = start(manifests, "serve", secret, ["doctor"])
        kube.pod_metrics(queue, {"app": ("100m", "200Mi")})
        change("workloads/statefulset/queue/", recommender="justright-safe")
        wait_for(lambda: kube.vpas("shop")["goldilocks-queue"].get("status", {}).get("recommendation"))
        doctor.wait()
        change("", enabled=False)
        wait_for(lambda: not modes())

    assert "permissions are granted" in doctor.stdout
    assert "forbidden" not in doctor.output
    cluster = api(pod, "clusters/test/", **login)
    assert (cluster["status"], {problem["code"] for problem in cluster["problems"]} & {"forbidden"}) == ("ok", set())
    assert {request.user for request in seen} == {release.user}
    assert "fleets" in {request.resource for request in seen.of("watch")}
    rules = kube.get("ClusterRole", f"justright.{release.namespace}")["rules"]
    granted = {
        (rule["apiGroups"][0], name, verb) for rule in rules for name in rule["resources"] for verb in rule["verbs"]
    }
    used = {(r.group, f"{r.resource}/{r.subresource}".rstrip("/"), r.verb) for r in seen if r.resource}
    assert used - granted == {("authorization.k8s.io", "selfsubjectaccessreviews", "create")}


def test_read_only_account_syncs_without_a_refusal(install, kube, app):
    kube.vpa(kube.namespace("shop", labels=ENABLED), "theirs", kube.deployment("shop", "web"))
    kube.recommend("shop", "theirs", {"app": ("100m", "300Mi")})
    app.configure(kubeconfig=install({"readOnly": True}).kubeconfig, read_only=True)

    app.sync()

    assert (app.cluster.status, app.row("shop", "web").verdict) == ("ok", "over")
    assert "forbidden" not in app.problems


@pytest.mark.parametrize(
    ("url", "values"),
    [
        ("service://monitoring/prometheus:9090", {}),
        ("prod=service://monitoring/http:prometheus:http-web/", {"rbacOnly": True, "clusters": {"name": "prod"}}),
        ("auto", {"rbacOnly": True, "readOnly": True}),
    ],
)
def test_account_reaches_its_prometheus_and_only_with_auto_any_other_service(
    kube, prometheus, install, render, start, url, values
):
    [pod] = kube.pods(kube.deployment(kube.namespace("shop"), "web", replicas=1))
    now = int(time.time())
    prometheus.write(container_usage("shop", pod["metadata"]["name"], "app", now - 3600, now))
    kube.service(kube.namespace("monitoring"), "prometheus", prometheus)
    release = install(values | {"prometheus": {"urls": [url]}})
    own = {"prometheus": {"urls": [url.removeprefix("prod=")]}}

    secret = {"kubeconfig": release.kubeconfig.read_text()}
    manifests = render(CLUSTERS | secrets("kubeconfig") | own | {"readOnly": values.get("readOnly", False)})
    doctor = start(manifests, "serve", secret, ["doctor"])
    assert (doctor.wait(), "Prometheus answers at service://monitoring/" in doctor.stdout) == (0, True), doctor.output

    def is_refused(method, namespace, name):
        return release.account.status_of(method, f"/api/v1/namespaces/{namespace}/services/{name}/proxy/") == 403

    others = [("monitoring", "grafana:9090"), ("monitoring", "prometheus:8080"), ("shop", "prometheus:9090")]
    assert {is_refused("GET", *other) for other in others} == {url != "auto"}
    assert is_refused("POST", "monitoring", "prometheus:9090")


def test_roles_apart_are_admitted_migrate_once_and_are_scraped(kube, postgres, redis, install, render, start):
    kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    values = {
        **secrets("kubeconfig", "adminPassword", "metricsToken", "secretKey", "databasePassword", "prometheusToken"),
        "prometheus": {"urls": [f"http://127.0.0.1:{free_port()}"]},
        "postgresql": {"url": postgres.create_database().replace(f":{postgres.password}", "")},
        "redis": {"url": redis.url},
        "ingress": {"enabled": True, "host": "tools.example.com", "tlsSecret": "tls"},
        "basePath": "/sizing",
        "auth": {"grants": [{"role": "viewer", "users": ["*"]}]},
    }
    release = install(values | {"clusters": {"contexts": ["other"]}})
    manifests = render(values | CLUSTERS, namespace=release.namespace)
    for role, spec in manifests.pods.items():
        # The namespace enforces the restricted Pod Security Standard.
        kube.create({"kind": "Pod", "metadata": {"namespace": release.namespace, "name": role}, "spec": spec})
    selector = ",".join(map("=".join, kube.get("Service", release.namespace, "justright")["spec"]["selector"].items()))
    [served] = kube.list("Deployment", release.namespace, selector=selector)
    assert served["metadata"]["name"] == "justright-dashboard"
    assert "https://tools.example.com/sizing" in release.notes

    secret = {"kubeconfig": release.kubeconfig.read_text(), "database-password": postgres.password}
    secret["prometheus-token"] = "token"
    dashboard, *_ = (start(manifests, role, secret) for role in ("dashboard", "controller", "worker"))
    vpa = wait_for(lambda: kube.vpas("shop"), timeout=60)["goldilocks-web"]
    assert vpa["metadata"]["labels"]["justright/instance"] == f"{release.namespace}.justright"

    def scrape():
        response = call(dashboard, "GET", "/metrics", Host="the-pod:8080", Authorization="Bearer scrape")
        assert response.status == 200
        return response.data.decode()

    dashboard.ready("/readyz")
    wait_for(lambda: 'justright_sync_stale{cluster="test"} 0\n' in scrape())
    wait_for(
        lambda: 'justright_cluster_problem{cluster="test",code="prometheus_unavailable"} 1\n' in scrape(), timeout=60
    )
