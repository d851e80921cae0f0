import pytest

from tests.advice.shop import Shop


@pytest.fixture
def shop(app, kube, client):
    return Shop(app, kube, client)
