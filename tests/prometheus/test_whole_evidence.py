"""A request is lowered only on recent measurements of all running pods, and on what is known of OOM kills."""

from dataclasses import replace
from datetime import timedelta

import pytest

from collectors.models import OomKill
from collectors.usage import rounds
from tests.api.support import SHOP
from tests.builtin.test_round import BALANCED, CHOICE
from tests.prometheus.shop import DAY, HOUR, codes, peaks
from tests.support import series
from tests.support.series import MI
from tests.support.workloads import container

LIMITED = [container("app", "2", "2Gi", memory_limit="2Gi")]
UNKNOWN_KILLS = "Earlier OOM kills are unknown"
SCRAPER = {"namespace": "monitoring", "pod": "scraped-0", "container": "exporter"}


def exported(made, *names):
    """The series as a scrape without `honor_labels` stores them, if its target has these labels."""

    def renamed(labels):
        clashing = {f"exported_{name}": labels[name] for name in names if name in labels}
        return labels | clashing | {name: SCRAPER[name] for name in names}

    return [replace(one, labels=renamed(one.labels)) for one in made]


def is_lowered(row):
    amounts = row["cpu_millicores"], row["memory_bytes"]
    return any((amount["suggested"] or amount["request"]) < amount["request"] for amount in amounts)


def served(shop, client):
    shop.connect()
    shop.sync()
    return client.get("/api/v1/recommendations/").json()["results"]


def state_metrics(shop, pod, days=8, until=0, oom=(), errors=()):
    period = "shop", pod, "app", shop.ago(days), shop.ago(until) + 1
    ends = [shop.ago(ago) for ago in oom], [shop.ago(ago) for ago in errors]
    amounts = series.container_resources(*period, memory=2048 * MI, memory_limit=2048 * MI, scrape=240) if oom else []
    return series.container_restarts(*period, *ends, scrape=240) + amounts


def oom_events(shop, pod, times, days=8):
    labels = {"namespace": "shop", "pod": pod, "container": "app"}

    def count(at):
        return sum(time <= at for time in times)

    return series.gauge("container_oom_events_total", shop.ago(days), shop.now + 1, count, scrape=120, **labels)


