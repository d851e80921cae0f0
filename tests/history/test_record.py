"""When a point or a daily total is written, and when nothing is."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F

from collectors.models import DailyTotal, HistoryPoint, Namespace
from collectors.store.history import record as recording
from collectors.store.history.record import record
from tests.history.build import NOON, change, cluster, fill, points

pytestmark = [pytest.mark.storage, pytest.mark.django_db]
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.mark.parametrize(
    ("figures", "recorded"),
    [
        ({"cpu_target": 209}, False),
        ({"cpu_target": 191}, False),
        ({"cpu_target": 210}, True),
        ({"cpu_target": 190}, True),
        ({"cpu_request": 1000}, True),
        ({"cpu_limit": 1000}, True),
        ({"memory_upper": None}, True),
        ({"memory_lower": 2**63 - 1}, True),
        ({"cpu_running_request": 50}, False),
    ],
)
def test_point_takes_a_change_of_five_percent(figures, recorded):
    fill()
    record(cluster(), NOON)
    change(**figures)
    record(cluster(), NOON + HOUR)
    assert points("at") == [NOON, NOON + HOUR][: 1 + recorded]


def test_slow_drift_is_measured_from_the_last_point():
    fill()
    for hours, target in enumerate((200, 204, 208, 212, 216)):
        change(cpu_target=target)
        record(cluster(), NOON + hours * HOUR)
    assert points("cpu_target") == [200, 212]


def test_change_within_the_hour_is_recorded_when_the_hour_is_over():
    fill()
    record(cluster(), NOON)
    change(cpu_target=300)
    for minutes in (1, 59, 60, 61, 180):
        record(cluster(), NOON + timedelta(minutes=minutes))
    assert points("at", "cpu_target") == [(NOON, 200), (NOON + HOUR, 300)]


def test_each_container_has_its_own_hour():
    fill()
    record(cluster(), NOON)
    fill(names=["cart"])
    record(cluster(), NOON + HOUR / 2)
    change(cpu_target=300)
    for halves in (1.5, 2, 3):
        record(cluster(), NOON + halves * HOUR / 2)
    assert points("at") == [NOON + halves * HOUR / 2 for halves in range(4)]


def test_history_begins_with_the_first_target_and_shows_its_loss():
    fill(cpu_target=None, memory_target=None)
    for hours, target in enumerate((None, 200, None, None)):
        change(cpu_target=target)
        record(cluster(), NOON + hours * HOUR)
    assert points("at", "cpu_target") == [(NOON + HOUR, 200), (NOON + 2 * HOUR, None)]


def test_injected_container_is_recorded_with_its_running_request():
    fill(role="injected", cpu_request=None, cpu_running_request=100)
    record(cluster(), NOON)
    assert points("cpu_request") == [100]


def test_only_the_named_namespace_and_cluster_are_recorded():
    shop, _, _ = fill("shop"), fill("bank"), fill("shop", on="other")
    record(cluster(), NOON, ["shop"])
    assert points("workload_key") == [shop.key]
    assert list(DailyTotal.objects.values_list("cluster__name", "namespace")) == [("test", "shop")]


def test_each_day_keeps_its_last_totals_even_if_nothing_changed():
    fill()
    for hours, saving in enumerate((10.5, 12.25)):
        Namespace.objects.update(monthly_saving=saving, revision=F("revision") + 1)
        record(cluster(), NOON + hours * HOUR)
    record(cluster(), NOON + DAY)
    Namespace.objects.update(monthly_saving=None, revision=F("revision") + 1)
    record(cluster(), NOON + DAY / 3)  # a slow sync from before midnight
    assert list(DailyTotal.objects.order_by("day").values_list("day", "monthly_saving", "containers")) == [
        (NOON.date(), 12.25, 1),
        ((NOON + DAY).date(), None, 1),
    ]


def test_nothing_changed_takes_one_query_and_a_change_a_few(django_assert_num_queries, django_assert_max_num_queries):
    for number in range(10):
        fill(f"team-{number}", ["a", "b", "c"], ["app", "proxy"])
    home = cluster()
    with django_assert_max_num_queries(11):
        record(home, NOON)
    with django_assert_num_queries(1):
        record(home, NOON + 2 * HOUR)
    assert HistoryPoint.objects.count() == 60


def test_every_batch_is_recorded(monkeypatch):
    monkeypatch.setattr(recording, "BATCH", 5)
    for number in range(7):
        fill(f"team-{number}", ["a", "b"])
    record(cluster(), NOON)
    assert (HistoryPoint.objects.count(), DailyTotal.objects.count()) == (14, 7)


@pytest.mark.django_db(transaction=True)
def test_two_at_once_write_each_point_once(monkeypatch):
    fill(names=["web", "cart"])
    home, both_have_read, commit = cluster(), threading.Barrier(2, timeout=30), recording._commit
    monkeypatch.setattr(recording, "_commit", lambda additions: (both_have_read.wait(), commit(additions)))

    def run(now):
        try:
            record(home, now)
        finally:
            connection.close()

    for rounds, now in enumerate((NOON, NOON + 2 * HOUR), 1):
        change(cpu_target=200 * rounds)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(run, (now, now + timedelta(seconds=1))))
        assert HistoryPoint.objects.count() == 2 * rounds
