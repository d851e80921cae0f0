"""Which workloads a change has worked out again."""

import pytest
from django.utils import timezone

from collectors.kube import kinds
from collectors.kube.connect import gateway_to
from collectors.kube.reading.snapshot import ClusterSnapshot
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
    return lambda: ClusterSnapshot(gateway_to("test"), timezone.now())


def workloads_after_change(snapshot, kind, value):
    touched = Touched()
    touched.add(kind, value)
    objects, _ = narrow(snapshot.cache.namespace("shop"), touched)
    return {one.ref.name: one for one in snapshot.state("shop", objects, snapshot.now).workloads}


def test_any_object_leads_to_its_family_and_to_those_that_share_its_pods_with_the_same_result(read):
    snapshot = read()
    [whole] = [{one.ref.name: one for one in state.workloads} for state in snapshot.states() if state.name == "shop"]
    groups = set()
    for kind, named in snapshot.cache.namespace("shop").items():
        for value in named.values() if kind != kinds.NAMESPACES else ():
            part = workloads_after_change(snapshot, kind, value)
            assert part == {name: whole[name] for name in part}
            groups.add(tuple(sorted(part)))
    assert groups == {("alone",), ("api", "api-worker"), ("report",), ("web",)}


def test_quota_ties_all_workloads_together(read, kube):
    kube.quota("shop", {"requests.cpu": "10"})
    snapshot = read()
    assert len(workloads_after_change(snapshot, kinds.VPAS, snapshot.vpas[0])) == 5


def test_budget_for_all_pods_also_touches_a_workload_that_has_none(read, kube):
    kube.deployment("shop", "paused", replicas=0)
    metadata, spec = {"namespace": "shop", "name": "all"}, {"selector": {}, "maxUnavailable": 1}
    kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec})
    snapshot = read()
    [budget] = snapshot.cache.values(kinds.DISRUPTION_BUDGETS)
    assert "paused" in workloads_after_change(snapshot, kinds.DISRUPTION_BUDGETS, budget)
