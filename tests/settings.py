"""The product's settings, cut off from the user's environment. JUSTRIGHT_TEST_POSTGRES=1 selects PostgreSQL."""

from tests.support.environment import ON_POSTGRES, isolate

_data_dir = isolate()

from dashboard.config.django_settings import *  # noqa: E402, F403
from dashboard.config.django_settings import DATABASES  # noqa: E402

if not ON_POSTGRES:
    # A file, since threads don't share a database in memory as they do the real one.
    DATABASES["default"]["TEST"] = {"NAME": str(_data_dir / "test.sqlite3")}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
