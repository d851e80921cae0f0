"""Adding a round's samples, new OOM kills, Prometheus' history and the VPA's checkpoints to each workload's usage.

What has been counted is noted inside the state itself, which is replaced whole. So two rounds at once count nothing
twice, and a round that is cut short leaves every workload either before it or after it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db import transaction

from collectors import options
from collectors.jobs import clock
from collectors.models import Cluster, Learning, OomKill, Usage, UsageHistory, Workload
from collectors.models.bulk import insert
from collectors.priority import yielding
from collectors.usage.metrics import Measured, Samples, ServedVpa
from sizing.advice.oom import bump_of
from sizing.advice.snapshot import OOM_WINDOW, WorkloadSnapshot
from sizing.builtin.aggregate import DAY, UsageAggregate
from sizing.builtin.checkpoints import checkpoint_of, inherit, knows_more
from sizing.builtin.history import merged
from sizing.builtin.workload import Learned
from sizing.usage.checkpoint import Checkpoint
from sizing.workloads import Kill

BATCH = 300
_STATE, _CHECKPOINT = msgspec.msgpack.Decoder(Learned), msgspec.json.Decoder(Checkpoint)
_UsageKey = tuple[str, str, str]  # namespace, VPA, container


class Aggregated(NamedTuple):
    served: ServedVpa
    snapshot: WorkloadSnapshot
    containers: dict[str, UsageAggregate]
    gaps: dict[str, str]


class Aggregator:
    def __init__(self, cluster: Cluster, measured: Measured, now: datetime) -> None:
        self._cluster, self._measured, self._now = cluster, measured, now
        self._trusted_time = clock.trusted(now).timestamp()
        self._checkpoints: dict[tuple[str, str], list[tuple[float, str, datetime | None, int]]] = defaultdict(list)
        self._unclaimed: dict[_UsageKey, tuple[int, float, datetime | None]] = {}
        for pk, built_in, namespace, vpa, container, days, last in Usage.objects.filter(cluster=cluster).values_list(
            "pk", "built_in", "namespace", "vpa", "container", "days", "last_sample"
        ):
            if built_in:
                self._unclaimed[namespace, vpa, container] = pk, days, last
            else:
                self._checkpoints[namespace, vpa].append((days, container, last, pk))

    def aggregate(self, served: Mapping[str, Sequence[ServedVpa]]) -> Iterator[Aggregated]:
        """Takes VPAs by workload key, and gives each with its workload's containers, once these are stored."""
        keys = sorted(served)
        for start in range(0, len(keys), BATCH):
            yield from self._batch({key: served[key] for key in keys[start : start + BATCH]})
        gone = sorted(pk for pk, _, _ in self._unclaimed.values())
        for start in range(0, len(gone), BATCH):
            Usage.objects.filter(pk__in=gone[start : start + BATCH]).delete()

    def _batch(self, served: Mapping[str, Sequence[ServedVpa]]) -> list[Aggregated]:
        snapshots = {row.key: row.snapshot for row in Workload.objects.filter(key__in=served).only("snapshot_json")}
        rows = Learning.objects.filter(workload_key__in=snapshots).values_list("workload_key", "served", "state")
        stored = {key: (day, bytes(state)) for key, day, state in rows}
        learned = {key: _STATE.decode(stored[key][1]) if key in stored else Learned() for key in snapshots}
        now = self._now.timestamp()
        for of_workload in learned.values():
            of_workload.rewind(now)

        if self._cluster.name in options.current().prometheus:
            _merge_histories(learned)
        self._inherit(learned, snapshots, served)
        for key, snapshot in yielding(snapshots.items()):
            for name, samples in self._samples(served[key][0].namespace, snapshot).items():
                learned[key].add(snapshot, name, samples, now)
        self._count_kills(learned, snapshots, served)

        usage: list[Usage] = []
        states, results, today = [], [], self._now.date()
        for key in yielding(sorted(snapshots)):
            learned[key].forget_old(self._trusted_time)
            gaps = learned[key].gaps(snapshots[key], now)
            if (today, state := msgspec.msgpack.encode(learned[key])) != stored.get(key):
                states.append(Learning(workload_key=key, cluster_id=self._cluster.pk, served=today, state=state))
            containers = learned[key].current(snapshots[key].workload)
            for entry in served[key]:
                usage += self._usage(entry, containers)
                results.append(Aggregated(entry, snapshots[key], containers, gaps))
        _save(states, usage)
        return results

    def _samples(self, namespace: str, snapshot: WorkloadSnapshot) -> Samples:
        merged: Samples = defaultdict(dict)
        for owner in {snapshot.workload.ref, *(pods.owner for pods in snapshot.workload.pods or ())}:
            for name, samples in self._measured.by_owner.get((namespace, owner), {}).items():
                merged[name] |= samples
        return merged

    def _inherit(
        self,
        learned: Mapping[str, Learned],
        snapshots: Mapping[str, WorkloadSnapshot],
        served: Mapping[str, Sequence[ServedVpa]],
    ) -> None:
        """Starts from the longest checkpoint among the workload's VPAs, since a comparison has none of its own."""
        wanted: dict[int, tuple[Learned, str]] = {}
        for key, snapshot in snapshots.items():
            found = (
                one for vpa in snapshot.vpas for one in self._checkpoints.get((served[key][0].namespace, vpa.name), ())
            )
            best = {}
            for days, name, last, pk in sorted(found, key=lambda one: one[0]):
                if knows_more(learned[key].containers.get(name) or UsageAggregate(), days, last, self._now):
                    best[name] = pk
            wanted |= {pk: (learned[key], name) for name, pk in best.items()}
        for pk, text in Usage.objects.filter(pk__in=wanted).values_list("pk", "checkpoint_json"):
            heir, name = wanted[pk]
            inherit(heir.containers.setdefault(name, UsageAggregate()), _CHECKPOINT.decode(text), self._now.timestamp())

    def _count_kills(
        self,
        learned: Mapping[str, Learned],
        snapshots: Mapping[str, WorkloadSnapshot],
        served: Mapping[str, Sequence[ServedVpa]],
    ) -> None:
        """New kills are found by their row's id and not by time, since a kill can be noticed after a later one."""
        counted, default = {key: found.kills_until for key, found in learned.items()}, options.current().oom_bump
        kills = OomKill.objects.filter(workload_key__in=snapshots, at__gt=self._now - OOM_WINDOW).order_by("at", "pk")
        for pk, key, name, pod, at, request, limit in kills.values_list(
            "pk", "workload_key", "container", "pod", "at", "request", "limit"
        ):
            if pk > counted[key]:
                policy = snapshots[key].settings.resource_policy or served[key][0].vpa.spec.get("resourcePolicy")
                kill = Kill(name, pod, min(at, self._now), request, limit)
                learned[key].containers.setdefault(name, UsageAggregate()).add_kill(
                    kill, bump_of(policy, name, default)
                )
                learned[key].kills_until = max(learned[key].kills_until, pk)

    def _usage(self, served: ServedVpa, containers: Mapping[str, UsageAggregate]) -> Iterator[Usage]:
        for name, aggregate in containers.items():
            if not aggregate.samples:
                continue
            checkpoint, days = checkpoint_of(aggregate), aggregate.cpu_seconds / DAY
            before = self._unclaimed.pop((served.namespace, served.vpa.name, name), None)
            if before is None or before[1:] != (days, checkpoint.last_sample_start):
                peaks = checkpoint.peaks
                yield Usage(
                    cluster_id=self._cluster.pk,
                    namespace=served.namespace,
                    vpa=served.vpa.name,
                    container=name,
                    built_in=True,
                    days=days,
                    last_sample=checkpoint.last_sample_start,
                    cpu_peak=peaks.cpu,
                    memory_peak=peaks.memory,
                    checkpoint_json=msgspec.json.encode(checkpoint).decode(),
                )


def _merge_histories(learned: Mapping[str, Learned]) -> None:
    """Takes in what Prometheus has recorded, whenever that has grown."""
    ends = UsageHistory.objects.filter(workload_key__in=learned).values_list("workload_key", "last_sample")
    grown = [key for key, last in ends if last and last.timestamp() > learned[key].history_until]
    for row in yielding(list(UsageHistory.objects.filter(workload_key__in=grown))):
        own, history = learned[row.workload_key], row.history
        for name, recorded in history.containers.items():
            own.containers[name] = merged(own.containers.get(name) or UsageAggregate(), recorded.aggregate)
        own.history_until = history.last


def _save(states: Sequence[Learning], usage: Sequence[Usage]) -> None:
    if not states and not usage:
        return
    with transaction.atomic():
        insert(states, key=["workload_key"], update=["served", "state"])
        key = ["cluster", "namespace", "vpa", "container", "built_in"]
        insert(usage, key=key, update=["days", "last_sample", "cpu_peak", "memory_peak", "checkpoint_json"])
