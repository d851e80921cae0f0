"""Which workloads a change has worked out again."""

import pytest
from django.utils import timezone

from collectors.cluster import kinds
from collectors.cluster.connect import gateway_to
from collectors.reading.read import Reading
from collectors.watch.touched import Touched, narrow
from tests.support.workloads import container


@pytest.fixture
def read(app, kube):
    kube.custom_kind("argoproj.io", "Rollout", version="v1alpha1")
    kube.namespace("shop")
    kube.deployment("shop", "alone", replicas=2)
    kube.deployment("shop", "api", app="api")
    kube.statefulset("shop", "api-worker", app="api")
    kube.cronjob("shop", "report", replicas=2)
    kube.deployment("shop", "template", [container(cpu="300m")], replicas=0)
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "template"}
    kube.replicaset("shop", "web-1", owner=kube.custom("Rollout", "shop", "web", {"workloadRef": reference}))
    kube.vpa("shop", "theirs", "alone")
    kube.hpa("shop", "scaler", "api", cpu=70)
    return lambda: Reading(gateway_to("test"), timezone.now())


def workloads_after_change(reading, kind, value):
    touched = Touched()
    touched.add(kind, value)
    objects, _ = narrow(reading.cache.namespace("shop"), touched)
    return {one.ref.name: one for one in reading.state("shop", objects, reading.now).workloads}


def test_any_object_leads_to_its_family_and_to_those_that_share_its_pods_with_the_same_result(read):
    reading = read()
    [whole] = [{one.ref.name: one for one in state.workloads} for state in reading.states() if state.name == "shop"]
    groups = set()
    for kind, named in reading.cache.namespace("shop").items():
        for value in named.values() if kind != kinds.NAMESPACES else ():
            part = workloads_after_change(reading, kind, value)
            assert part == {name: whole[name] for name in part}
            groups.add(tuple(sorted(part)))
    assert groups == {("alone",), ("api", "api-worker"), ("report",), ("web",)}


def test_quota_ties_all_workloads_together(read, kube):
    kube.quota("shop", {"requests.cpu": "10"})
    reading = read()
    assert len(workloads_after_change(reading, kinds.VPAS, reading.vpas[0])) == 5
