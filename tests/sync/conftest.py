import pytest

from tests.fixtures import ENABLED


@pytest.fixture
def web(app, kube):
    made = kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    app.sync()
    return made
