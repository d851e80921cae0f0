"""Charts put values in the right places, and no label on another."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest
from django.utils import timezone

from collectors.models import Cluster, DailyTotal
from dashboard.charts import totals_chart
from dashboard.charts.distribution import Mark, distribution_chart, share_text
from dashboard.charts.timeline import Axis, Line, TimelineEvent, timeline_chart
from sizing.quantities import GI, MI, shown
from sizing.usage.histogram import Histogram
from tests.pages.browsing import Document
from tests.usage.samples import histogram_of

START = datetime(2026, 3, 1, 7, 30, tzinfo=UTC)
STATIC = Path(__file__).parents[2] / "static"
CLASHES = """() => [...document.querySelectorAll("figure")].flatMap(figure => {
  const frame = figure.getBoundingClientRect();
  const texts = [...figure.querySelectorAll("text")].filter(t => getComputedStyle(t.parentNode).display !== "none");
  const seen = texts.map(text => [text.textContent, text.getBoundingClientRect()]);
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  return seen.flatMap(([text, box], index) => [
    ...(box.left < frame.left - 12 || box.right > frame.right + 12 ? [[text, "outside"]] : []),
    ...seen.slice(0, index).filter(([, other]) => meet(box, other)).map(([other]) => [text, other]),
  ]);
})"""


def any_charts(random):
    resource = random.choice(("cpu", "memory"))
    size = (1 if resource == "cpu" else MI) * 10 ** random.uniform(0.5, 5)
    histogram = histogram_of(resource, [(size * random.lognormvariate(0, 0.3), 1) for _ in range(20)])
    spread = random.choice((0.01, 0.3, 1))
    names = ("Request = limit", "Limit", "Target", "What if")
    marks = [Mark("aim", name, int(size * random.lognormvariate(0, spread)) + 1) for name in names]
    yield distribution_chart(resource, histogram.buckets(resource), marks, marks[0].amount, "Usage")
    end = START + timedelta(hours=6 * 10 ** random.uniform(0, 3.6))
    axis = Axis(0, size, lambda value: shown(resource, int(value)), MI if resource == "memory" else 1)
    yield timeline_chart([Line("aim", "Target", [(START, size)])], (START, end), axis, "History", stepped=True)


def test_labels_neither_overlap_nor_leave_the_chart(page):
    random = Random(1)
    page.set_content(
        "".join(f'<figure class="plot">{chart}</figure>' for _ in range(60) for chart in any_charts(random))
    )
    page.add_style_tag(path=STATIC / "justright.css")
    assert page.locator("text").count() > 1000
    for width in (325, 505, 555):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CLASHES) == []


def test_bars_change_colour_exactly_at_the_request():
    buckets = Histogram({0: 3, 1: 1}, 4).buckets("cpu")
    chart = Document(distribution_chart("cpu", buckets, [Mark("request", "Request", 15)], 15, "CPU")).root
    assert [(bar.attrs["class"], bar.attrs["height"]) for bar in chart.all("rect")] == [
        ("within", "84.0"),
        ("within", "28.0"),
        ("beyond", "28.0"),
    ]
    line = chart.one("line", **{"class": "trace request"})
    assert float(chart.all("rect")[2].attrs["x"][:-1]) == float(line.attrs["x1"][:-1])


def test_share_is_never_rounded_to_none_or_all():
    shares = (0, 0.0004, 0.0312, 0.456, 0.996, 0.9999, 1)
    assert list(map(share_text, shares)) == ["0%", "under 0.1%", "3.1%", "46%", "99.6%", "over 99.9%", "100%"]


def test_stepped_line_holds_its_value_and_breaks_where_there_is_none():
    day = timedelta(days=1)
    line = Line("aim", "Target", [(START, 100), (START + day, 400), (START + 2 * day, None), (START + 3 * day, 200)])
    events = [
        TimelineEvent("kill", "OOM kill", START + day, "<b>&"),
        TimelineEvent("kill", "OOM kill", START - day, "too early"),
    ]
    chart = timeline_chart([line], (START, START + 4 * day), Axis(0, 400, str), '"><i>', stepped=True, events=events)
    assert 'd="M0,90 25,90 25,0 50,0h0M75,60 100,60h0"' in chart
    assert re.findall(r'<svg class="event kill" x="(.*?)".*?<title>(.*?)<', chart) == [("25.0%", "&lt;b&gt;&amp;")]
    assert not Document(chart).root.all("i")


@pytest.mark.storage
def test_totals_are_summed_by_day_in_one_query(db, django_assert_num_queries):
    cluster, today = Cluster.objects.create(name="test"), timezone.now().date()

    def add(namespace, ago, scale):
        amounts = {"cpu_request": 2000, "cpu_target": 500, "memory_request": 4 * GI, "memory_target": GI}
        totals = {
            name: scale and value * scale
            for name, value in (amounts | {"monthly_saving": 30, "safe_saving": -5}).items()
        }
        DailyTotal.objects.create(cluster=cluster, namespace=namespace, day=today - timedelta(days=ago), **totals)

    def courses(currency):
        charts = Document(totals_chart(DailyTotal.objects.all(), currency)).root.all("svg", role="img")
        return [chart.attrs["aria-label"].partition(". ")[2] for chart in charts]

    for row in (("shop", 90, 100), ("shop", 0, 1), ("blog", 0, 2), ("idle", 5, None)):
        add(*row)
    assert totals_chart(DailyTotal.objects.all(), "EUR") is None

    add("shop", 89, 1)
    with django_assert_num_queries(1):
        assert courses("EUR") == ["Full potential from €30.00 to €90.00; Safe from −€5.00 to −€15.00."]
    assert courses(None) == [
        "Requested from 2.0 to 6.0; Target from 0.5 to 1.5.",
        "Requested from 4.0 to 12.0; Target from 1.0 to 3.0.",
    ]
