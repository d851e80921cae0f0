"""Queueing proposals, for a person or for the schedule. Only the job works out what changes."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from collectors import options
from collectors.actors import Area
from collectors.gitops import repositories
from collectors.gitops.proposals import intents, placing, records
from collectors.gitops.proposals.intents import WorkloadIntent
from collectors.jobs import queue
from collectors.models import Activity, Cluster, Namespace, Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST, Rights
from collectors.store import activity
from sizing.selection import ALL, Selection
from sizing.values import digest


class Asked(NamedTuple):
    user: str | None  # None for the schedule
    push: bool
    selection: Selection = ALL
    reverts: Sequence[int] = ()
    seen: str | None = None  # the fingerprint of the diff that was confirmed
    areas: tuple[Area, ...] = ()  # where the person may edit


def request(namespace: Namespace, asked: Asked, *, only: str | None = None) -> list[Proposal]:
    """Returns a proposal for each repository that holds a workload, or for `only` that one. Raises ClusterError."""
    urls = [only] if only else _repositories(namespace, asked)
    with transaction.atomic():
        lock(namespace)
        proposals = [_queued(namespace, url, asked) for url in urls]
        for proposal in proposals:
            if asked.user:
                entry = log_entry(namespace.cluster, namespace.name, asked, proposal)
                entry.outcome = Activity.Outcome.UNCONFIRMED
                entry.save()
            if proposal.state == Proposal.State.QUEUED:
                queue.request(str(namespace.cluster.name), "proposal", str(proposal.pk), priority=bool(asked.user))
    return proposals


def lock(namespace: Namespace) -> None:
    """Two requests at once must not each make a proposal for the same branch."""
    list(Namespace.objects.select_for_update().filter(pk=namespace.pk).values_list("pk"))


def joined_by(proposal: Proposal) -> Proposal | None:
    """The other proposal that pushing this one would change: an open pull request, or one that is being opened."""
    shared = _shared(_beside(proposal.cluster, proposal.namespace, proposal.repository, proposal.is_revert))
    if shared and shared.pk != proposal.pk and (shared.number or shared.state == Proposal.State.QUEUED):
        return shared
    return None


def confirmation(proposal: Proposal, joined: Proposal | None) -> str:
    """Identifies what a person sees before they push: the diff, and what it replaces. A revert replaces nothing."""
    replaced = (joined.pk, joined.fingerprint, joined.requests) if joined and not proposal.is_revert else None
    return digest((proposal.fingerprint, replaced))


def log_entry(cluster: Cluster, namespace: str, asked: Asked, proposal: Proposal | None = None) -> Activity:
    about = {
        "id": proposal.pk if proposal else None,
        "repository": proposal.repository if proposal else None,
        "is_revert": bool(asked.reverts),
        "push": proposal.push if proposal else asked.push,
        "workloads": asked.selection.workloads,
    }
    entry = activity.entry(cluster, namespace, None, {"proposal": None}, {"proposal": about})
    entry.user = asked.user
    entry.seen = True
    return entry


def why_no_push(url: str | None) -> str | None:
    """Why a proposal for this repository stops at the diff, if it must."""
    configured = options.current()
    repository = repositories.find(configured.repositories, url or "")
    if not (repository and repository.forge):
        return "--repositories names no forge for this repository, so no pull request can be opened."
    return "Justright runs with --dry-run, so it opens no pull request." if configured.dry_run else None


def _repositories(namespace: Namespace, asked: Asked) -> list[str]:
    """If none holds a workload, any will do: the job then gives the causes."""
    listed = [repository.url for repository in options.current().repositories.git]
    if len(listed) == 1:
        return listed
    if asked.reverts:
        workloads = intents.of_resizes(namespace, asked.reverts).wanted
    else:
        snapshots = intents.snapshots_of(namespace)
        workloads = [
            WorkloadIntent.blank(namespace.name, s) for s in snapshots if asked.selection.includes(s.workload.ref)
        ]
    return sorted(placing.place(namespace, workloads).by_repository) or listed[:1]


def _beside(cluster: Cluster, namespace: str, url: str | None, is_revert: bool) -> QuerySet[Proposal]:
    rows = Proposal.objects.filter(cluster=cluster, namespace=namespace, is_revert=is_revert)
    return rows.filter(Q(repository=url) | Q(repository=None))


def _shared(rows: QuerySet[Proposal]) -> Proposal | None:
    """Everyone shares the one proposal that is pushed."""
    return rows.filter(HAS_OPEN_PULL_REQUEST).order_by("-number").first() or rows.filter(push=True, number=None).first()


def _queued(namespace: Namespace, url: str, asked: Asked) -> Proposal:
    now = timezone.now()
    obstacle = why_no_push(url) if asked.push else None
    push = asked.push and not obstacle
    rows = _beside(namespace.cluster, namespace.name, url, bool(asked.reverts)).select_for_update()
    # Each diff has its own page, so that another tab never changes it.
    what = {"selection_json": encode(asked.selection), "reverts_json": encode(sorted(asked.reverts))}
    diffs = rows.filter(number=None, user=asked.user, **what)
    shared = _shared(rows) if push else None
    if push:
        rows.filter(**what).exclude(ended_at=None).update(not_done=None)
    if shared:
        diffs.exclude(pk=shared.pk).exclude(state=Proposal.State.QUEUED).delete()
    proposal = shared or diffs.filter(push=False).first()
    proposal = proposal or Proposal(cluster=namespace.cluster, namespace=namespace.name, is_revert=bool(asked.reverts))
    if asked.user is None:
        proposal.scheduled_at = now
        if shared and (shared.number or shared.state == Proposal.State.QUEUED):
            proposal.save(update_fields=["scheduled_at"])
            return proposal
    if shared and shared.selection_json != what["selection_json"]:
        records.settle_log(shared, f"A later request from {asked.user or 'the schedule'} took its place.")
    # A revert stays until Git has it, so a second one joins the first.
    proposal.reverts_json = encode(sorted({*asked.reverts, *proposal.reverts}))
    proposal.selection_json = what["selection_json"]
    proposal.rights_json = encode(_rights(proposal, asked))
    proposal.repository = url
    proposal.user = asked.user
    proposal.push = push
    proposal.seen = asked.seen
    proposal.state = Proposal.State.WAITING if push and asked.user is None else Proposal.State.QUEUED
    proposal.reason = obstacle
    proposal.not_done = None
    proposal.requests += 1
    proposal.updated_at = now
    if proposal.number is None:
        proposal.diff = ""
        proposal.changes_json = proposal.skipped_json = "[]"
    proposal.save()
    return proposal


def _rights(proposal: Proposal, asked: Asked) -> Rights:
    if not asked.reverts:
        return Rights(asked.areas, is_schedule=asked.user is None)
    # Asking for a revert again takes nothing from the one who asked first.
    by_resize = dict(proposal.rights.by_resize)
    for pk in map(str, asked.reverts):
        by_resize[pk] = tuple(dict.fromkeys([*by_resize.get(pk, ()), *asked.areas]))
    return Rights(by_resize=by_resize)
