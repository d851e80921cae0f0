"""The spare nodes of a pool, and what is said about them. A node offers 1000 of CPU and of memory, unless given."""

from itertools import combinations
from random import Random

import pytest

from dashboard.ledger.pools import notes
from sizing.ledger.pools import CONTROL_PLANE, NodeResources, PlacedPod, PoolName, PoolNode, pool_name, pools_of

WORKERS = PoolName("workers", "agentpool")


def nodes(count, cpu=1000, memory=1000, pods=110, pool=WORKERS, **fields):
    return [PoolNode(pool, NodeResources(cpu, memory, pods), **fields)] * count


def pods(count, now, after=None, node=0, **fields):
    return [PlacedPod(f"n{node}", NodeResources(*now, 1), NodeResources(*(after or now), 1), **fields)] * count


def daemons(count, now, after=None):
    return [pod for node in range(count) for pod in pods(1, now, after, node, per_node=True)]


def pool_of(members, placed):
    [pool] = pools_of({f"n{number}": node for number, node in enumerate(members)}, placed)
    return pool


# fmt: off
CASES = {
    # nodes, pods, (limiting, spare now, spare after, missing), a part of the notes
    "less CPU frees nodes": (
        nodes(4), pods(40, (100, 10), (50, 10)), ("cpu", 0, 2, 0), "CPU needs 2 nodes, so cutting memory"),
    "memory is full": (
        nodes(4), pods(40, (90, 95), (10, 95)), ("memory", 0, 0, 0),
        "Memory is full, so cutting CPU would free nothing."),
    "CPU is full": (
        nodes(4), pods(40, (95, 90), (95, 10)), ("cpu", 0, 0, 0), "CPU is full, so cutting memory would free nothing."),
    "both are full": (nodes(4), pods(40, (95, 90)), ("cpu", 0, 0, 0), "CPU and memory are both full"),
    "both need as many": (nodes(4), pods(30, (80, 90)), ("memory", 1, 1, 0), "CPU and memory each need 3 nodes"),
    "memory takes over": (
        nodes(4), pods(40, (100, 70), (20, 70)), ("memory", 0, 1, 0), "Memory needs 3 nodes, so cutting CPU"),
    "some are spare already": (nodes(6), pods(40, (100, 10), (70, 10)), ("cpu", 2, 3, 0), "CPU needs 3 nodes"),
    "13 pods of 75 fill a node": (nodes(6), pods(40, (100, 10), (75, 10)), ("cpu", 2, 2, 0), "CPU needs 4 nodes"),
    "the pod limit": (
        nodes(4, pods=10), pods(35, (100, 100), (10, 10)), ("pods", 0, 0, 0),
        "It needs 4 nodes for the pod limit, so cutting CPU or memory would free nothing."),
    "the pod limit wins a tie": (nodes(2, pods=10), pods(11, (150, 10)), ("pods", 0, 0, 0), "for the pod limit"),
    "daemons take places": (
        nodes(4, pods=10), pods(28, (1, 1)) + daemons(4, (0, 0)), ("pods", 0, 0, 0), "for the pod limit"),
    "daemons go with their node": (
        nodes(10), pods(12, (100, 10)) + daemons(10, (400, 10)), ("cpu", 8, 8, 0), "CPU needs 2 nodes"),
    "daemons stay on the others": (
        nodes(10), pods(13, (100, 10)) + daemons(10, (400, 10)), ("cpu", 7, 7, 0), "CPU needs 3 nodes"),
    "a daemon's patch makes room": (
        nodes(3), pods(18, (100, 10)) + daemons(3, (400, 10), (100, 10)), ("cpu", 0, 1, 0), "CPU needs 2 nodes"),
    "only daemons": (nodes(2), daemons(2, (100, 100)), (None, 2, 2, 0), "Nothing runs here but"),
    "pods without requests keep a node": (nodes(3), pods(5, (0, 0)), ("pods", 2, 2, 0), "one node however little"),
    "one full node": (nodes(1), pods(9, (10, 100)), ("memory", 0, 0, 0), "Memory is full"),
    "large pods can't share": (nodes(5), pods(5, (10, 550)), ("memory", 0, 0, 0), "Memory needs 5 nodes"),
    "the largest nodes stay": (
        nodes(4) + nodes(1, 4000, 4000), pods(45, (100, 10)), ("cpu", 3, 3, 0), "the spare ones are the smallest"),
    "a cordoned node has no room": (
        nodes(1, cordoned=True) + nodes(3), pods(25, (100, 10)) + daemons(4, (100, 10)), ("cpu", 0, 0, 0),
        "1 cordoned node"),
    "all are cordoned": (nodes(2, cordoned=True), pods(2, (10, 10)), (None, 0, 0, 0), "All of its nodes"),
    "increases take a spare node": (
        nodes(4), pods(20, (10, 100), (10, 125)), ("memory", 2, 1, 0), "increases take up 1 spare node."),
    "increases need more nodes": (
        nodes(2), pods(20, (10, 100), (10, 200)), ("memory", 0, 0, 2),
        "After the patches, its pods need at least 2 more nodes, because of memory."),
    "daemons leave no room": (
        nodes(2), pods(1, (10, 10)) + daemons(2, (10, 500), (10, 1000)), ("memory", 1, 0, 1), "1 more node"),
    "GPUs keep their nodes": (
        nodes(4, devices={"nvidia.com/gpu": 1}), pods(3, (10, 10), devices=("nvidia.com/gpu",)), ("devices", 1, 1, 0),
        "It needs 3 nodes for nvidia.com/gpu"),
    "the control plane stays": (
        nodes(3, pool=PoolName("control-plane", CONTROL_PLANE)), daemons(3, (100, 100)), (None, 0, 0, 0),
        "never counted as spare"),
}
# fmt: on


