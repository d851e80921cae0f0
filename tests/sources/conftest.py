import pytest

from collectors.options import ClusterConfig
from tests.access.conftest import as_user, secured
from tests.pages.conftest import shop, visit
from tests.sources.deployers import LIST_APPLICATIONS, install

__all__ = ["as_user", "secured", "shop", "visit"]


@pytest.fixture
def hub(app, other_kube):
    """A central Argo CD, where Justright may only list Applications. The cluster `test` has no Argo CD."""
    install(other_kube, "Application")
    other_kube.restricted(rules=[LIST_APPLICATIONS])
    other_kube.kubeconfig("alice", "hub", path=app.options.kubeconfig)
    app.configure(hubs=(ClusterConfig("hub", "hub"),))
    return other_kube
