"""A workload in trouble uses less than it needs, so nothing of it is lowered."""

from datetime import timedelta

from tests.support.workloads import container, timestamp

LARGE, SMALL = [container("app", "1", "2Gi")], ("100m", "600Mi")
LOWERED = (100, 600, [])
FOR_MEMORY = "The node was low on resource: memory. Container app was using 3Gi, request is 2Gi."


def report(kube, pod, **status):
    [first] = kube.get(pod)["status"]["containerStatuses"]
    kube.set_status(pod, {"containerStatuses": [first | status]})


def test_eviction_for_memory_is_remembered_for_a_week(shop, app, kube):
    endings = {
        "web": ("Evicted", FOR_MEMORY, 2),
        "old": ("Evicted", FOR_MEMORY, 8 * 24),
        "disk": ("Evicted", "The node was low on resource: ephemeral-storage.", 2),
        "refused": ("Evicted", "Pod was rejected: The node had condition: [MemoryPressure].", 2),
        "preempted": ("Preempting", "Preempted in order to admit critical pod", 2),
        "drained": ("Terminated", "Pod was terminated in response to imminent node shutdown.", 2),
    }
    failed = []
    for name, (reason, message, hours) in endings.items():
        made = kube.deployment("shop", name, LARGE, pods=[{}, {"phase": "Failed", "started": timedelta(hours=hours)}])
        failed += [pod for pod in kube.pods(made) if pod["status"]["phase"] == "Failed"]
        kube.set_status(failed[-1], {"reason": reason, "message": message})
    shop.advise(**dict.fromkeys(endings, SMALL))
    for pod in failed:
        kube.delete(pod)
    app.sync()

    assert {name: shop.suggested(name) for name in endings} == dict.fromkeys(endings, LOWERED) | {
        "web": (1000, 2048, ["evicted"])
    }
    assert "once in seven days" in shop.findings()["evicted"]


def test_unhealthy_workload_is_at_risk_and_only_grows(shop, kube, client):
    def pod_of(name):
        return kube.pods(kube.deployment("shop", name, LARGE))[0]

    def waiting(reason):
        return {"ready": False, "state": {"running": None, "waiting": {"reason": reason}}}

    def unready(pod, minutes):
        since = timestamp(timedelta(minutes=minutes))
        kube.set_status(pod, {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}]})

    short_run = {"exitCode": 1, "startedAt": timestamp(timedelta(minutes=2)), "finishedAt": timestamp()}
    report(kube, pod_of("web"), restartCount=14, **waiting("CrashLoopBackOff"))
    report(kube, pod_of("image"), **waiting("ImagePullBackOff"))
    report(kube, pod_of("between"), restartCount=5, lastState={"terminated": short_run})
    report(kube, pod_of("once"), restartCount=1, lastState={"terminated": short_run})
    unready(pod_of("unready"), 30)
    unready(pod_of("starting"), 1)
    kube.deployment("shop", "pending", LARGE, phase="Pending")
    sick, well = ["web", "image", "between", "unready"], ["once", "starting"]
    shop.advise(**dict.fromkeys(sick + well, SMALL), pending=("100m", "3Gi"))

    assert [shop.suggested(name) for name in sick] == [(1000, 2048, ["unhealthy"])] * 4
    assert [shop.suggested(name) for name in well] == [LOWERED] * 2
    assert shop.suggested("pending") == (1000, 3072, ["unhealthy"])
    assert "CrashLoopBackOff, after 14 restarts" in shop.findings()["unhealthy"]
    assert shop.row().safe_saving == 0
    assert max(shop.row(name).urgency for name in [*sick, "pending"]) < shop.row("once").urgency


def test_many_oom_kills_in_a_row_are_not_called_one(shop, kube):
    web = kube.deployment("shop", "web", [container("app", "1", "1Gi", memory_limit="1Gi")], oom_killed="app")
    report(kube, kube.pods(web)[0], restartCount=212)
    shop.advise(web=SMALL)
    assert shop.findings()["oom_killed"].startswith("Restarted 212 times")
    assert shop.patch() == {"app": {"limits": {"memory": "1.25Gi"}}}
