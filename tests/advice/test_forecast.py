"""What the updater would do, check by check."""

import pytest
from msgspec.structs import replace

from sizing.advice.forecast import Forecast, forecast
from sizing.limit_ranges import Bounds, LimitRange
from sizing.workloads import Ref
from tests.advice.build import NONE, advice, amounts, box, pods, snapshot, vpa

ABOVE = "app requests 500m of CPU, above the upper bound of 100m"
BOOST = {"startupBoost": {"cpu": {"type": "Factor", "factor": 2}}}


def within(target):
    return advice(target, lower=(1, 1), upper=(9000, 9000))


def action(*args, **fields):
    return forecast(snapshot(*args, **fields)).action


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Off", Forecast("evict", f"Under Auto, the updater would evict all 3 pods: {ABOVE}.", 3)),
        ("Auto", Forecast("evict", f"The updater would evict all 3 pods: {ABOVE}.", 3)),
        ("Recreate", Forecast("evict", f"The updater would evict all 3 pods: {ABOVE}.", 3)),
        ("InPlace", Forecast("resize", f"The updater would resize all 3 pods in place: {ABOVE}.", 3)),
        ("InPlaceOrRecreate", Forecast("resize", f"The updater would resize all 3 pods in place: {ABOVE}.", 3)),
    ],
)
def test_mode_decides_how_pods_are_updated(mode, expected):
    assert forecast(snapshot(vpas=vpa(mode=mode))) == expected


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (snapshot(vpas=[]), "no VPA"),
        (snapshot(vpas=vpa(mode="Initial")), "only new ones"),
        (snapshot(vpas=vpa(mode="Sometimes")), "does not know the mode Sometimes"),
        (snapshot(vpas=vpa({})), "no recommendation yet"),
        (snapshot(vpas=vpa(conditions={"ConfigUnsupported": ""})), "can't use this target"),
        (snapshot(running=[]), "no pod runs"),
        (replace(snapshot(), workload=replace(snapshot().workload, pods=None)), "may not list pods"),
        (snapshot(running=pods(running=False, scheduled=False)), "no node"),
        (snapshot(running=pods(boosted=True)), "startup boost"),
        (snapshot(vpas=vpa(policy={"mode": "Off"})), "none of the containers"),
        (snapshot(running=pods(count=1)), "at least 2 pods (minReplicas), and the ReplicaSet web-1 has 1"),
    ],
)
def test_pods_left_alone_say_why(given, why):
    found = forecast(given)
    assert found.action == "none"
    assert why in found.reason


@pytest.mark.parametrize(
    ("requests", "expected"),
    [((50, 200), "none"), ((200, 400), "none"), ((49, 300), "evict"), ((100, 401), "evict"), ((None, 300), "evict")],
)
def test_young_pod_goes_only_from_outside_the_bounds(requests, expected):
    assert action(box(requests=requests), vpa(advice((100, 300), (50, 200), (200, 400)))) == expected


def test_unbounded_upper_bound_is_never_passed():
    assert action(vpas=vpa(advice((100, 300), upper=NONE))) == "none"


@pytest.mark.parametrize(
    ("target", "mature", "expected"),
    [
        ((940, 950), True, "evict"),
        ((940, 950), False, "none"),
        ((960, 950), True, "none"),
        ((900, 1000), True, "evict"),
    ],
)
def test_gaps_of_cpu_and_memory_add_up_in_an_old_pod(target, mature, expected):
    app = box(requests=(1000, 1000))
    assert action(app, vpa(within(target)), pods(app, mature=mature)) == expected


def test_opposite_changes_in_two_containers_cancel():
    both = [box(), box("side")]
    advised = {"app": within((200, 512)), "side": within((800, 512))}
    assert action(both, vpa(advised), pods(*both, mature=True)) == "none"


