import os

import pytest

from tests.access.conftest import as_user, secured
from tests.api.conftest import api
from tests.notify.conftest import inbox
from tests.proposals.checkouts import Checkout, bare
from tests.proposals.deploy import Deploy
from tests.proposals.mocks import GitHub
from tests.proposals.shop import Shop
from tests.support.gitea import Gitea
from tests.support.programs import find

__all__ = ["api", "as_user", "inbox", "secured"]


@pytest.fixture(autouse=True)
def _own_git_configuration(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def shop(app, kube, api, tmp_path, monkeypatch):
    folders = [str(find(name).parent) for name in ("kustomize", "helm")]
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *folders]))
    return Shop(app, kube, api, tmp_path)


@pytest.fixture
def origin(tmp_path):
    return bare(tmp_path / "platform" / "deploy.git")


@pytest.fixture
def checkout(origin, tmp_path):
    return Checkout(tmp_path / "checkout", origin)


@pytest.fixture
def forge(request, shop, origin, checkout, monkeypatch):
    """A mock of GitHub, or of the class that is its parameter, with the shop's repository."""
    mock = getattr(request, "param", GitHub)(origin)
    monkeypatch.setenv("DEPLOY_TOKEN", mock.token)
    mock.entry = {"forge": mock.name, "api_url": mock.url, "token_env": "DEPLOY_TOKEN"}
    shop.list_repository(origin, **mock.entry)
    yield mock
    mock.close()


@pytest.fixture(scope="session")
def gitea():
    with Gitea() as server:
        yield server


@pytest.fixture
def deploy(gitea, shop, tmp_path):
    """The shop's repository on a real Gitea."""
    made = Deploy(gitea, tmp_path / "checkout")
    (tmp_path / "token").write_text(f"{gitea.token}\n")
    made.entry = {"forge": "gitea", "token_file": "token"}
    shop.list_repository(made.url, **made.entry)
    yield made
    made.relay.shutdown()
    made.relay.server_close()
