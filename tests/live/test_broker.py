"""A Redis that others use too, and one that speaks TLS."""

import sqlite3
from contextlib import closing

import pytest
import redis as redis_client
from celery import Celery
from django.core.exceptions import ImproperlyConfigured

from dashboard.config import broker
from tests.fixtures import ENABLED
from tests.support.tls import TlsRedis
from tests.support.waiting import wait_for


def test_worker_takes_only_its_own_tasks_from_a_shared_redis(spawn, kube, redis, tmp_path):
    kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    with Celery(broker=redis.url, set_as_current=False) as neighbour:
        for _ in range(5):
            neighbour.send_task("billing.charge")
    common = {"kubeconfig": kube.kubeconfig(), "env": {"REDIS_URL": redis.url}, "data_dir": tmp_path}
    with redis_client.Redis.from_url(redis.url, decode_responses=True) as store:
        theirs = set(store.keys())
        store.lpush("justright:justright.staging", "a job of another installation")
        spawn("worker", "--instance=prod", **common).says("ready")

        # This job's message was lost. The other installation's waiting message must not hide that.
        with closing(sqlite3.connect(tmp_path / "justright.sqlite3", timeout=30)) as database:
            with database:
                database.execute(
                    "INSERT INTO collectors_job"
                    " (cluster, kind, key, due, sent, priority, run_has_priority, holder, failures)"
                    " VALUES ('test', 'namespace', 'old', '2000-01-01', '2000-01-01', 0, 0, '', 0)"
                )
            spawn("controller", "--instance=prod", **common)
            waiting = "SELECT 1 FROM collectors_job WHERE key = 'old'"
            wait_for(lambda: not database.execute(waiting).fetchall(), timeout=60)
        wait_for(lambda: kube.vpas("shop"))

        assert (store.llen("celery"), store.llen("justright:justright.staging")) == (5, 1)
        assert {key for key in store.scan_iter() if not key.startswith("justright:")} == theirs


def test_rediss_verifies_the_authority_and_the_host_name_unless_told_not_to(spawn, kube):
    with TlsRedis() as redis:
        trusting = f"?ssl_ca_certs={redis.authority}"
        expected = {
            f"localhost:{redis.port}/0": "certificate verify failed",
            f"127.0.0.1:{redis.port}/0{trusting}": "not valid for '127.0.0.1'",
            f"localhost:{redis.port}/0{trusting}": "The worker is ready",
            f"127.0.0.1:{redis.port}/0?ssl_cert_reqs=none": "The worker is ready",
        }
        for address, outcome in expected.items():
            worker = spawn("worker", kubeconfig=kube.kubeconfig(), env={"REDIS_URL": f"rediss://{address}"})
            worker.says(outcome).kill()


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("amqp://localhost", "must be like"),
        ("redis://:pass/word@localhost", "percent-encoded"),
        ("rediss://localhost?ssl_cert_reqs=false", "required or none"),
        ("rediss://localhost?ssl_ca_certs=/missing.pem", "No such file"),
        (f"rediss://localhost?ssl_ca_certs={__file__}", "PEM file"),
    ],
    ids=["scheme", "password", "verification", "missing authority", "not a certificate"],
)
def test_mistake_in_the_address_is_named(url, reason):
    with pytest.raises(ImproperlyConfigured, match=reason):
        broker.check(url)