@pytest.mark.parametrize(
    ("seconds", "target", "update", "expected"),
    [
        (599, (500, 513), {}, "evict"),
        (600, (500, 513), {}, "none"),
        (599, (500, 512), {}, "none"),
        (900, (500, 513), {"evictAfterOOMSeconds": 901}, "evict"),
    ],
)
def test_quick_oom_evicts_if_anything_would_change(seconds, target, update, expected):
    assert action(None, vpa(within(target), update=update), pods(oom_after=(("app", seconds),))) == expected


@pytest.mark.parametrize(("observed", "expected"), [(("app",), "none"), (("app", "proxy"), "evict"), (None, "evict")])
def test_sidecar_counts_unless_the_annotation_leaves_it_out(observed, expected):
    advised = {"app": advice((500, 512)), "proxy": advice((20, 40))}
    running = pods(box(), box("proxy"), observed=observed, mature=True, oom_after=(("proxy", 5),))
    found = forecast(snapshot(None, vpa(advised), running))
    assert found.action == expected
    assert ("proxy, which is not in vpaObservedContainers" in found.reason) == (expected == "none")


def test_native_sidecar_never_counts():
    both = [box(), box("logs", role="native_sidecar")]
    assert action(both, vpa({"app": advice((500, 512)), "logs": advice()})) == "none"


@pytest.mark.parametrize(
    ("resources", "change", "requests", "expected"),
    [
        (["cpu"], "TargetLowerThanRequests", (500, 200), "evict"),
        (["cpu"], "TargetHigherThanRequests", (500, 200), "none"),
        (["cpu", "memory"], "TargetHigherThanRequests", (500, 200), "evict"),
        (["memory"], "TargetHigherThanRequests", (500, 300), "none"),
        (["cpu"], "TargetHigherThanRequests", (500, None), "evict"),
    ],
)
def test_eviction_requirements_gate_the_update(resources, change, requests, expected):
    update = {"evictionRequirements": [{"resources": resources, "changeRequirement": change}]}
    assert action(box(requests=requests), vpa(update=update)) == expected


def test_replicas_are_counted_by_direct_owner():
    rolling = [pods(count=1), pods(count=1, owner=Ref("apps", "ReplicaSet", "web-2"))]
    assert action(running=rolling) == "none"
    assert action(None, vpa(update={"minReplicas": 1}), rolling) == "evict"
    assert action(None, vpa(update={"minReplicas": 4})) == "none"


@pytest.mark.parametrize(
    ("running", "mode", "expected"), [(3, "Recreate", "none"), (4, "Recreate", "evict"), (3, "InPlace", "resize")]
)
def test_no_pod_goes_while_half_are_missing(running, mode, expected):
    assert action(None, vpa(mode=mode), pods(count=running), desired=6) == expected


def test_pending_pods_go_whatever_the_tolerance():
    found = forecast(snapshot(running=[pods(count=1), pods(count=2, running=False)]))
    assert found.reason.startswith("Under Auto, the updater would evict 2 of 3 pods")


def test_bounds_are_processed_before_they_are_compared():
    low = advice((900, 512), lower=(800, 512))
    assert action(None, vpa(low)) == "evict"
    assert action(None, vpa(low, policy={"maxAllowed": {"cpu": "500m"}})) == "none"
    assert action(box(limits=(500, None)), vpa(low, policy={"controlledValues": "RequestsOnly"})) == "none"
    tight = LimitRange(Bounds(max=amounts((1000, None))))
    assert action(box(limits=(1000, None)), vpa(low), limit_range=tight) == "none"


@pytest.mark.parametrize(("mode", "expected"), [("InPlaceOrRecreate", "evict"), ("InPlace", "none")])
def test_resize_to_another_qos_class_fails(mode, expected):
    found = forecast(snapshot(box(requests=NONE), vpa(mode=mode)))
    assert (found.action, "QoS class" in found.reason) == (expected, True)


def test_updater_passes_over_an_older_initial_vpa_but_not_over_a_boost():
    newer = vpa(mode="Recreate", name="newer")
    assert forecast(snapshot(vpas=[vpa(mode="Initial"), newer])).reason.startswith("The updater would evict")
    assert forecast(snapshot(vpas=[vpa(spec=BOOST), newer])).reason.startswith("Under Auto")
