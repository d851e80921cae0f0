"""What is left of the history as it ages."""

from collections import Counter
from datetime import timedelta

import pytest

from collectors.models import Activity, DailyTotal, HistoryPoint, OomKill, Recommendation
from collectors.store.history import prune as pruning
from collectors.store.history import read
from collectors.store.history.prune import prune
from tests.history.build import NOON, cluster, fill, point, points

pytestmark = [pytest.mark.storage, pytest.mark.django_db]
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def test_old_points_thin_to_the_last_of_each_day_and_then_of_each_week():
    web = fill()
    times = [NOON - 6 * HOUR * step for step in range(4 * 400)]
    HistoryPoint.objects.bulk_create(point(web, at) for at in times)
    prune(cluster(), NOON)

    def left(newest, oldest):
        return [at for at in points("at") if newest <= (NOON.date() - at.date()).days <= oldest]

    assert left(0, 7) == sorted(times[:31])
    assert [at.hour for at in left(8, 90)] == [18] * 83
    assert {(at.weekday(), at.hour) for at in left(97, 365)} == {(6, 18)}
    assert len(left(97, 365)) == 38
    assert len(left(367, 400)) <= 1


def test_pruning_now_and_then_leaves_what_pruning_once_does():
    for name in ("often", "once"):
        web = fill(on=name)
        HistoryPoint.objects.bulk_create(point(web, NOON - 7 * HOUR * step) for step in range(120))
    for days in (0, 1, 2, 9, 70, 71, 72, 73, 74, 75, 76, 80):
        prune(cluster("often"), NOON + days * DAY)
    assert Counter(points("cluster__name"))["once"] == 120
    prune(cluster("once"), NOON + 80 * DAY)
    often, once = ([at for name, at in points("cluster__name", "at") if name == n] for n in ("often", "once"))
    assert often == once
    assert len(once) == 3 + 17  # weeks, and days


def test_values_for_an_undo_outlast_thinning():
    web = fill(cpu_request=300)
    requests = (900, 800, 700, 700, 300, 300)
    HistoryPoint.objects.bulk_create(point(web, NOON + n * HOUR, cpu_request=r) for n, r in enumerate(requests))
    prune(cluster(), NOON + 200 * DAY)
    assert points("cpu_request") == [700, 300]
    assert read.of(web).containers[0].previous.requests.cpu == 700


def test_after_a_year_only_a_living_container_keeps_a_point():
    web = fill(containers=["app", "old"])
    HistoryPoint.objects.bulk_create(point(web, NOON + n * DAY, name) for n in (0, 20) for name in ("app", "old"))
    Recommendation.objects.filter(container="old").delete()
    prune(cluster(), NOON + 400 * DAY)
    assert points("container", "at") == [("app", NOON + 20 * DAY)]


def test_kills_stay_whole_for_a_week_and_one_a_day_for_a_year():
    web = fill()
    times = [NOON - days * DAY - hours * HOUR for days in (7, 30, 370) for hours in (0, 1)]
    OomKill.objects.bulk_create(
        OomKill(cluster=cluster(), workload_key=web.key, container=name, at=at) for at in times for name in "ab"
    )
    prune(cluster(), NOON)
    assert Counter(OomKill.objects.values_list("at", flat=True)) == dict.fromkeys(times[:3], 2)


def test_totals_and_activity_are_bounded_in_each_cluster_alone(monkeypatch):
    monkeypatch.setattr(pruning, "MAX_ACTIVITY", 3)
    for name, ages in (("busy", (1, 2, 3, 4, 5)), ("old", (366, 367)), ("other", (500,))):
        for days in ages:
            Activity.objects.create(cluster=cluster(name), at=NOON - days * DAY)
            DailyTotal.objects.create(cluster=cluster(name), day=(NOON - days * DAY).date())
    prune(cluster("busy"), NOON)
    prune(cluster("old"), NOON)
    assert [(NOON - entry.at).days for entry in Activity.objects.all()] == [1, 2, 3, 366, 500]
    assert sorted((NOON.date() - total.day).days for total in DailyTotal.objects.all()) == [1, 2, 3, 4, 5, 366, 500]


def test_tombstones_go_once_no_read_can_be_that_slow():
    for name, age in (("old", 2 * DAY), ("recent", HOUR)):
        cluster().tombstones.create(name=name, read_sequence=1, at=NOON - age)
    prune(cluster(), NOON)
    assert [stone.name for stone in cluster().tombstones.all()] == ["recent"]


def test_second_run_of_a_day_takes_one_query(django_assert_num_queries):
    home = cluster()
    prune(home, NOON)
    with django_assert_num_queries(1):
        prune(home, NOON + HOUR)
