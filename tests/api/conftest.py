import pytest

from tests.api.support import Api


@pytest.fixture
def api(db, client):
    return Api(client)
