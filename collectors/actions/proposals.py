"""Proposing changes in Git: the one action behind the pages and the API. It writes nothing to a cluster.

Each function returns one proposal for each repository, which a job then works on. Each raises ActionError, and logs
the request or its refusal.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from collectors import options
from collectors.actors import Actor
from collectors.errors import ActionError, Conflicting, Gone, Invalid, Unavailable
from collectors.gitops.proposing import intents, requests
from collectors.gitops.proposing.requests import Asked
from collectors.jobs import queue
from collectors.kube.gateway import ClusterError
from collectors.models import Activity, Cluster, Namespace, Proposal, Resize
from sizing.patches.selection import Selection
from sizing.values import InvalidValue


def propose(namespace: Namespace, selection: Selection, actor: Actor, *, push: bool = True) -> list[Proposal]:
    """With `push`, the selection replaces that of an open pull request. Without, it stops at the diff."""
    asked = Asked(actor.name, push, selection)
    with _checked(namespace.cluster, namespace.name, asked, actor):
        try:
            selection.check_workloads([row.ref for row in namespace.workload_set.defer("snapshot_json")])
        except InvalidValue as error:
            raise Invalid({"workload": str(error)}) from None
        return requests.request(namespace, asked, intents.of_selection(namespace, selection))


def propose_revert(resizes: Sequence[Resize], actor: Actor, *, push: bool = True) -> list[Proposal]:
    """Takes back resizes of one namespace. With `push`, they join those of an open revert."""
    if not resizes:
        actor.check_may_edit()
        raise Conflicting("No regression here needs attention.")
    cluster, name = resizes[0].cluster, resizes[0].namespace
    asked = Asked(actor.name, push, reverts=[resize.pk for resize in resizes])
    with _checked(cluster, name, asked, actor):
        namespace = _namespace(cluster, name)
        found = intents.of_resizes(namespace, resizes)
        if not found.wanted:
            raise Conflicting(" ".join(skipped.cause for skipped in found.skipped))
        return requests.request(namespace, asked, found)


def open_pull_request(proposal: Proposal, actor: Actor) -> Proposal:
    """Asks for the same again, in the same repository, and pushes it. The answer may be another proposal."""
    asked = Asked(actor.name, True, proposal.selection, proposal.reverts)
    with _checked(proposal.cluster, proposal.namespace, asked, actor):
        if obstacle := requests.why_no_push(proposal.repository):
            raise Conflicting(obstacle)
        namespace = _namespace(proposal.cluster, proposal.namespace)
        return requests.request(namespace, asked, intents.of_proposal(namespace, proposal), only=proposal.repository)[0]


def can_push(proposal: Proposal) -> bool:
    return requests.why_no_push(proposal.repository) is None


def refresh(cluster: Cluster) -> None:
    """Has every open pull request looked at."""
    if options.current().repositories.git:
        queue.request(str(cluster.name), "proposals", priority=True)


@contextmanager
def _checked(cluster: Cluster, namespace: str, asked: Asked, actor: Actor) -> Iterator[None]:
    try:
        actor.check_may_edit()
        if not options.current().repositories.git:
            raise Conflicting("Justright knows no repository. Start it with --repositories.")
        try:
            yield
        except ClusterError as error:
            raise Unavailable(f"The workloads' sources can't be read from the cluster. {error}") from None
    except ActionError as refusal:
        entry = requests.log_entry(cluster, namespace, asked)
        entry.outcome, entry.reason = Activity.Outcome.REFUSED, str(refusal)
        entry.save()
        raise


def _namespace(cluster: Cluster, name: str) -> Namespace:
    if namespace := cluster.namespaces.filter(name=name).first():
        return namespace
    raise Gone(f"The namespace {name} no longer exists.")
