"""The table of recommendations: its rows, filters, order, pages and CSV."""

import csv
import io

import pytest

from collectors.models import Recommendation
from dashboard.advice.filters import ORDERINGS
from sizing.quantities import MI
from sizing.workloads import Hpa, Manager
from tests.api.support import stored
from tests.exports.snapshots import box, snapshot

# Case, wildcards, the order of nulls and streaming differ between the databases.
storage = pytest.mark.storage


@pytest.fixture
def table(api):
    stored(
        "shop",
        snapshot(
            "web", [box(cpu=2000)], hpas=(Hpa("web", "cpu", 70),), team="retail", manager=Manager("helm", "store")
        ),
        snapshot("db", [box("postgres", cpu=50)], kind="StatefulSet", sampled={"postgres": "low"}, team="Data, EU"),
        snapshot("new", target=None, manager=Manager("argocd", "shop")),
        snapshot("canary", [box(cpu=100, memory=256 * MI)], kind="Rollout", group="argoproj.io"),
    )
    stored("blog", snapshot("cms", [box(cpu=None)]), cluster="other")
    return lambda query: [row["workload"] for row in api.get(f"recommendations/?{query}")["results"]]


@pytest.mark.parametrize(
    ("query", "workloads"),
    [
        ("", "cms canary db new web"),
        ("verdict=&search=&ordering=&page=2", "cms canary db new web"),
        ("cluster=other", "cms"),
        ("namespace=shop&workload=db", "db"),
        ("namespace=blog,+shop&workload=db,cms,", "cms db"),
        ("namespace=blog&namespace=bank", "cms"),
        ("cluster=test,other&container=postgres,app&recommender=default,frugal", "cms canary db new web"),
        ("team=retail,bank", "web"),
        ("team=Data,+EU", "db"),
        ("team=Data,+EU&team=retail", "db web"),
        pytest.param("managed_by=Helm", "web", marks=storage),
        ("managed_by=helm,argocd", "new web"),
        pytest.param("kind=statefulset,ROLLOUT", "canary db", marks=storage),
        ("kind=statefulset", "db"),
        ("kind=Rollout", "canary"),
        ("kind=rollout.argoproj.io", "canary"),
        ("verdict=over", "web"),
        ("verdict=Under,+unset", "cms db"),
        ("verdict=under&verdict=right", "canary db"),
        pytest.param("finding=hpa_conflict,capped", "web", marks=storage),
        ("state=waiting", "new"),
        ("confidence=low", "db"),
        pytest.param("search=POSTG", "db", marks=storage),
        pytest.param("search=shop/w", "new web", marks=storage),
        pytest.param("search=%25", "", marks=storage),
        ("ordering=verdict", "cms db web canary new"),
        pytest.param("ordering=-verdict", "canary web db cms new", marks=storage),
        ("ordering=urgency", "cms db web canary new"),
        ("ordering=confidence", "db cms canary web new"),
        pytest.param("ordering=-monthly_saving", "web canary db cms new", marks=storage),
        pytest.param("ordering=monthly_saving", "cms db canary web new", marks=storage),
        pytest.param("ordering=cpu_request", "db canary new web cms", marks=storage),
        ("ordering=-memory_request,-workload", "web new db cms canary"),
    ],
)
def test_filters_and_ordering_give_these_rows(table, query, workloads):
    assert table(query) == workloads.split()


@storage
def test_every_ordering_keeps_each_row_once(table):
    for key in ORDERINGS:
        assert sorted(table(f"ordering=-{key}")) == ["canary", "cms", "db", "new", "web"]


@storage
def test_a_row_keeps_its_place_when_a_sync_rewrites_it(api, table):
    before = table("ordering=recommender")
    stored("shop", snapshot("canary", kind="Rollout", group="argoproj.io"))
    assert table("ordering=recommender") == before


@pytest.mark.parametrize(
    "query",
    [
        "verdict=big",
        "managed_by=terraform",
        "team=%00",
        "finding=%00",
        "ordering=cluster__uid",
        "ordering=--verdict",
        "search=%00",
        f"search={'a+' * 200}",
        "namespce=shop",
        "format=xml",
        "limit=0",
        "limit=1001",
        "limit=ten",
        "limit=1&limit=2",
        "offset=-1",
        f"offset={'9' * 5000}",
    ],
    ids=lambda query: query[:24],
)
def test_a_bad_parameter_is_refused_by_name(api, query):
    name = query.partition("=")[0]
    error = api.get(f"recommendations/?{query}", 400)
    assert error.keys() == {"detail", name}
    assert error["detail"].startswith(f"{name}: ")


@storage
def test_next_leads_through_all_rows(api, table):
    seen, path = [], "recommendations/?limit=2&namespace=shop"
    while path:
        page = api.get(path)
        seen += [(page["count"], row["workload"]) for row in page["results"]]
        path = page["next"] and page["next"].partition("/api/v1/")[2]
    assert seen == [(4, "canary"), (4, "db"), (4, "new"), (4, "web")]
    assert table("offset=2147483647") == []


def read_csv(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode(), newline="")))


@storage
def test_csv_has_all_filtered_rows_in_order(api, table):
    response = api.get("recommendations/?format=csv&namespace=shop&ordering=monthly_saving&limit=1")
    db, _, web, new = read_csv(response)
    assert response["Content-Disposition"] == 'attachment; filename="recommendations.csv"'
    assert (db["cluster"], db["monthly_saving"], db["vpa_managed"]) == ("test", "-0.76", "true")
    assert (web["cpu_request_millicores"], web["memory_target_bytes"]) == ("2000", str(256 * MI))
    assert (web["held_back_by"], web["findings"]) == ("hpa_conflict", "hpa_conflict")
    assert [web[name] for name in ("team", "managed_by", "managed_by_name")] == ["retail", "helm", "store"]
    assert (db["team"], db["managed_by"]) == ("Data, EU", "")
    assert (new["state"], new["verdict"], new["cpu_target_millicores"]) == ("waiting", "", "")


def test_csv_with_a_bad_filter_is_an_error_and_no_file(api):
    assert "verdict" in api.get("recommendations/?format=csv&verdict=big", 400)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("\tx", "'\tx"),
        ("a;=1+1", "a;'=1+1"),
        ('a,"b"\n+c', 'a,"b"\n\'+c'),
        ("größe-1", "größe-1"),
    ],
)
def test_csv_cell_is_never_a_formula(api, name, cell):
    stored("shop", snapshot(containers=[box(name)]))
    assert [row["container"] for row in read_csv(api.get("recommendations/?format=csv"))] == [cell]


@storage
def test_csv_is_sent_before_all_rows_are_loaded(api, monkeypatch):
    stored("shop", *(snapshot(f"web-{n}", [box(f"c{c}") for c in range(10)]) for n in range(60)))
    loaded, from_db = [], Recommendation.from_db
    monkeypatch.setattr(Recommendation, "from_db", lambda *args: loaded.append(1) or from_db(*args))
    monkeypatch.setattr("dashboard.formats.spreadsheet._PIECE", 4096)

    pieces = api.get("recommendations/?format=csv").streaming_content
    first = next(pieces)

    assert 0 < len(loaded) < 50
    assert (first + b"".join(pieces)).count(b"\r\n") == 601
