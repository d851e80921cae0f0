"""The preview of a change names the workloads that it would restart."""

import pytest

from collectors.actions.settings import preview
from tests.fixtures import ENABLED
from tests.support.client import ApiError
from tests.support.workloads import container

FITS, SMALL = ("500m", "512Mi"), ("100m", "300Mi")


def outcome(app, **settings):
    found = preview(app.namespace("shop"), None, settings).forecasts
    restarts = {one.ref.name: one.forecast.action for one in found if one.forecast.action != "none"}
    return restarts, [one.ref.name for one in found if one.too_early]


def test_preview_counts_only_what_the_change_would_restart(app, kube):
    kube.namespace("shop", labels=ENABLED)
    for name in ("web", "fits", "new", "young"):
        kube.deployment("shop", name, replicas=2)
    kube.deployment("shop", "single")
    kube.deployment("shop", "pinned", replicas=2, labels={"justright/strategy": "Recommend"})
    observed = {"vpaObservedContainers": "app"}
    kube.deployment("shop", "meshed", replicas=2, injected=[container("proxy", *FITS)], pod_annotations=observed)
    kube.vpa("shop", "theirs", kube.deployment("shop", "external", replicas=2), "Recreate")
    app.sync()
    for name in ("goldilocks-web", "goldilocks-single", "goldilocks-pinned", "theirs"):
        kube.recommend("shop", name, {"app": SMALL})
    kube.recommend("shop", "goldilocks-young", {"app": SMALL}, upper={"app": FITS})
    kube.recommend("shop", "goldilocks-fits", {"app": FITS})
    kube.recommend("shop", "goldilocks-meshed", {"app": FITS, "proxy": SMALL})

    assert outcome(app, strategy="Auto") == ({"web": "evict"}, ["new", "young"])
    assert outcome(app, update_mode="InPlaceOrRecreate", min_replicas=1)[0] == {"web": "resize", "single": "resize"}
    assert outcome(app, update_mode="Initial") == outcome(app, min_replicas=1) == ({}, [])


def test_new_policy_is_applied_to_the_present_status(app, kube):
    def cap(cpu):
        return {"containerPolicies": [{"containerName": "*", "maxAllowed": {"cpu": cpu}}]}

    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", replicas=2)
    app.sync()
    app.change("shop", strategy="Auto", resource_policy=cap("500m"))
    kube.recommend("shop", "goldilocks-web", {"app": FITS}, uncapped={"app": ("2", "512Mi")})
    for pod in kube.list("Pod", "shop"):
        kube.set_status(pod, {"startTime": "2020-01-01T00:00:00Z"})

    assert outcome(app, resource_policy=cap("520m"))[0] == {}
    assert outcome(app, resource_policy=cap("200m"))[0] == {"web": "evict"}
    assert outcome(app, resource_policy=None)[0] == {"web": "evict"}


def test_kubernetes_refuses_a_resize_to_another_qos_class(kube):
    kube.namespace("shop")
    kube.pod("shop", "bare", [container()])
    patch = [{"op": "add", "path": "/spec/containers/0/resources", "value": {"requests": {"cpu": "100m"}}}]
    with pytest.raises(ApiError, match="QOS"):
        kube.patch("Pod", "shop", "bare", patch, subresource="resize")
