import pytest

from tests.prometheus.shop import Shop


@pytest.fixture
def shop(app, kube, prometheus):
    return Shop(app, kube, prometheus)
