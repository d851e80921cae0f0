import pytest
from django.contrib.auth.models import User
from django.test import Client
from msgspec.structs import replace

from dashboard.config.grants import read_grants

GRANTS = """
- {role: viewer, users: [viewer], namespaces: [shop]}
- {role: editor, users: [editor], groups: [shop-team], namespaces: ["sh*"]}
- {role: admin, users: [admin]}
- {role: admin, users: [outsider], clusters: [elsewhere]}
"""


@pytest.fixture
def secured(db, settings, tmp_path):
    """Turns a login on, with the grants above."""

    def secure(auth="password", **site):
        (tmp_path / "grants.yaml").write_text(GRANTS)
        grants = read_grants(tmp_path / "grants.yaml")
        settings.SITE = replace(settings.SITE, auth=auth, local_only=False, grants=grants, **site)

    secure()
    return secure


@pytest.fixture
def as_user(secured):
    def log_in(name):
        client = Client()
        user = User.objects.filter(username=name).first() or User.objects.create_user(name, password="right")
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return log_in