def test_pod_that_is_not_measured_holds_every_decrease_in_a_scan_and_on_the_pages(shop, kube, client):
    kube.remove_vpa_crd()
    second_pods = {
        "absent": (None, "has no samples"),
        "hours-ago": ({"until": 0.1}, "has had no samples since"),
        "no-cpu": ({"cpu": None}, "has no plausible CPU samples"),
        "no-memory": ({"memory": 0}, "has no plausible memory samples"),
        "few-bytes": ({"memory": 4096}, "has no plausible memory samples"),
        "frozen": ({"cpu": lambda at: 100 if at < shop.ago(0.2) else 0}, "has a CPU counter that has stood still"),
        "zero": ({"cpu": 0, "memory": MI}, "has a CPU counter of zero"),
        "whole": ({}, None),
        "idle": ({"cpu": 0.02}, None),
        "asleep": ({"cpu": lambda at: 5 if at < shop.ago(1) else 0, "memory": MI // 4}, None),
    }
    for name, (usage, _) in second_pods.items():
        kube.statefulset("shop", name, LIMITED, replicas=2)
        shop.store.write(shop.used(f"{name}-0", days=1.2))
        shop.store.write([] if usage is None else shop.used(f"{name}-1", days=1.2, **usage))
    kube.statefulset("shop", "starting", LIMITED, replicas=2, pods=[{}, {"started": timedelta(minutes=2)}])
    kube.statefulset("shop", "short", [container("app", "50m", "2Gi")], replicas=2)
    kube.statefulset("shop", "parked", LIMITED, replicas=0)
    kube.cronjob("shop", "done", LIMITED, phase="Succeeded")
    shop.store.write(shop.used("starting-0", days=1.2), shop.used("short-0", days=1.2))
    shop.store.write(shop.used("parked-0", days=3.2, until=2), shop.used("done-29384750-m2v9t", days=3.2, until=2))

    rows = shop.scan()
    assert {name for name, row in rows.items() if is_lowered(row)} == {
        *("whole", "idle", "asleep", "starting", "parked", "done")
    }
    for name, (_, flaw) in second_pods.items():
        assert ("unmeasured" in rows[name]["held_back_by"]) == bool(flaw), name
        assert (f"the pod {name}-1 {flaw or ''}" in (rows[name]["reason"] or "")) == bool(flaw), name
    assert rows["short"]["cpu_millicores"]["suggested"] > 100
    assert "the pod absent-1 has no samples" in " ".join(shop.run().stdout.split())
    assert served(shop, client) == list(rows.values())
    page = client.get(f"/{SHOP}workloads/statefulset/absent/").text
    assert "<strong>Samples missing.</strong> The samples of app are incomplete: the pod absent-1 has no" in page

    shop.store.write(shop.used("absent-1", days=0.01))
    shop.sync()
    assert "unmeasured" not in shop.app.row("shop", "absent").held_back_by


@pytest.mark.parametrize(
    ("store", "names"), [("prometheus", ("namespace", "pod", "container")), ("victoria_metrics", ("namespace",))]
)
def test_exported_labels_give_the_same_usage_owners_and_kills(request, shop, kube, store, names):
    shop.store = request.getfixturevalue(store)
    [pod] = shop.pods(kube.deployment("shop", "web", LIMITED))
    kube.cronjob("shop", "report", replicas=0)
    kube.statefulset(kube.namespace("monitoring"), "scraped", [container("exporter", "1", "1Gi")])
    period = shop.ago(1), shop.ago(0.9)
    made = [
        *shop.used(pod, days=1.2),
        *shop.used("scraped-0", 10, 50 * MI, days=1.2, namespace="monitoring", container="exporter"),
        *series.pod_level("shop", pod, *period, 4000, 4000 * MI),
        *state_metrics(shop, "web-7d9f8c6b5-x7k2p", days=3, until=1.2, oom=[2]),
        *shop.used("by-hand-x7k2p", memory=700 * MI, days=1, until=0.9),
        *series.pod_owner("shop", "by-hand-x7k2p", "Job", "by-hand", *period),
        *series.job_owner("shop", "by-hand", "CronJob", "report", *period),
    ]
    shop.store.write(exported(made, *names))
    if "container" in names:
        node = {"id": "/", "image": None} | SCRAPER
        shop.store.write(series.gauge("container_memory_working_set_bytes", *period, 9000 * MI, **node))

    rows = shop.scan()
    assert {name: peaks(row)[1] for name, row in rows.items()} == {"web": 200, "report": 700, "scraped/exporter": 50}
    assert (codes(rows["web"]), codes(rows["scraped/exporter"])) == (["oom_killed"], [])
    assert rows["web"]["memory_bytes"]["suggested_limit"] > 2048 * MI


@pytest.mark.storage
def test_kills_of_child_processes_count_once_each(shop, app, client):
    pods = {name: shop.deploy(name, LIMITED, days=1.2) for name in ("workers", "long-ago", "both", "later")}
    shop.store.write(
        oom_events(shop, pods["workers"], [shop.now - hours * HOUR for hours in (4, 12, 20)], days=2),
        oom_events(shop, pods["long-ago"], [shop.ago(20)]),
        oom_events(shop, pods["both"], [shop.ago(1)], days=2),
        state_metrics(shop, pods["both"], days=2, oom=[1]),
    )
    later = oom_events(shop, pods["later"], [shop.now - 60], days=1)
    shop.store.write([one.between(0, shop.now - 1200) for one in later])

    rows = shop.scan()
    said = {name: " ".join(finding["message"] for finding in row["findings"]) for name, row in rows.items()}
    assert ("3 times" in said["workers"], "once" in said["both"], said["long-ago"]) == (True, True, "")
    assert (is_lowered(rows["workers"]), rows["workers"]["memory_bytes"]["suggested_limit"] > 2048 * MI) == (
        False,
        True,
    )

    served(shop, client)
    shop.store.write([one.between(shop.now - 1200, shop.now + 1) for one in later])
    shop.sync()
    shop.sync()
    assert (OomKill.objects.count(), app.row("shop", "later").held_back_by[0]) == (5, "oom_killed")


def test_rows_and_the_scan_say_where_earlier_kills_are_unknown(shop, kube, client):
    pods = {name: shop.deploy(name, days=2) for name in ("known", "crashed", "absent", "lately", "no-reasons")}
    without_reasons = state_metrics(shop, pods["no-reasons"], days=2, errors=[1])
    shop.store.write(
        state_metrics(shop, pods["known"], days=2),
        state_metrics(shop, pods["crashed"], days=2, errors=[1]),
        state_metrics(shop, pods["lately"], days=0.5),
        [one for one in without_reasons if not one.name.endswith("_reason")],
    )
    for rows in (shop.scan().values(), served(shop, client)):
        unknown = {row["workload"] for row in rows if UNKNOWN_KILLS in (row["reason"] or "")}
        assert unknown == {"absent", "lately", "no-reasons"}
    assert f"For 3 containers: {UNKNOWN_KILLS}" in shop.run().stdout
    assert UNKNOWN_KILLS in client.get(f"/{SHOP}workloads/deployment/absent/").text


def test_samples_that_fill_an_old_gap_count_within_a_few_reads(shop, app):
    [pod] = shop.pods(shop.kube.deployment("shop", "web", LIMITED))
    gap = shop.ago(5), shop.ago(4.5)
    made = shop.used(pod, memory=lambda at: 1500 * MI if gap[0] + HOUR < at < gap[1] - HOUR else 200 * MI, days=5.5)
    shop.store.write([part for one in made for part in (one.between(0, gap[0]), one.between(gap[1], shop.now + DAY))])
    shop.connect()
    shop.sync()
    assert app.row("shop", "web").memory_peak == 200 * MI

    shop.store.write([one.between(*gap) for one in made])
    for _ in range(4):
        app.run("prometheus", "everything")
    app.sync(deep=False)
    assert app.row("shop", "web").memory_peak == 1500 * MI


@pytest.mark.parametrize("with_metrics_server", [True, False])
def test_built_in_recommender_that_starts_from_an_incomplete_history_lowers_nothing(
    shop, app, kube, with_metrics_server
):
    kube.namespace("shop", {CHOICE: BALANCED})
    pods = kube.pods(kube.statefulset("shop", "web", LIMITED, replicas=2))
    shop.store.write(shop.used("web-0", days=1.2))
    if with_metrics_server:
        kube.install_metrics()
        for pod in pods:
            kube.pod_metrics(pod, {"app": ("100m", "200Mi")})
    shop.connect()
    shop.sync()
    rounds.run(app.cluster)
    app.sync(deep=False)
    row = app.row("shop", "web")
    assert (row.source, row.cpu_suggested, row.held_back_by[0]) == ("vpa", 2000, "unmeasured")
    assert "the pod web-1 has no samples" in row.reason