@pytest.mark.parametrize(("members", "placed", "expected", "said"), CASES.values(), ids=CASES)
def test_spare_nodes_are(members, placed, expected, said):
    pool = pool_of(members, placed)

    assert (pool.after.limiting, pool.spare_now, pool.spare_after, pool.missing) == expected
    assert said in " ".join(notes(pool))


def fit(sizes, rooms):
    if not sizes:
        return True
    left = (NodeResources(*(has - takes for has, takes in zip(room, sizes[0], strict=True))) for room in rooms)
    return any(min(room) >= 0 and fit(sizes[1:], [*rooms[:n], room, *rooms[n + 1 :]]) for n, room in enumerate(left))


def test_no_packing_frees_more_nodes_than_the_bound():
    rng, exact = Random(1), 0
    for _ in range(200):
        members = [node for _ in range(4) for node in nodes(1, rng.choice((6, 12)), rng.choice((6, 12)), 4)]
        placed = [pod for _ in range(rng.randint(1, 6)) for pod in pods(1, (rng.randint(0, 5), rng.randint(0, 5)))]
        rooms = [NodeResources(*(amount - 1 for amount in node.allocatable)) for node in members]
        choices = (kept for count in range(5) for kept in combinations(rooms, count))
        best = next((4 - len(kept) for kept in choices if fit([pod.now for pod in placed], kept)), 0)
        bound = pool_of(members, placed + daemons(4, (1, 1))).spare_now
        assert bound >= best
        exact += bound == best
    assert exact > 150


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ({"cloud.google.com/gke-nodepool": "a"}, "a"),
        ({"eks.amazonaws.com/nodegroup": "a", "alpha.eksctl.io/nodegroup-name": "b"}, "a"),
        ({"alpha.eksctl.io/nodegroup-name": "a"}, "a"),
        ({"kubernetes.azure.com/agentpool": "a"}, "a"),
        ({"kubernetes.azure.com/agentpool": "b", "karpenter.sh/nodepool": "a"}, "a"),
        ({"kubernetes.azure.com/agentpool": ""}, "m5.large"),
        ({"node.kubernetes.io/instance-type": ""}, "unlabelled"),
        ({CONTROL_PLANE: "", "kops.k8s.io/instancegroup": "a"}, "control-plane"),
        ({"eks.amazonaws.com/compute-type": "fargate"}, None),
        ({"type": "virtual-kubelet"}, None),
    ],
)
def test_pool_is_named_by_the_first_label_with_a_value(labels, name):
    found = pool_name({"node.kubernetes.io/instance-type": "m5.large"} | labels)
    assert (found and found.name) == name
