"""A grant's patterns select the same namespaces in the database as they do when a change is checked."""

import pytest

from collectors.models import Activity
from dashboard.access.scope import Scope
from dashboard.config.grants import Grant
from tests.fixtures import ENABLED

NAMES = {"shop", "shop-prod", "my-shop", "shops", "abba", "aba"}
PATTERNS = {
    ("shop*",): {"shop", "shop-prod", "shops"},
    ("*shop", "aba"): {"shop", "my-shop", "aba"},
    ("*-s*p", "*-prod"): {"my-shop", "shop-prod"},
    ("ab*ba",): {"abba"},
    ("shop_*", "sho_"): set(),
}


@pytest.mark.storage
def test_patterns_select_namespaces_rows_activity_and_totals_alike(app, kube):
    for name in NAMES:
        kube.deployment(kube.namespace(name, labels=ENABLED), "web")
    app.sync()
    for name in NAMES:
        app.change(name, min_replicas=2)
    assert {entry.namespace for entry in Activity.objects.all()} >= NAMES

    for patterns, expected in PATTERNS.items():
        grant = Grant("viewer", namespaces=patterns)
        scope = Scope("ann", [grant])
        assert {name for name in NAMES if grant.covers("test", name)} == expected
        assert {row.name for row in scope.namespaces()} == expected
        assert {row.namespace_name for row in scope.recommendations()} == expected
        assert {row.namespace for row in scope.activity()} == expected
        assert {row.namespace for row in scope.daily_totals()} == expected
        assert not Scope("ann", [Grant("viewer", clusters=("other",), namespaces=patterns)]).recommendations()
