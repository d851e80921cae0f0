"""Telling a pod's workload from its name alone."""

import pytest

from sizing.pod_names import PodNames, name_prefixes
from sizing.workloads import PodSet, Ref, Workload

LONG = "a-very-long-name-" + "o" * 35


def workload(kind, name, *pod_owners, group=None, **fields):
    ref = Ref(group, kind, name) if group else Ref.of("apps/v1", kind, name)
    pods = tuple(PodSet((), Ref.of("apps/v1", *owner)) for owner in pod_owners)
    return Workload(ref, "v1", pods=pods, **fields)


WORKLOADS = [
    *(
        workload("Deployment", name)
        for name in ("api", "api-worker", "dns", LONG, f"{LONG}-worker-a", f"{LONG}-worker-b")
    ),
    *(workload("DaemonSet", name) for name in ("dns", "api-agent")),
    workload("StatefulSet", "db"),
    workload("StatefulSet", "db-1"),
    workload("CronJob", "api"),
    workload("Rollout", "cart", group="argoproj.io"),
    workload(
        "Queue",
        "jobs",
        ("ReplicaSet", "jobs-reader-5c6d7b8f9"),
        group="example.com",
        source="child",
        source_ref=Ref("apps", "StatefulSet", "queue-jobs"),
    ),
]


@pytest.mark.parametrize(
    ("pod", "owner"),
    [
        ("api-7d9f8c6b54-x7k2p", "deployment/api"),
        ("api-worker-7d9f8c6b5-x7k2p", "deployment/api-worker"),
        ("api-agent-x7k2p", "daemonset/api-agent"),
        ("api-29456789-x7k2p", "cronjob/api"),
        ("api-29384750-3-x7k2p", "cronjob/api"),
        ("dns-x7k2p", "daemonset/dns"),
        ("dns-7d9f8c6b5-x7k2p", "deployment/dns"),
        ("db-1", "statefulset/db"),
        ("db-1-0", "statefulset/db-1"),
        ("cart-7d9f8c6b5-x7k2p", "rollout.argoproj.io/cart"),
        ("queue-jobs-4", "queue.example.com/jobs"),
        ("jobs-reader-7d9f8c6b5-x7k2p", "queue.example.com/jobs"),
        (f"{LONG}-7d9f8x7k2p", f"deployment/{LONG}"),
        (f"{LONG}-workex7k2p", None),
        ("api-removed-x7k2p", None),
        ("api-removed-7d9f8c6b5-x7k2p", None),
        ("dns-debug", None),
        ("api", None),
        ("", None),
    ],
)
def test_name_leads_to_one_workload_or_to_none(pod, owner):
    found = PodNames(WORKLOADS).by_name(pod)
    assert (found and str(found)) == owner
    assert not found or any(pod.startswith(tuple(name_prefixes(one))) for one in WORKLOADS if one.ref == found)
