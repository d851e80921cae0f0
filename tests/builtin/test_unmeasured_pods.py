"""A built-in recommender lowers nothing while metrics-server misses one of the running pods."""

from datetime import timedelta

from collectors.usage import rounds
from tests.builtin.test_round import BALANCED, CHOICE
from tests.fixtures import ENABLED

SOUND = ("100m", "200Mi")


def test_pod_without_plausible_metrics_holds_the_patch_and_an_active_vpa(app, kube):
    second_pods = {
        "absent": (None, "has no samples"),
        "active": (None, "has no samples"),
        "hours-ago": ((SOUND, timedelta(hours=3)), "has had no samples since"),
        "no-memory": ((("100m", "0"), None), "has no plausible memory samples"),
        "no-cpu": (((None, "200Mi"), None), "has no plausible CPU samples"),
        "frozen": ((("0", "200Mi"), None), "has a CPU counter that has stood still"),
        "asleep": ((("0", "400Ki"), None), None),
        "starting": (None, None),
    }
    kube.install_metrics()
    kube.namespace("shop", labels=ENABLED | {CHOICE: BALANCED})
    for name, (sample, _) in second_pods.items():
        young = {"started": timedelta(minutes=1)} if name == "starting" else {}
        labels = {"goldilocks.fairwinds.com/vpa-update-mode": "Initial"} if name == "active" else {}
        first, second = kube.pods(kube.statefulset("shop", name, replicas=2, pods=[{}, young], labels=labels))
        kube.pod_metrics(first, {"app": SOUND})
        if sample:
            kube.pod_metrics(second, {"app": sample[0]}, sample[1])
        kube.checkpoint("shop", f"goldilocks-{name}", cpu={10: 100}, memory={20: 100})
    app.sync()
    rounds.run(app.cluster)
    app.sync(deep=False)

    for name, (_, flaw) in second_pods.items():
        row = app.row("shop", name)
        assert (row.cpu_suggested == 500, f"the pod {name}-1 {flaw}" in (row.reason or "")) == (bool(flaw),) * 2, name
    assert app.row("shop", "absent").held_back_by == ["unmeasured"]
    assert (app.row("shop", "absent").cpu_target < 200, app.row("shop", "active").cpu_target) == (True, 500)

    kube.pod_metrics(kube.get("Pod", "shop", "absent-1"), {"app": SOUND})
    rounds.run(app.cluster)
    app.sync(deep=False)
    assert (app.row("shop", "absent").held_back_by, app.row("shop", "absent").reason) == ([], None)
