import pytest

from tests.api.conftest import api
from tests.ledger.simulation import SimulatedStory
from tests.ledger.story import ClusterStory

__all__ = ["api"]


@pytest.fixture
def story():
    return SimulatedStory()


@pytest.fixture
def real_story(app, kube, controllers, monkeypatch):
    return ClusterStory(app, kube, controllers, monkeypatch)
