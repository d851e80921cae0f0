"""Which samples count as a measurement of every running pod."""

from datetime import UTC, datetime

import pytest

from sizing.quantities import GI, MI
from sizing.usage.gaps import SampleLog
from sizing.values import Resources
from sizing.workloads import Container, PodSet, Ref, RunningPod, Workload

MINUTE, HOUR, DAY = 60, 3600, 86_400
NOW = 100 * DAY
WEB = Ref("apps", "Deployment", "web")


def pod(name, age=3 * DAY, stopped=()):
    return RunningPod(name, datetime.fromtimestamp(NOW - age, UTC), stopped)


def workload(*pods, limit=None, **fields):
    pod_set = PodSet((Container("app", limits=Resources(memory=limit)),), WEB, len(pods), members=pods)
    return Workload(WEB, "apps/v1", pods=(pod_set,) if pods else (), **fields)


def points(level, since=3 * DAY, until=0):
    """A level is a number, or a function of the sample's age whose None is a gap."""
    levels = {NOW - age: level(age) if callable(level) else level for age in range(since, until - 1, -5 * MINUTE)}
    return {at: value for at, value in levels.items() if value is not None}


def log_of(cpu=100, memory=200 * MI, name="a", log=None, **period):
    log = log or SampleLog()
    log.container("app").sift(name, points(cpu, **period), points(memory, **period))
    return log


def until(age, before, after):
    return lambda sample_age: before if sample_age >= age else after


def nightly(age):
    return 500 if age % DAY == 20 * HOUR else 0


@pytest.mark.parametrize(
    ("cpu", "memory", "flaw"),
    [
        (None, None, "has no samples"),
        (None, 200 * MI, "has no plausible CPU samples"),
        (100, None, "has no plausible memory samples"),
        (until(3 * HOUR, 100, None), until(3 * HOUR, MI, None), "has had no samples since 1970-04-10 21:00 UTC"),
        (until(2 * HOUR, 100, None), 200 * MI, "has had no plausible CPU samples since 1970-04-10 22:00 UTC"),
        (0, 200 * MI, "has a CPU counter that has stood still since 1970-04-08 00:00 UTC"),
        (until(3 * HOUR, 100, 0), 200 * MI, "has a CPU counter that has stood still since 1970-04-10 21:05 UTC"),
        (until(20 * MINUTE, None, 100), 200 * MI, "ran without samples until 1970-04-10 23:45 UTC"),
        (100, 1000 * GI, "reports far more memory than its limit allows"),
    ],
)
def test_one_flawed_pod_beside_a_sound_one_is_a_gap(cpu, memory, flaw):
    log = log_of(cpu, memory, "b", log_of())
    assert log.review(workload(pod("a"), pod("b"), limit=GI), NOW) == {"app": f"the pod b {flaw}"}


@pytest.mark.parametrize(
    ("cpu", "memory"),
    [
        (0.1, 500 * MI),
        (0, 300 * 1024),
        (until(DAY, 100, 0), 8 * MI),
        (nightly, 500 * MI),
        (until(30 * MINUTE, 100, 0), 500 * MI),
        (until(30 * MINUTE, 100, None), until(30 * MINUTE, MI, None)),
    ],
    ids=["barely ticks", "sleep", "unused nginx", "wakes nightly", "short pause", "short outage"],
)
def test_idle_program_or_short_pause_is_no_gap(cpu, memory):
    assert log_of(cpu, memory).review(workload(pod("a")), NOW) == {}


def test_frozen_counter_gives_no_samples_after_its_first_hour():
    cpu = points(until(DAY, 100, 0))
    measured = SampleLog().container("app").sift("a", cpu, points(200 * MI))
    assert (max(measured), min(measured)) == (NOW - DAY + HOUR, NOW - 3 * DAY)


def test_reading_in_overlapping_pieces_gives_the_same_log():
    pieces = SampleLog()
    for since in range(3 * DAY, 0, -HOUR):
        log_of(nightly, log=pieces, since=min(since + 15 * MINUTE, 3 * DAY), until=since - HOUR)
    assert pieces == log_of(nightly)


@pytest.mark.parametrize(
    "pods",
    [[], [pod("b", 2 * MINUTE)], [pod("a", 2 * MINUTE)], [pod("b", stopped=("app",))]],
    ids=["scaled to zero", "new pod", "same name again", "container has ended"],
)
def test_pod_that_cannot_have_samples_is_no_gap(pods):
    log = log_of(until=2 * DAY)
    assert log.review(workload(), NOW - 10 * MINUTE) == {}
    assert log.review(workload(*pods), NOW) == {}


def test_new_pod_does_not_excuse_samples_that_stopped_long_before_it():
    rolled_out = workload(pod("b", 2 * MINUTE))
    assert log_of(until=2 * DAY).review(rolled_out, NOW) == {"app": "the pod b has no samples"}
    assert log_of(until=5 * MINUTE).review(rolled_out, NOW) == {}


@pytest.mark.parametrize(
    ("cpu", "memory", "flaw"),
    [
        (None, MI, "has no plausible CPU samples"),
        (5, None, "has no plausible memory samples"),
        (0, 200 * MI, "has a CPU counter that has never moved"),
    ],
)
def test_flaw_outlasts_the_pods_that_had_it(cpu, memory, flaw):
    for pods in ([], [pod("b", MINUTE)]):
        assert log_of(cpu, memory, until=HOUR).review(workload(*pods), NOW) == {"app": f"this container {flaw}"}


def test_gap_stays_while_the_pods_successor_is_too_young_to_tell():
    log = log_of()
    gap = log.review(workload(pod("a"), pod("b"), pod("c")), NOW)
    assert gap == {"app": "the pod b has no samples (2 of 3 running pods are not measured)"}
    replaced = workload(pod("a"), pod("d", MINUTE))
    assert log.review(replaced, NOW + 5 * MINUTE) == gap
    assert log_of(name="d", log=log, since=0).review(replaced, NOW + 6 * MINUTE) == {}


def test_pods_that_are_gone_are_forgotten():
    log = log_of(name="b", log=log_of(until=DAY))
    log.review(workload(pod("b")), NOW)
    assert list(log.container("app").pods) == ["b"]
