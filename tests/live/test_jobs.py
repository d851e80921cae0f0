"""The queue: each thing once, in lanes that don't wait for each other."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from collectors.watch.signs import watched_kinds
from django.utils import timezone
from msgspec.structs import replace

from collectors.cluster import kinds
from collectors.cluster.gateway import Unreachable
from collectors.jobs import dispatch, lease, queue
from collectors.models import Job
from collectors.options import Source
from collectors.reading.survey import Survey
from collectors.watch import watcher

pytestmark = [pytest.mark.storage, pytest.mark.django_db]


@pytest.fixture
def sent(settings, monkeypatch):
    settings.JUSTRIGHT = replace(settings.JUSTRIGHT, sources=(Source("a", "a"), Source("b", "b")))
    found = []
    monkeypatch.setattr(dispatch, "_send", lambda job: found.append((job.cluster, job.task, job.namespace)))
    return found


def test_many_requests_make_one_job_at_the_earliest_time(sent):
    for delay in (60, 0, 60):
        queue.request("a", "namespace", "shop", delay=delay)
    dispatch.dispatch()
    dispatch.dispatch()
    assert (sent, Job.objects.count()) == ([("a", "namespace", "shop")], 1)


def test_action_and_other_clusters_pass_a_full_sync_and_a_backlog(sent):
    queue.request("a", "cluster")
    queue.request("a", "periodic")
    for number in range(10):
        queue.request("a", "namespace", f"busy-{number}")
    dispatch.dispatch()
    assert len(sent) == 3

    queue.request("a", "namespace", "busy-9", urgent=True)
    queue.request("b", "cluster")
    dispatch.dispatch()
    assert sent[3:] == [("a", "namespace", "busy-9"), ("b", "cluster", "")]


def test_request_during_a_run_leads_to_another_run_but_not_beside_it():
    queue.request("a", "cluster", urgent=True)
    pk, runs = Job.objects.get().pk, []

    def work(job):
        runs.append(("outer", job.hurried))
        queue.request("a", "cluster")
        lease.run(pk, lambda job: runs.append("beside"))

    lease.run(pk, work)
    lease.run(pk, lambda job: runs.append(("after", job.hurried)))
    lease.run(pk, lambda job: runs.append("too many"))
    assert (runs, Job.objects.count()) == ([("outer", True), ("after", False)], 0)


def test_failed_job_waits_as_long_as_the_server_asks():
    def work(job):
        raise Unreachable("busy", retry_after=120)

    queue.request("a", "cluster")
    lease.run(Job.objects.get().pk, work)
    queue.request("a", "cluster")
    job = Job.objects.get()
    assert (job.failures, job.leased_until) == (1, None)
    assert job.due > timezone.now() + timedelta(seconds=100)


def test_rounds_recur_each_minute_only_while_a_vpa_names_a_built_in(app, kube):
    kube.deployment(kube.namespace("shop"), "web")
    app.sync()
    app.change("shop", enabled=True)
    assert not Job.objects.exists()

    app.change("shop", recommender="justright-safe")
    app.work()
    [job] = Job.objects.all()
    assert (job.task, job.due > timezone.now() + timedelta(seconds=30)) == ("recommend", True)

    app.change("shop", recommender=None)
    Job.objects.update(due=timezone.now())
    app.work()
    assert not Job.objects.exists()


def test_pods_that_never_settle_are_synced_twice_a_minute(monkeypatch):
    clock, asked = SimpleNamespace(now=0), []
    monkeypatch.setattr(watcher, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(queue, "request", lambda *_, **__: asked.append(clock.now))
    watching, [pods] = watcher.Watcher("a", None), [one for one in watched_kinds(Survey()) if one.kind == kinds.PODS]
    for clock.now in range(120):
        watching._note(pods, "ci", False)
        watching._flush()
    assert asked == [*range(3, 40, 4), 69, 99]


def test_only_a_few_edits_of_namespaces_at_a_time_are_taken_for_a_person_waiting(monkeypatch):
    clock, watching = SimpleNamespace(now=0), watcher.Watcher("a", None)
    monkeypatch.setattr(watcher, "time", SimpleNamespace(monotonic=lambda: clock.now))
    [namespaces] = [one for one in watched_kinds(Survey()) if one.kind == kinds.NAMESPACES]
    for number in range(20):
        watching._note(namespaces, f"made-{number}", False)
        watching._note(namespaces, f"edited-{number}", True)
    clock.now = 3
    watching._note(namespaces, "later", True)
    watching._flush()
    urgent = set(Job.objects.filter(urgent=True).values_list("namespace", flat=True))
    assert (urgent, Job.objects.count()) == ({"later", *(f"edited-{number}" for number in range(6))}, 41)
