import pytest
from django.test import Client

from tests.fixtures import ENABLED
from tests.pages.browsing import Page
from tests.support.workloads import container


@pytest.fixture
def visit(db):
    client = Client(enforce_csrf_checks=True, headers={"Host": "localhost"})

    def get(url, **headers):
        return Page(client, client.get(url, follow=True, headers={k.replace("_", "-"): v for k, v in headers.items()}))

    get.client = client
    return get


@pytest.fixture
def shop(app, kube):
    """The address of a namespace that is on, whose Deployment `web` requests five times what it needs."""
    kube.namespace("shop", labels=ENABLED)
    kube.deployment("shop", "web", [container(cpu="500m", memory="512Mi", memory_limit="1Gi")], replicas=3)
    app.sync()
    kube.recommend("shop", "goldilocks-web", {"app": ("100m", "267Mi")}, upper={"app": ("200m", "500Mi")})
    app.sync()
    return "/clusters/test/namespaces/shop/"


@pytest.fixture
def web(shop):
    return f"{shop}workloads/deployment/web/"
