"""What stops an eviction or a resize, and what stops the pod that follows it."""

import pytest
from msgspec.structs import replace

from sizing.advice.forecast import forecast
from sizing.advice.hazards import hazards, sharing_quotas
from sizing.limit_ranges import Bounds, LimitRange
from sizing.quantities import MI
from sizing.quotas import Quota, QuotaRoom
from sizing.values import Resources
from sizing.vpas.model import VpaRecommendation
from sizing.workloads import DisruptionBudget, Hpa, Ref
from tests.advice.build import advice, amounts, box, pods, snapshot, vpa

LARGER = advice((500, 1024))
CLOSED, OPEN = DisruptionBudget("closed", allows_eviction=False), DisruptionBudget("open", allows_eviction=True)


def having(given, **fields):
    return replace(given, workload=replace(given.workload, **fields))


def codes(given, claimed=None):
    return [hazard.code for hazard in hazards(given, claimed)]


def room(free, key="requests.memory"):
    return (QuotaRoom("team", key, free * MI if "memory" in key else free),)


@pytest.mark.parametrize(
    ("budgets", "mode", "action", "why"),
    [
        ((CLOSED,), "Recreate", "none", "the PodDisruptionBudget closed allows no eviction"),
        ((OPEN,), "Recreate", "evict", "above the upper bound"),
        ((OPEN, replace(OPEN, name="other")), "Recreate", "none", "several PodDisruptionBudgets"),
        ((CLOSED,), "InPlaceOrRecreate", "resize", "above the upper bound"),
    ],
)
def test_budget_stops_an_eviction_but_no_resize(budgets, mode, action, why):
    found = forecast(having(snapshot(vpas=vpa(mode=mode)), budgets=budgets))
    assert (found.action, found.held_by_budget, why in found.reason) == (action, action == "none", True)


def test_budget_stops_the_eviction_after_a_refused_resize():
    found = forecast(having(snapshot(vpas=vpa(mode="InPlaceOrRecreate"), resizing="none"), budgets=(CLOSED,)))
    assert (found.action, found.held_by_budget) == ("none", True)


def test_budget_does_not_protect_a_pending_pod():
    found = forecast(having(snapshot(running=[pods(count=3), pods(count=1, running=False)]), budgets=(CLOSED,)))
    assert (found.action, found.pods) == ("evict", 1)


@pytest.mark.parametrize(("mode", "expected"), [("InPlaceOrRecreate", "evict"), ("InPlace", "none")])
@pytest.mark.parametrize(
    "obstacle", [{"resizing": "none"}, {"quotas": room(0)}, {"nodes": (amounts((4000, 1000)),)}], ids=str
)
def test_refused_resize_becomes_an_eviction_unless_the_mode_is_in_place(mode, expected, obstacle):
    assert forecast(snapshot(vpas=vpa(LARGER, mode), **obstacle)).action == expected


@pytest.mark.parametrize(("target", "restarted"), [((100, 512), ()), ((100, 300), ("app",))])
def test_resize_restarts_a_container_only_for_the_resource_of_its_policy(target, restarted):
    found = forecast(snapshot(replace(box(), restarts_on=("memory",)), vpa(advice(target), "InPlace")))
    assert (found.action, found.restarted_containers) == ("resize", restarted)
    assert ("That restarts app" in found.reason) == bool(restarted)


@pytest.mark.parametrize(("free", "lacking"), [(1536, None), (1535, "1Mi"), (0, "1,536Mi")])
def test_quota_must_hold_all_the_new_pods(free, lacking):
    messages = [hazard.message for hazard in hazards(snapshot(vpas=vpa(LARGER), quotas=room(free)))]
    assert [message.split()[4] for message in messages] == ([lacking] if lacking else [])


def test_quota_on_limits_counts_the_scaled_limit():
    limited = box(limits=(None, 2048))
    assert codes(snapshot(limited, vpa(LARGER), quotas=room(6144, "limits.memory"))) == []
    assert codes(snapshot(limited, vpa(LARGER), quotas=room(6143, "limits.memory"))) == ["exceeds_quota"]


