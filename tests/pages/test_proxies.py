"""The pages offer to change a mesh's proxy only where one has advice."""

import pytest

from tests.support.workloads import container

PROXY = container("istio-proxy", "500m", "512Mi", "2", "1Gi")
NATIVE = PROXY | {"restartPolicy": "Always"}


@pytest.fixture
def cart(app, kube, shop):
    def cart(**options):
        kube.deployment("shop", "cart", **options)
        app.sync()
        targets = dict.fromkeys(("app", "istio-proxy", "agent"), ("100m", "256Mi"))
        kube.recommend("shop", "goldilocks-cart", targets, upper=dict.fromkeys(targets, ("105m", "270Mi")))
        app.sync()
        return f"{shop}workloads/deployment/cart/"

    return cart


@pytest.mark.parametrize("options", [{"injected": [PROXY]}, {"pods": [{"init_containers": [NATIVE]}]}])
def test_the_choice_puts_the_proxy_into_the_patch_and_stays_with_other_choices(visit, shop, cart, options):
    url = cart(**options)
    page = visit(url)
    assert "sidecar.istio.io" not in page.text
    assert "no patch" not in page.text

    page = visit(page.link("Change the proxy too"))
    assert "sidecar.istio.io/proxyCPU: 100m" in page.text
    assert "sidecars=annotate" in page.link("Memory")
    assert "sidecars" not in page.link("Leave the proxy alone")
    with_values = visit(f"{url}?sidecars=annotate&path=resources,istio-proxy=podAnnotations")
    assert ("podAnnotations: sidecar" in with_values.text, with_values.value("sidecars")) == (True, "annotate")
    assert visit(shop).all(name="sidecars")
    assert "checked" in visit(f"{shop}export/?sidecars=annotate").one(name="sidecars").attrs


@pytest.mark.parametrize("options", [{"injected": [container("agent", "1", "1Gi")]}, {"init_containers": [NATIVE]}])
def test_it_is_not_offered_for_other_containers(visit, shop, cart, options):
    assert not visit(cart(**options)).all(id="sidecars")
    assert not visit(shop).all(name="sidecars")
