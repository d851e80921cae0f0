"""Deciding which deployer applies a workload, and whether to believe it.

A team can write any label on its own workloads, so a label counts only if the deployer's inventory agrees. A team may
also be able to create a deployer that points at another team's files. So a deployer counts only if it is in one of the
administrators' namespaces, or comes from Git through one that is.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from collectors.gitops.deployers.live import LiveObject, LiveObjects, NoSource, ObjectId
from collectors.gitops.deployers.locations import is_same_repository
from collectors.gitops.deployers.registry import LIVE_DEPLOYERS
from collectors.gitops.values import GitLocation
from collectors.kube.gateway import Gateway
from collectors.kube.reading.controllers import PodOwner
from collectors.options import DEFAULT_DEPLOYER_NAMESPACES
from sizing.workloads import Claim, Ref, Workload

MAX_DEPTH = 8


def sources_of(
    gateway: Gateway,
    namespace: str,
    workloads: Sequence[Workload],
    trusted: Collection[str] = DEFAULT_DEPLOYER_NAMESPACES,
) -> dict[Ref, GitLocation | str]:
    """A str says why a workload's source is not known or not trusted. A workload that no tool tracks is left out.

    Raises ClusterError if the API server fails, but not for a missing CRD or permission.
    """
    finder = SourceFinder(gateway, trusted)
    return {workload.ref: source for workload in workloads if (source := finder.find(namespace, workload))}


class SourceFinder:
    """Serves any number of workloads from one list of each kind. `trusted` has the administrators' namespaces."""

    def __init__(self, gateway: Gateway, trusted: Collection[str]) -> None:
        self.cluster = LiveObjects(gateway)
        self._trusted = trusted

    def find(self, namespace: str, workload: Workload | PodOwner) -> GitLocation | str | None:
        manager = workload.manager
        try:
            if served := workload.sync_object:
                return self._manifest_of(self.cluster.get(served.kind, served.namespace, served.name), 0)
            # An operator copies its labels to the workloads that it makes, and only its own object is in Git.
            refs = filter(None, (workload.ref, workload.operator))
            subjects = [ObjectId(namespace, ref.name, ref.group, ref.kind) for ref in refs]
            deployer = self._applier(workload.claims, subjects, manager.helm_release if manager else None)
            return self._source(deployer, 0, from_chart=bool(manager and manager.from_chart)) if deployer else None
        except NoSource as error:
            return str(error)

    def is_trusted(self, deployer: LiveObject) -> bool:
        return any(fnmatchcase(deployer.namespace, pattern) for pattern in self._trusted)

    def _applier(
        self, claims: Sequence[Claim], subjects: Sequence[ObjectId], release: str | None = None
    ) -> LiveObject | None:
        doubts = []
        for claim in claims:
            try:
                return self._confirmed(claim, subjects, release)
            except NoSource as doubt:
                if not claim.is_guess:
                    doubts.append(doubt)
        if doubts:
            raise doubts[0]
        return None

    def _confirmed(self, claim: Claim, subjects: Sequence[ObjectId], release: str | None) -> LiveObject:
        tool = LIVE_DEPLOYERS[claim.kind]
        name = "/".join(filter(None, (claim.namespace, claim.name)))
        claimed = f"The {subjects[0].kind} {subjects[0].name} names the {claim.kind} {name}"
        namesakes = self.cluster.named(claim.kind, claim.namespace, claim.name)
        if not claim.namespace:
            namesakes = [obj for obj in namesakes if obj.status["controllerNamespace"] in ("", obj.namespace)]
        if not namesakes:
            raise NoSource(f"{claimed}, which is not in this cluster.")
        here = [obj for obj in namesakes if not tool.destination(obj.spec)]
        if not here:
            raise NoSource(f"{claimed}, which deploys to another cluster.")
        for deployer in sorted(here, key=self.is_trusted, reverse=True):
            if any(tool.applies(self.cluster, deployer, subject, release) for subject in subjects):
                return deployer
        raise NoSource(f"{claimed}, which does not confirm that it applies it.")

    def _source(self, deployer: LiveObject, depth: int, *, from_chart: bool = False) -> GitLocation:
        if depth > MAX_DEPTH:
            raise NoSource(f"The deployers above the {deployer} form a circle, or are nested too deeply.")
        lead = LIVE_DEPLOYERS[deployer.kind].lead(self.cluster, deployer, from_chart=from_chart)
        if lead.location is None:
            return self._manifest_of(deployer, depth)
        if lead.is_overridden:
            with suppress(NoSource):
                return self._manifest_of(deployer, depth)
        for obj in (deployer, *lead.through):
            self._check_author(obj, lead.location.url, depth)
        return lead.location

    def _manifest_of(self, deployer: LiveObject, depth: int) -> GitLocation:
        """Returns the source of the deployer's own manifest."""
        if parent := self._applier(deployer.claims, [deployer.id]):
            return self._source(parent, depth + 1)
        if deployer.owner_kind:
            raise NoSource(f"Its values are in the {deployer}, which is generated by its {deployer.owner_kind}.")
        raise NoSource(f"Its values are in the {deployer}, which nothing applies from Git.")

    def _check_author(self, deployer: LiveObject, url: str, depth: int) -> None:
        if self.is_trusted(deployer):
            return
        parent = self._applier(deployer.claims, [deployer.id])
        if parent and self.is_trusted(parent):
            return
        # A team's repository can vouch for its own files, and for no other's.
        if parent and parent.id != deployer.id and is_same_repository(self._source(parent, depth + 1).url, url):
            return
        raise NoSource(
            f"A team may have made the {deployer} itself, so it is not trusted to lead to that repository. "
            f"Apply it from the platform's repository, or add {deployer.namespace} to --deployer-namespaces."
        )
