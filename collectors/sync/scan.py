"""Advice from one read of a cluster and of its Prometheus. It needs no database and no VPA, and writes nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from collectors.advice.snapshots import Recorded, Scanning, StoredState, SyncContext, snapshots
from collectors.kube import kinds
from collectors.kube.api_server import ApiServer
from collectors.kube.gateway import ClusterError, Forbidden, Gateway, NotFound
from collectors.kube.reading.cache import Entry
from collectors.kube.reading.capacity import read_capacity
from collectors.kube.reading.cluster_info import ClusterInfo
from collectors.kube.reading.discovery import cluster_uid
from collectors.kube.reading.readers import NamespaceInfo
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.options import ClusterConfig, Options, Prometheus
from collectors.prometheus import discovery, kills
from collectors.prometheus.owners import NO_OWNER, Pods
from collectors.prometheus.reader import Reader, Tracked, batches, no_samples, series_count
from collectors.sync.offline import LoadStoredState, OfflineRead, add_confidence
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.builtin.history import History
from sizing.nodes import NodeSizes
from sizing.settings.keys import SETTINGS
from sizing.values import listed
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.refusals import Refusals
from sizing.workloads import NO_SETTINGS_METADATA, SettingsMetadata

SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")
Progress = Callable[[str, float | None], None]  # a step, and how much of it is done


def scan(
    options: Options,
    source: ClusterConfig,
    namespaces: Sequence[str],
    recommender: str | None,
    days: int,
    progress: Progress,
    load_stored_state: LoadStoredState | None = None,
) -> OfflineRead:
    """Raises ClusterError or Unavailable. A scan that lacks some usage could pass for a whole one.

    Without a recommender, it advises as the dashboard does: a VPA's answer comes first, and an opt-out holds.
    """
    server, now = options.prometheus.get(source.name) or Prometheus(discovery.AUTO), datetime.now(UTC)
    gateway = ApiServer(options.kubeconfig, source, read_only=True)
    progress("Reading the cluster", None)
    gaps: list[str] = []
    scopes: list[str | None] = [*namespaces] or [None]
    reads = [_read(gateway, options, name, now, gaps) for name in scopes]
    client = discovery.connect(server, gateway, now, namespaces)
    result = OfflineRead({}, [], {})

    options = replace(options, read_only=True)
    nodes, contexts = NodeSizes(read_capacity(gateway, reads[0])), {}
    for read in reads:
        scanning = Scanning(recommender) if recommender else None
        context = SyncContext(options, ClusterInfo(), now, frozenset(read.failed), scanning=scanning)
        for state in read.states():
            if namespaces or state.name not in (*SYSTEM_NAMESPACES, *options.flags.exclude_namespaces):
                is_chosen = recommender or namespaces or not _has_chosen(state)
                result.states[state.name], contexts[state.name] = _opted_in(state) if is_chosen else state, context
        gaps += _gaps(read)
    stored = {name: StoredState(nodes, prometheus="none" if recommender else "answering") for name in result.states}
    if load_stored_state:
        load_stored_state(cluster_uid(gateway), list(result.states.values()), stored)
    for name in scopes if not recommender and any(state.vpas for state in result.states.values()) else ():
        try:
            add_confidence(gateway, name, stored)
        except ClusterError as error:
            gaps.append(f"{kinds.CHECKPOINTS.resource} could not be read: {error}")
    reader = Reader(client, server, _pods(reads), now)
    del reads, read

    sizes = {name: sum(map(series_count, state.workloads)) for name, state in result.states.items() if state.workloads}
    step, done, total = f"Reading {days} day{'s' * (days > 1)} of usage from {client.address}", 0, sum(sizes.values())
    progress(step, 0)
    for names in batches(sizes):
        size = sum(sizes[name] for name in names)
        advised = _advise(
            {name: (result.states[name], contexts[name]) for name in names},
            reader,
            {name: stored.pop(name) for name in names},
            days,
            lambda share, done=done, size=size: progress(step, (done + share * size) / total),  # type: ignore[misc]
        )
        result.snapshots.update(advised)
        done += size
    running = [one for found in result.snapshots.values() for one in found if one.prometheus and one.workload.running]
    if running and not any(one.prometheus and one.prometheus.containers for one in running):
        raise no_samples(client.address, server)
    result.gaps.extend(dict.fromkeys(gaps))
    return result


def _read(gateway: Gateway, options: Options, name: str | None, now: datetime, gaps: list[str]) -> ClusterSnapshot:
    read = ClusterSnapshot(gateway, now, namespace=name, team_label=options.team_label, namespace_optional=True)
    if kinds.DEPLOYMENTS in read.failed and kinds.PODS in read.failed:
        hint = "" if name else " If you have rights in some namespaces only, name them with -n."
        raise Forbidden(f"{read.failed[kinds.DEPLOYMENTS]}.{hint}")
    if name and read.failed.pop(kinds.NAMESPACES, None):
        read.cache.put(kinds.NAMESPACES, Entry(name, name, NamespaceInfo("", NO_SETTINGS_METADATA, False, None)))
        gaps.append(f"The namespace {name} itself can't be read, so settings on it, such as a hold, are not heeded.")
    if name and not read.namespaces:
        raise NotFound(f"There is no namespace {name}. `kubectl get namespaces` lists them.")
    return read


def _gaps(read: ClusterSnapshot) -> Iterator[str]:
    # Rows name the optional kinds that are missing, and a scan does without VPAs.
    if missing := sorted(kind.resource for kind in read.failed if kind not in (*kinds.OPTIONAL, kinds.VPAS)):
        where = f" in {read.namespace}" if read.namespace else ""
        yield f"Workloads or decreases may be missing, because {listed(missing)} can't be listed{where}."
    yield from (f"Justright can't read {name}." for name in read.cache.unreadable())


def _has_chosen(state: NamespaceState) -> bool:
    return SETTINGS["enabled"].key in state.settings_metadata.labels | state.settings_metadata.annotations


def _opted_in(state: NamespaceState) -> NamespaceState:
    key, own = SETTINGS["enabled"].key, state.settings_metadata
    return replace(
        state, settings_metadata=SettingsMetadata(own.labels | {key: "true"}, own.annotations | {key: "true"})
    )


def _pods(reads: Sequence[ClusterSnapshot]) -> Pods:
    return {
        (namespace, name): (pod.owner.kind, pod.owner.name) if pod.owner else NO_OWNER
        for read in reads
        for namespace, name in read.cache.keys(kinds.PODS)
        if (pod := read.cache.get(kinds.PODS, namespace, name))
    }


def _advise(
    batch: Mapping[str, tuple[NamespaceState, SyncContext]],
    reader: Reader,
    stored: Mapping[str, StoredState],
    days: int,
    progress: Callable[[float], None],
) -> dict[str, list[WorkloadSnapshot]]:
    plans = {name: context.plan(state, Refusals()) for name, (state, context) in batch.items()}
    tracked = [
        (Tracked(name, snapshot.workload, History(days=days)), snapshot)
        for name, (_, context) in batch.items()
        for snapshot in snapshots(plans[name], context, stored[name])
        if snapshot.prometheus
    ]
    if tracked:
        reader.read(
            [one for one, _ in tracked], {name: state.workloads for name, (state, _) in batch.items()}, progress
        )
    for one, snapshot in tracked:
        (state, context), ref = batch[one.namespace], one.workload.ref
        known = [*state.kills.get(ref, ()), *stored[one.namespace].kills.get(ref, ())]
        stored[one.namespace].kills[ref] = found = {*known, *kills.unknown(one.kills, known, context.now)}
        summary = one.history.summary(snapshot, found, context.options.oom_bump, context.now)
        last = datetime.fromtimestamp(one.history.last, UTC) if one.history.last else None
        stored[one.namespace].recorded[ref] = Recorded(summary, last)
    return {name: snapshots(plans[name], context, stored[name]) for name, (_, context) in batch.items()}
