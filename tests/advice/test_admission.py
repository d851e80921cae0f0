"""What the webhook gives the next pod."""

import pytest

from sizing.advice.admission import next_pod
from sizing.limit_ranges import Bounds, LimitRange
from sizing.quantities import MI
from sizing.values import Resources
from tests.advice.build import NONE, advice, amounts, box, pods, snapshot, vpa


def given(template, target=(100, 300), policy=None, **fields):
    app = next_pod(snapshot(template, vpa(advice(target), "Initial", policy=policy), **fields)).container("app")
    return app.requests, app.limits


def test_off_vpa_leaves_the_template_unless_asked_about_auto():
    assert next_pod(snapshot()).pod.containers == (box(),)
    assert next_pod(snapshot(), under_auto=True).pod.containers == (box(requests=(100, 300)),)


@pytest.mark.parametrize(
    ("requests", "limits", "expected"),
    [
        ((500, 512), NONE, Resources()),
        (NONE, (2000, 2048), amounts((100, 300))),
        ((500, 512), (500, 512), amounts((100, 300))),
        ((300, 700), (1000, 1000), Resources(333, 1000 * 300 * MI // 700)),
    ],
)
def test_limits_keep_their_ratio_to_the_request(requests, limits, expected):
    assert given(box(requests=requests, limits=limits)) == (amounts((100, 300)), expected)


def test_requests_only_keeps_limits_and_stays_under_them():
    found = given(box(limits=(600, 600)), (100, 900), {"controlledValues": "RequestsOnly"})
    assert found == (amounts((100, 600)), amounts((600, 600)))


def test_maximum_caps_the_request_and_not_the_limit():
    found = given(box(limits=(2000, None)), (900, 300), {"maxAllowed": {"cpu": "600m"}, "controlledResources": ["cpu"]})
    assert found == (amounts((600, 512)), amounts((2400, None)))


def test_container_limit_range_holds_the_scaled_limit():
    limit_range = LimitRange(Bounds(amounts((200, None)), amounts((None, 2048))), default_limit=amounts((None, 1024)))
    assert given(box(), (100, 4000), limit_range=limit_range) == (amounts((200, 1024)), amounts((None, 2048)))


def test_policy_beats_the_limit_range_and_the_pod_is_refused():
    limit_range = LimitRange(Bounds(max=amounts((1000, None))))
    active = vpa(mode="Recreate", policy={"minAllowed": {"cpu": "800m"}})
    found = next_pod(snapshot(box(limits=(1000, None)), active, limit_range=limit_range))
    assert (found.container("app").limits.cpu, found.refused) == (1600, ("cpu",))


@pytest.mark.parametrize(
    ("bounds", "expected"), [(Bounds(min=Resources(1000)), [334, 667]), (Bounds(max=Resources(500)), [83, 166])]
)
def test_pod_limit_range_scales_all_containers(bounds, expected):
    both = [box(name, limits=(1000, None)) for name in ("app", "side")]
    active = vpa({"app": advice((100, 300)), "side": advice((200, 300))}, "Recreate")
    assert [
        c.requests.cpu for c in next_pod(snapshot(both, active, limit_range=LimitRange(pod=bounds))).pod.containers
    ] == expected


@pytest.mark.parametrize(("observed", "cpu"), [(("app",), 500), (("app", "proxy"), 20)])
def test_sidecar_gets_the_target_only_if_the_webhook_sees_it(observed, cpu):
    active = vpa({"app": advice(), "proxy": advice((20, 40))}, "Recreate")
    assert (
        next_pod(snapshot(None, active, pods(box(), box("proxy"), observed=observed))).container("proxy").requests.cpu
        == cpu
    )


@pytest.mark.parametrize(
    ("mode", "boost", "cpu"),
    [("Off", {"type": "Factor", "factor": 3}, 1500), ("Recreate", {"type": "Quantity", "quantity": "1"}, 1100)],
)
def test_startup_boost_comes_on_top(mode, boost, cpu):
    assert next_pod(snapshot(vpas=vpa(mode=mode, spec={"startupBoost": {"cpu": boost}}))).boosts == {"app": cpu}
