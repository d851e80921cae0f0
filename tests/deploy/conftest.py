import pytest

from tests.deploy.chart import Manifests, template
from tests.deploy.release import Release


@pytest.fixture
def render(tmp_path):
    return lambda values=None, **names: Manifests(template(tmp_path, values or {}, **names))


@pytest.fixture
def install(kube, tmp_path):
    return lambda values=None: Release(kube, tmp_path, values or {})
