"""One read of a cluster as cases, which needs no database and writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from collectors.advice.snapshots import SampleHistory, StoredState, SyncContext, snapshots
from collectors.kube import kinds
from collectors.kube.api_server import ApiServer
from collectors.kube.gateway import ClusterError, Gateway, NotFound
from collectors.kube.reading.capacity import read_capacity
from collectors.kube.reading.checkpoints import read_checkpoints
from collectors.kube.reading.cluster_info import ClusterInfo, read_cluster_info
from collectors.kube.reading.discovery import cluster_uid
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.options import ClusterConfig, Options
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.nodes import NodeSizes
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.refusals import Refusals


@dataclass(frozen=True)
class OfflineRead:
    snapshots: dict[str, list[WorkloadSnapshot]]  # by namespace
    gaps: list[str]  # what could not be read
    states: dict[str, NamespaceState]
    uid: str | None = None  # of the cluster, if a database was asked about it


# Takes the cluster's UID and its namespaces, and adds to their memories what a database knows of them.
LoadStoredState = Callable[[str, Sequence[NamespaceState], Mapping[str, StoredState]], None]


def read_offline(
    options: Options,
    source: ClusterConfig,
    namespace: str | None = None,
    *,
    confidence: bool = True,
    load_stored_state: LoadStoredState | None = None,
) -> OfflineRead:
    """Raises ClusterError, also without the VPAs: an empty result would pass for one with nothing to say.

    `confidence` reads the checkpoints too.
    """
    gateway, options = ApiServer(options.kubeconfig, source, read_only=True), replace(options, read_only=True)
    snapshot = ClusterSnapshot(gateway, datetime.now(UTC), namespace=namespace, team_label=options.team_label)
    if namespace and not snapshot.namespaces:
        raise NotFound(f"{source.name} has no namespace {namespace}. `kubectl get namespaces` lists them.")
    if kinds.VPAS in snapshot.absent:
        raise NotFound(
            f"The VerticalPodAutoscaler is not installed in {source.name}. Install its CRDs and recommender."
        )
    if kinds.VPAS in snapshot.failed:
        raise snapshot.failed[kinds.VPAS]
    # One namespace does not show which recommenders run.
    found = ClusterInfo() if namespace else read_cluster_info(gateway, snapshot, options, ClusterInfo())
    nodes = NodeSizes(read_capacity(gateway, snapshot))
    context = SyncContext(options, found, snapshot.now, frozenset(snapshot.failed))
    states, failed = list(snapshot.states()), dict(snapshot.failed)
    stored_states = {state.name: StoredState(nodes) for state in states}
    uid = None
    if load_stored_state:
        load_stored_state(uid := cluster_uid(gateway), states, stored_states)
    try:
        if confidence:
            add_confidence(gateway, namespace, stored_states)
    except ClusterError as error:
        failed[kinds.CHECKPOINTS] = error
    return OfflineRead(
        {s.name: snapshots(context.plan(s, Refusals()), context, stored_states[s.name]) for s in states},
        [f"{kind.resource} could not be read: {error}" for kind, error in failed.items()]
        + [f"{name} could not be read" for name in snapshot.cache.unreadable()],
        {state.name: state for state in states},
        uid,
    )


def add_confidence(gateway: Gateway, namespace: str | None, stored_states: Mapping[str, StoredState]) -> None:
    """Reads the checkpoints. Raises ClusterError."""
    for page in read_checkpoints(gateway, namespace):
        for (name, vpa, container), seen in page.items():
            if name in stored_states:
                history = stored_states[name].sampled.setdefault((vpa, False), SampleHistory())
                history.add(container, seen.days, seen.last_sample_start, seen.last_update_time)
