"""Deciding which deployer applies a workload, and whether to believe it.

A team can write any label on its own workloads, so a label counts only if the deployer's inventory agrees. A team may
also be able to create a deployer that points at another team's files. So a deployer counts only if it is in one of the
administrators' namespaces, or comes from Git through one that is. The same holds for an Application in another cluster,
whose namespace and parents are that cluster's.
"""

from collections.abc import Sequence
from contextlib import suppress

from collectors.gitops.deployers.clusters import LiveClusters
from collectors.gitops.deployers.live import APPLICATION, LiveObject, MayNotList, NoSource, ObjectId
from collectors.gitops.deployers.locations import is_same_repository
from collectors.gitops.deployers.registry import LIVE_DEPLOYERS
from collectors.gitops.values import GitLocation
from collectors.kube.reading.controllers import PodOwner
from sizing.workloads import Claim, Workload

MAX_DEPTH = 8
_CONTESTED = (
    "but two Argo CDs say that they apply its objects. "
    "Say which cluster each one means, with --argocd-destination CLUSTER=HUB/NAME."
)


class SourceFinder:
    def __init__(self, clusters: LiveClusters) -> None:
        self._clusters = clusters

    def find(self, cluster: str, namespace: str, workload: Workload | PodOwner) -> GitLocation | str | None:
        """A str says why the source is not known or not trusted, and None that no tool tracks the workload.

        Raises HubUnreadable, and ClusterError if its own API server fails, but not for a missing CRD or permission.
        """
        manager = workload.manager
        try:
            if served := workload.sync_object:
                sync = self._clusters.objects(cluster).get(served.kind, served.namespace, served.name)
                return self._manifest_of(sync, 0)
            # An operator copies its labels to the workloads that it makes, and only its own object is in Git.
            refs = filter(None, (workload.ref, workload.operator))
            subjects = [ObjectId(namespace, ref.name, ref.group, ref.kind) for ref in refs]
            deployer = self._applier(cluster, workload.claims, subjects, manager.helm_release if manager else None)
            return self._source(deployer, 0, from_chart=bool(manager and manager.from_chart)) if deployer else None
        except NoSource as error:
            return str(error)

    def _applier(
        self, cluster: str, claims: Sequence[Claim], subjects: Sequence[ObjectId], release: str | None = None
    ) -> LiveObject | None:
        doubts = []
        for claim in claims:
            try:
                return self._confirmed(cluster, claim, subjects, release)
            except NoSource as doubt:
                if not claim.is_guess:
                    doubts.append(doubt)
        if doubts:
            raise doubts[0]
        return None

    def _parent(self, deployer: LiveObject) -> LiveObject | None:
        return self._applier(deployer.cluster, deployer.claims, [deployer.id])

    def _confirmed(self, cluster: str, claim: Claim, subjects: Sequence[ObjectId], release: str | None) -> LiveObject:
        clusters = self._clusters
        tool = LIVE_DEPLOYERS[claim.kind]

        def confirms(deployer: LiveObject) -> bool:
            objects = clusters.objects(deployer.cluster)
            is_here = _is_meant(claim, deployer) and clusters.target_of(deployer) == cluster
            return is_here and any(tool.applies(objects, deployer, subject, release) for subject in subjects)

        namesakes: list[LiveObject] = []
        refusal = None
        try:
            namesakes = clusters.objects(cluster).named(claim.kind, claim.namespace, claim.name)
        except MayNotList as error:
            refusal = error
        # The cluster's own administrators have the last word, so a hub's outage does not touch what they deploy.
        if claim.kind == APPLICATION and not any(confirms(obj) and clusters.is_trusted(obj) for obj in namesakes):
            namesakes += clusters.applications_outside(cluster, claim.namespace, claim.name)
        deployer = max(filter(confirms, namesakes), key=clusters.is_trusted, default=None)
        if deployer and not clusters.is_contested(deployer):
            return deployer
        if refusal and not namesakes:
            raise refusal
        name = "/".join(filter(None, (claim.namespace, claim.name)))
        doubt = _CONTESTED if deployer else self._doubt(cluster, claim, namesakes)
        raise NoSource(f"The {subjects[0].kind} {subjects[0].name} names the {claim.kind} {name}, {doubt}")

    def _doubt(self, cluster: str, claim: Claim, namesakes: Sequence[LiveObject]) -> str:
        targets = {self._clusters.target_of(obj) for obj in namesakes if _is_meant(claim, obj)}
        if cluster in targets:
            return "which does not confirm that it applies it."
        if claim.kind != APPLICATION:
            return "which deploys to another cluster." if targets else "which is not in this cluster."
        if targets:
            return "which deploys to another cluster. If it means this one, say so with --argocd-destination."
        return "which is in no cluster that Justright reads. Name a central Argo CD with --argocd-context."

    def _source(self, deployer: LiveObject, depth: int, *, from_chart: bool = False) -> GitLocation:
        if depth > MAX_DEPTH:
            raise NoSource(f"The deployers above the {deployer} form a circle, or are nested too deeply.")
        objects = self._clusters.objects(deployer.cluster)
        lead = LIVE_DEPLOYERS[deployer.kind].lead(objects, deployer, from_chart=from_chart)
        if lead.location is None:
            return self._manifest_of(deployer, depth)
        if lead.is_overridden:
            with suppress(NoSource):
                return self._manifest_of(deployer, depth)
        for obj in (deployer, *lead.through):
            self._check_author(obj, lead.location.url, depth)
        return self._clusters.placed(deployer, lead.location)

    def _manifest_of(self, deployer: LiveObject, depth: int) -> GitLocation:
        """Returns the source of the deployer's own manifest."""
        if parent := self._parent(deployer):
            return self._source(parent, depth + 1)
        if deployer.owner_kind:
            raise NoSource(f"Its values are in the {deployer}, which is generated by its {deployer.owner_kind}.")
        raise NoSource(f"Its values are in the {deployer}, which nothing applies from Git.")

    def _check_author(self, deployer: LiveObject, url: str, depth: int) -> None:
        if self._clusters.is_trusted(deployer):
            return
        parent = self._parent(deployer)
        if parent and self._clusters.is_trusted(parent):
            return
        # A team's repository can vouch for its own files, and for no other's.
        if parent and parent is not deployer and is_same_repository(self._source(parent, depth + 1).url, url):
            return
        raise NoSource(
            f"A team may have made the {deployer} itself, so it is not trusted to lead to that repository. "
            f"Apply it from the platform's repository, or add {deployer.namespace} to --deployer-namespaces."
        )


def _is_meant(claim: Claim, deployer: LiveObject) -> bool:
    """Argo CD leaves out the namespace only for the Applications in its own."""
    return bool(claim.namespace) or deployer.status["controllerNamespace"] in ("", deployer.namespace)
