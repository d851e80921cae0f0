"""History's size for docs/performance.md. It runs only when named: `pytest -s tests/history/measure.py`."""

import time
from datetime import timedelta

import pytest
from django.db import connection

from collectors.models import HistoryPoint
from collectors.store.history.prune import prune
from collectors.store.history.record import FIGURES, record
from tests.history.build import NOON, change, cluster, fill, point

pytestmark = pytest.mark.django_db(transaction=True)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
TABLE = HistoryPoint._meta.db_table


def sql(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchone()[0] if cursor.description else None


def size():
    """With indexes, and with the free space that deletes leave."""
    if connection.vendor == "sqlite":
        return sql("PRAGMA page_count") * sql("PRAGMA page_size")
    return sql("SELECT pg_total_relation_size(%s)", TABLE)


@pytest.mark.parametrize(("hours", "resized"), [(24, False), (1, False), (1, True)])
def test_size_of_a_container_year(hours, resized):
    containers = 25
    workloads = [fill(names=[f"web-{number}"]) for number in range(containers)]
    home = cluster()
    sql("VACUUM" if connection.vendor == "sqlite" else "VACUUM FULL")
    empty = size()
    for day in range(380):
        HistoryPoint.objects.bulk_create(
            point(
                workload, NOON + day * DAY + hour * HOUR + timedelta(microseconds=1), cpu_request=500 + hour * resized
            )
            for hour in range(-12, 12, hours)
            for workload in workloads
        )
        prune(home, NOON + day * DAY)
        if connection.vendor == "postgresql":
            sql(f"VACUUM {TABLE}")
    kept, used = HistoryPoint.objects.count() / containers, (size() - empty) / containers / 1024
    print(f"\n{connection.vendor}, every {hours} h, {resized=}: {kept:.0f} points, {used:.0f} KiB")
    if connection.vendor == "postgresql":
        sql(f"REINDEX TABLE CONCURRENTLY {TABLE}")
        print(f"after REINDEX: {(size() - empty) / containers / 1024:.0f} KiB")
    assert kept < 500


def test_time_at_twenty_thousand_containers():
    for number in range(500):
        fill(f"team-{number}", [f"web-{n}" for n in range(20)], ["app", "proxy"])
    home, columns = cluster(), ", ".join(FIGURES)
    # One a fortnight, and a day of hourly points that is due to be thinned.
    for days in (*range(364, 7, -14), *(8 + hours / 24 for hours in range(12, -12, -1))):
        sql(
            f"INSERT INTO {TABLE} (cluster_id, workload_key, container, at, {columns}) "
            f"SELECT cluster_id, workload_id, container, %s, {columns} FROM collectors_recommendation",
            connection.ops.adapt_datetimefield_value(NOON - days * DAY),
        )
    if connection.vendor == "postgresql":
        sql("ANALYZE")
    record(home, NOON)
    prune(home, NOON - DAY)
    stored = HistoryPoint.objects.count()

    def timed(what, work, *arguments):
        started = time.perf_counter()
        work(home, *arguments)
        print(f"{connection.vendor}, {stored:,} points, {what}: {time.perf_counter() - started:.3f} s")

    timed("nothing changed", record, NOON)
    change(cpu_target=201)
    timed("all changed by under 5%", record, NOON)
    change(cpu_target=300)
    timed("one namespace changed", record, NOON, "team-0")
    timed("all changed", record, NOON)
    assert HistoryPoint.objects.count() == stored + 20_000
    timed("thinning a day of hourly points", prune, NOON)
    timed("thinning, nothing to do", prune, NOON)
    assert HistoryPoint.objects.count() < stored - 400_000
