"""Tables of more than one page, and the reads that would grow with a year of totals."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from collectors.models import DailyTotal
from dashboard.ui import tables

pytestmark = pytest.mark.storage


@pytest.mark.parametrize(
    ("size", "query", "names", "footer"),
    [
        (3, "", "a b web", "1–3 of 3"),
        (3, "&page=2", "a b web", "1–3 of 3"),
        (2, "", "a b", "1–2 of 3 Next"),
        (2, "&page=x", "a b", "1–2 of 3 Next"),
        (2, "&page=2", "web", "3–3 of 3 Previous"),
        (2, "&page=9", "web", "3–3 of 3 Previous"),
    ],
)
def test_each_row_is_on_one_page_and_all_are_counted(app, kube, visit, shop, monkeypatch, size, query, names, footer):
    for name in "ab":
        kube.deployment("shop", name, pods=0)
    app.sync(deep=False)
    monkeypatch.setattr(tables, "PAGE_SIZE", size)
    page = visit(f"{shop}?ordering=workload{query}")
    assert [row.split()[0] for row in page.rows] == names.split()
    assert page.one(id="table").text.endswith(footer)
    assert "No container matches" in visit(f"{shop}?search=nothing{query}").text


def test_charts_read_only_their_own_daily_totals(app, visit, shop):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL chooses by statistics, and these tables are small.")
    yesterday = timezone.now().date() - timedelta(days=1)
    DailyTotal.objects.create(cluster=app.cluster, namespace="shop", day=yesterday, monthly_saving=10)

    def plan(url):
        with CaptureQueriesContext(connection) as made:
            assert (
                "Full potential from $10.00 to $29.91"
                in visit(url).one("svg", **{"class": "chart"}).attrs["aria-label"]
            )
        [sql] = [query["sql"] for query in made if "dailytotal" in query["sql"]]
        return query_plan(sql)

    assert "COVERING INDEX totals_by_day (cluster_id=? AND day>?)" in plan("/")
    assert "(cluster_id=? AND namespace=? AND day>?)" in plan(shop)


def test_owner_filters_find_their_choices_without_reading_every_row(visit, shop):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL chooses by statistics, and these tables are small.")

    def plan(url):
        with CaptureQueriesContext(connection) as made:
            visit(url)
        [sql] = [query["sql"] for query in made if "DISTINCT" in query["sql"] and "manager_tool" in query["sql"]]
        return query_plan(sql)

    assert "COVERING INDEX rows_by_owner" in plan("/containers/")
    assert "(namespace_id=?)" in plan(shop)


def test_largest_safe_savings_come_in_order_from_their_index(visit, shop):
    with CaptureQueriesContext(connection) as made:
        visit("/")
    [sql] = [query["sql"] for query in made if '"safe_saving" > ' in query["sql"]]
    if connection.vendor == "sqlite":
        assert "USE TEMP B-TREE FOR ORDER BY" not in query_plan(sql)
        return
    with transaction.atomic(), connection.cursor() as cursor:
        # So that it chooses as it would for a large table.
        cursor.execute("SET LOCAL enable_sort = off")
        assert "Index Scan Backward using rows_by_safe_saving" in str(cursor.execute(f"EXPLAIN {sql}").fetchall())


def query_plan(sql):
    with connection.cursor() as cursor:
        return str(cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