@pytest.mark.parametrize(
    ("quotas", "refused"),
    [(room(0), False), (room(-212), False), (room(-213), True), (room(0, "pods"), False), (room(-1, "pods"), True)],
)
def test_overdrawn_quota_refuses_even_a_smaller_pod(quotas, refused):
    assert codes(snapshot(quotas=quotas)) == ["exceeds_quota"] * refused


def test_quota_refuses_a_pod_that_leaves_out_what_it_counts():
    [hazard] = hazards(snapshot(quotas=(QuotaRoom("team", "limits.cpu"),)))
    assert (hazard.blocks_pods, "set limits.cpu" in hazard.message) == (True, True)


def test_pod_that_did_not_come_back_is_still_explained():
    stuck = snapshot(vpas=vpa(LARGER, "Recreate"), running=pods(box(requests=(500, 1024)), count=2), desired=3)
    assert codes(replace(stuck, quotas=room(1000))) == ["exceeds_quota"]


@pytest.mark.parametrize(
    ("hard", "refused"), [(7680, [[], [], []]), (7679, [["exceeds_quota"], ["exceeds_quota"], []])]
)
def test_workloads_that_grow_together_share_the_quota(hard, refused):
    snapshots = [snapshot(vpas=vpa(one)) for one in (LARGER, LARGER, advice())]
    shared = sharing_quotas(
        snapshots, [Quota("team", "requests.memory", hard * MI)], [one.workload for one in snapshots]
    )
    assert [codes(*pair) for pair in shared] == refused


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [((), []), ([(500, 1024)], []), ([(499, 4096), (4000, 1023)], ["exceeds_node"]), ([(1, 1), (500, 1024)], [])],
)
def test_new_pod_must_fit_one_node_in_both_resources(nodes, expected):
    assert codes(snapshot(vpas=vpa(LARGER), nodes=tuple(map(amounts, nodes)))) == expected


def test_startup_boost_and_daemon_sets_count_against_the_node():
    boost = {"startupBoost": {"cpu": {"type": "Factor", "factor": 3}}}
    ref = Ref("apps", "DaemonSet", "agent")
    [hazard] = hazards(snapshot(vpas=vpa(LARGER, spec=boost), nodes=(amounts((1000, 4096)),), ref=ref))
    assert "1,500m of CPU, and does not fit the smallest node" in hazard.message


def test_limit_range_and_pod_level_resources_refuse_a_new_pod():
    assert codes(snapshot(vpas=vpa(LARGER), limit_range=LimitRange(pod=Bounds(ratio=Resources(2000))))) == [
        "limit_range"
    ]
    assert codes(having(snapshot(vpas=vpa(LARGER)), pod_level=box("", (500, 1023)))) == ["pod_level"]
    assert codes(having(snapshot(vpas=vpa(LARGER)), pod_level=box("", (500, 1024)))) == []


def test_falling_memory_limit_is_named_in_whole_mi():
    advised, limited = VpaRecommendation(Resources(100, 382_000_000)), box(requests=(500, 1024), limits=(None, 2048))
    [hazard] = hazards(snapshot(limited, vpa(advised)))
    assert ("from 2,048Mi to 729Mi" in hazard.message, hazard.blocks_pods) == (True, False)
    assert codes(snapshot(limited, vpa(advised, policy={"controlledValues": "RequestsOnly"}))) == []


def test_hpa_is_named_before_there_is_advice_unless_the_policy_leaves_its_resource():
    scaled = [Hpa("web", "cpu", 70)]
    assert codes(snapshot(vpas=vpa({}), hpas=scaled)) == ["hpa_conflict"]
    assert codes(snapshot(vpas=vpa(policy={"controlledResources": ["memory"]}), hpas=scaled)) == []


@pytest.mark.parametrize(("upper", "text"), [(300 * MI + 1, "301Mi"), (511 * MI + MI // 2, "511.5Mi")])
def test_bound_is_rounded_unless_that_would_make_it_the_request(upper, text):
    advised = VpaRecommendation(amounts((500, 300)), upper=Resources(None, upper))
    assert forecast(snapshot(vpas=vpa(advised))).reason.endswith(f"512Mi of memory, above the upper bound of {text}.")
