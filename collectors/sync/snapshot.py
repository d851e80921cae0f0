"""One read of a cluster as cases, which needs no database and writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from collectors.cluster import kinds
from collectors.cluster.api_server import ApiServer
from collectors.cluster.gateway import ClusterError, NotFound
from collectors.options import Options, Source
from collectors.reading.capacity import read_capacity
from collectors.reading.checkpoints import read_checkpoints
from collectors.reading.discovery import cluster_uid
from collectors.reading.read import Reading
from collectors.reading.survey import Survey, survey
from collectors.sync.cases import Context, Memory, Sampled, cases
from sizing.advice.case import Case, confidence_of
from sizing.namespaces import NamespaceState
from sizing.nodes import NodeSizes
from sizing.vpas.refusals import Refusals


@dataclass(frozen=True)
class Snapshot:
    cases: dict[str, list[Case]]  # by namespace
    gaps: list[str]  # what could not be read
    states: dict[str, NamespaceState]


# Takes the cluster's UID and its namespaces, and adds to their memories what a database knows of them.
Recall = Callable[[str, Sequence[NamespaceState], Mapping[str, Memory]], None]


def snapshot(
    options: Options,
    source: Source,
    namespace: str | None = None,
    *,
    confidence: bool = True,
    recall: Recall | None = None,
) -> Snapshot:
    """Raises ClusterError, also without the VPAs: an empty result would pass for one with nothing to say.

    `confidence` reads the checkpoints too.
    """
    gateway, options = ApiServer(options.kubeconfig, source, read_only=True), replace(options, read_only=True)
    reading = Reading(gateway, datetime.now(UTC), namespace=namespace, team_label=options.team_label)
    if namespace and not reading.namespaces:
        raise NotFound(f"{source.name} has no namespace {namespace}. `kubectl get namespaces` lists them.")
    if kinds.VPAS in reading.absent:
        raise NotFound(
            f"The VerticalPodAutoscaler is not installed in {source.name}. Install its CRDs and recommender."
        )
    if kinds.VPAS in reading.failed:
        raise reading.failed[kinds.VPAS]
    # One namespace does not show which recommenders run.
    found = Survey() if namespace else survey(gateway, reading, options, Survey())
    nodes = NodeSizes(read_capacity(gateway, reading))
    context = Context(options, found, reading.now, frozenset(reading.failed))
    memories, failed = defaultdict[str, Memory](lambda: Memory(nodes)), dict(reading.failed)
    states = list(reading.states())
    if recall:
        recall(cluster_uid(gateway), states, memories)
    try:
        for page in read_checkpoints(gateway, namespace) if confidence else ():
            for (name, vpa, container), seen in page.items():
                memories[name].sampled.setdefault((vpa, False), Sampled()).confidence[container] = confidence_of(
                    seen.days
                )
    except ClusterError as error:
        failed[kinds.CHECKPOINTS] = error
    return Snapshot(
        {s.name: cases(context.plan(s, Refusals()), context, memories[s.name]) for s in states},
        [f"{kind.resource} could not be read: {error}" for kind, error in failed.items()]
        + [f"{name} could not be read" for name in reading.cache.unreadable()],
        {state.name: state for state in states},
    )
