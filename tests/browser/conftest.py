import pytest

from tests.support.spawning import Justright


@pytest.fixture(scope="module")
def demo_site(tmp_path_factory):
    """The address of a demo that the tests of one module share."""
    demo = Justright(tmp_path_factory.mktemp("demo"), "demo")
    try:
        yield demo.ready().url + "/"
    finally:
        demo.kill()
