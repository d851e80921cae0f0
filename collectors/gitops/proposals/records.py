"""Storing what a job has found, beside requests that come while it runs."""

from django.db import transaction
from django.utils import timezone

from collectors.gitops.forges.forge import PullRequest
from collectors.jobs import queue
from collectors.models import Activity, Proposal
from sizing.values import Json

_NOT_SHOWN = {"checked_at", "edited_at", "base_commit", "described", "warned_json", "is_followed", "claimed_json"}
_OF_PULL_REQUEST = (
    *("number", "url", "commit", "opened_at", "described", "diff", "changes_json"),
    *("is_amended", "is_reopened", "is_withdrawn", "obstacle", "warning", "warned_json"),
)


def store(proposal: Proposal, facts: Json, answer: Json | None = None) -> bool:
    """Facts are always stored. The answer is dropped if another request has come since, and then this returns False."""
    with transaction.atomic():
        row = Proposal.objects.select_for_update().filter(pk=proposal.pk).first()
        if row is None:
            return False
        is_current = row.requests == proposal.requests
        values = facts | (answer if answer and is_current else {})
        changed = {name: value for name, value in values.items() if getattr(row, name) != value}
        if changed.keys() - _NOT_SHOWN:
            changed["updated_at"] = timezone.now()
        Proposal.objects.filter(pk=row.pk).update(**changed)
    vars(proposal).update(values)
    return is_current


def finish(proposal: Proposal, answer: Json, why_not_done: str | None = None) -> None:
    """Ends the request, here and in the activity log."""
    not_done = why_not_done if proposal.number else None
    with transaction.atomic():
        if store(proposal, {}, {"reason": None, "not_done": not_done} | answer):
            settle_log(proposal, why_not_done)


def fail(proposal: Proposal, cause: str) -> None:
    """Ends a request that pushed nothing. What was asked stays, so that a person can try it again."""
    if proposal.number:
        finish(proposal, {"state": Proposal.State.OPEN}, cause)
    else:
        finish(proposal, {"state": Proposal.State.FAILED, "reason": cause}, cause)


def settle_log(proposal: Proposal, why_not_done: str | None) -> None:
    """Gives the entries that wait for this proposal their outcome."""
    entries = Activity.objects.filter(
        cluster=proposal.cluster_id, namespace=proposal.namespace, outcome=Activity.Outcome.UNCONFIRMED
    )
    waiting = [entry.pk for entry in entries if (entry.after.get("proposal") or {}).get("id") == proposal.pk]
    outcome = Activity.Outcome.REFUSED if why_not_done else Activity.Outcome.APPLIED
    entries.filter(pk__in=waiting).update(outcome=outcome, reason=why_not_done)


def mirror(proposal: Proposal, pull: PullRequest) -> None:
    """Gives the proposal the state of its pull request, whatever state it had before.

    Someone may wait for this proposal to update a pull request that has ended. Then a copy keeps that pull request,
    and the proposal goes on without one.
    """
    with transaction.atomic():
        row = Proposal.objects.select_for_update().get(pk=proposal.pk)
        if row.state == Proposal.State.QUEUED and pull.state != "open":
            blank = {name: getattr(Proposal(), name) for name in _OF_PULL_REQUEST}
            Proposal.objects.filter(pk=row.pk).update(**blank, updated_at=timezone.now())
            row.pk = None
            row.selection_json = row.pushed_selection_json
            row.rights_json = row.pushed_rights_json
            row.save()
            queue.request(str(proposal.cluster.name), "proposal", str(row.pk))
        store(row, _state_of(row, pull))
    proposal.refresh_from_db()


def _state_of(row: Proposal, pull: PullRequest) -> Json:
    if pull.state == "open":
        if row.ended_at is None:
            return {"base": pull.base}
        return {"state": Proposal.State.OPEN, "ended_at": None, "is_reopened": True, "is_withdrawn": False}
    state = Proposal.State.EMPTY if pull.state == "closed" and row.is_withdrawn else pull.state
    if state == row.state:
        return {}
    ended = {"state": state, "ended_at": pull.ended_at or timezone.now(), "reason": None, "obstacle": None}
    if pull.state == "merged":
        return ended | {"warning": None, "running": False, "is_followed": True}
    return ended | {"warning": None}
