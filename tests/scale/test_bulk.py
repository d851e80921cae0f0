"""Inserting in bulk stores what `save` would, in one statement."""

from datetime import datetime, timedelta, timezone

import pytest
from django.db import IntegrityError

from collectors.models import Cluster, Learning, Usage, bulk

pytestmark = pytest.mark.storage
KEY = ["cluster", "namespace", "vpa", "container", "built_in"]
AT = datetime(2026, 3, 1, 0, 30, 0, 250, tzinfo=timezone(timedelta(hours=2)))


@pytest.fixture
def usage(db):
    common = {
        "cluster": Cluster.objects.create(name="test"),
        "namespace": "shop",
        "container": "app",
        "days": 0.1 + 0.2,
    }
    return lambda vpa, **fields: Usage(vpa=vpa, **common | fields)


@pytest.mark.parametrize("how", [{}, {"key": KEY, "update": ["days"]}])
def test_values_come_back_as_they_were_and_can_be_searched(usage, django_assert_num_queries, how):
    text = 'it\'s 100%s \\ "größer"; --\t\\N\r\n\\.\n'
    with django_assert_num_queries(1):
        bulk.insert([usage("a", last_sample=AT, built_in=True, checkpoint_json=text), usage("b")], **how)

    assert Usage.objects.get(last_sample=AT, built_in=True, checkpoint_json=text, days=0.1 + 0.2).vpa == "a"
    assert Usage.objects.get(last_sample=None, built_in=False).vpa == "b"


def test_failure_is_djangos_error_which_jobs_know_to_try_again(usage):
    with pytest.raises(IntegrityError):
        bulk.insert([usage("a"), usage("a")])


def test_taken_key_updates_only_the_named_fields(usage):
    bulk.insert([usage("a", checkpoint_json="old")])
    bulk.insert([usage(vpa, days=2, checkpoint_json="new") for vpa in "ab"], key=KEY, update=["days"])

    assert sorted(Usage.objects.values_list("vpa", "days", "checkpoint_json")) == [("a", 2, "old"), ("b", 2, "new")]


@pytest.mark.parametrize("how", [{}, {"key": ["workload_key"], "update": ["state"]}])
def test_bytes_and_days_come_back_as_they_were(db, how):
    state, cluster = bytes(range(256)), Cluster.objects.create(name="test")
    bulk.insert([Learning(workload_key="web", cluster=cluster, served=AT.date(), state=state)], **how)

    assert bytes(Learning.objects.get(served=AT.date()).state) == state
