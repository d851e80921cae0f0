"""Proposing changes in Git: the one action behind the pages and the API. It writes nothing to a cluster.

Each function returns one proposal for each repository, which a job then works on. Each raises ActionError, and logs
the request or its refusal.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from collectors import options
from collectors.actors import Actor
from collectors.errors import ActionError, Conflicting, Gone, Invalid, Unavailable
from collectors.gitops.proposals import requests
from collectors.gitops.proposals.requests import Asked
from collectors.jobs import queue
from collectors.kube.gateway import ClusterError
from collectors.models import Activity, Cluster, Namespace, Proposal, Resize
from sizing.selection import Selection
from sizing.values import InvalidValue


def propose(namespace: Namespace, selection: Selection, actor: Actor, *, push: bool = True) -> list[Proposal]:
    """With `push`, the selection replaces that of an open pull request. Without, it stops at the diff."""
    asked = Asked(actor.name, push, selection, areas=actor.areas)
    with _checked(namespace.cluster, namespace.name, asked, actor):
        try:
            selection.check_workloads([row.ref for row in namespace.workload_set.defer("snapshot_json")])
        except InvalidValue as error:
            raise Invalid({"workload": str(error)}) from None
        return requests.request(namespace, asked)


def propose_revert(resizes: Sequence[Resize], actor: Actor, *, push: bool = True) -> list[Proposal]:
    """Takes back resizes of one namespace in Git, whatever the cluster has. With `push`, they join an open revert."""
    if not resizes:
        actor.check_may_edit()
        raise Conflicting("No regression here needs attention.")
    cluster = resizes[0].cluster
    asked = Asked(actor.name, push, reverts=[resize.pk for resize in resizes], areas=actor.areas)
    with _checked(cluster, resizes[0].namespace, asked, actor):
        return requests.request(_namespace(cluster, resizes[0].namespace), asked)


def revert_regressions(namespace: Namespace, actor: Actor, *, push: bool = True) -> list[Proposal]:
    """Includes those that were mended in the cluster, since Git may still have the values that regressed."""
    rows = Resize.objects.filter(cluster=namespace.cluster, namespace=namespace.name, regressed_at__isnull=False)
    recent = [row for row in rows.filter(is_active=True) if row.details.is_recent_regression(timezone.now())]
    return propose_revert([row for row in recent if not _was_repeated(row)], actor, push=push)


def open_pull_request(proposal: Proposal, actor: Actor, confirmed: str) -> Proposal:
    """Pushes the proposal's diff. `confirmed` is its confirmation, as the person saw it. The answer may be another."""
    seen = None if proposal.is_revert else proposal.fingerprint
    asked = Asked(actor.name, True, proposal.selection, proposal.reverts, seen, actor.areas)
    with _checked(proposal.cluster, proposal.namespace, asked, actor), transaction.atomic():
        if obstacle := requests.why_no_push(proposal.repository):
            raise Conflicting(obstacle)
        namespace = _namespace(proposal.cluster, proposal.namespace)
        requests.lock(namespace)
        if proposal.number or confirmed != requests.confirmation(proposal, requests.joined_by(proposal)):
            raise Conflicting(
                "The diff, or the pull request that it goes into, has changed since you saw it. Look at it again."
            )
        return requests.request(namespace, asked, only=proposal.repository)[0]


def ask_again(proposal: Proposal, actor: Actor, *, include_shared: bool = False) -> list[Proposal]:
    """Repeats the last request. Advice stops at the diff, since it may differ by now and replace someone's changes."""
    selection = replace(proposal.selection, shared="include") if include_shared else proposal.selection
    asked = Asked(actor.name, proposal.is_revert and proposal.push, selection, proposal.reverts, areas=actor.areas)
    with _checked(proposal.cluster, proposal.namespace, asked, actor):
        return requests.request(_namespace(proposal.cluster, proposal.namespace), asked, only=proposal.repository)


def may_propose(actor: Actor) -> bool:
    return actor.may_edit and bool(options.current().repositories.git)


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


def _was_repeated(resize: Resize) -> bool:
    """Whether someone has set the same values again since, which is then a resize of its own."""
    later = Resize.objects.filter(workload_key=resize.workload_key, container=resize.container, pk__gt=resize.pk)
    return any(row.details.after == resize.details.after for row in later)
