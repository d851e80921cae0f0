import pytest

from tests.exports.snapshots import ADVICE
from tests.fixtures import ENABLED


@pytest.fixture
def advise(app, kube):
    """Gives each VPA of a namespace the same advice, on weeks of samples."""

    def advise(*containers, namespace="shop"):
        kube.namespace(namespace, labels=ENABLED)
        app.sync()
        for vpa in kube.vpas(namespace):
            names = containers or ["app"]
            kube.recommend(namespace, vpa, dict.fromkeys(names, ADVICE), upper=dict.fromkeys(names, ("105m", "270Mi")))
        app.sync()

    kube.namespace("shop")
    return advise
