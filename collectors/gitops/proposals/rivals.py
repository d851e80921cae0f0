"""One pull request for each shared line: the first to ask has it, and the others are told."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from collectors.gitops.proposals import intents, records
from collectors.models import Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST, HAS_SHARED_LINE, ContainerId, ProposedChange
from sizing.changes import Skip, SkipCode
from sizing.mentions import Mention
from sizing.values import RESOURCE_NAMES, Resource, listed

ASKS_AGAIN_AT = 0.2
_IS_UNDER_WAY = HAS_OPEN_PULL_REQUEST | Q(state=Proposal.State.QUEUED, push=True)


class RivalProposal(NamedTuple):
    """Resources of a container that a proposal must leave alone."""

    skip: Skip
    resources: frozenset[Resource]


class _Line(NamedTuple):
    """A change of another proposal, and what it means for one that would change the same."""

    proposal: Proposal
    change: ProposedChange
    code: SkipCode
    cause: str

    def skip(self, namespace: str, about: ProposedChange | Skip) -> Skip:
        rival = self.proposal
        cluster = str(rival.cluster.name)
        name = f"pull request {rival.number}" if rival.number else "the proposal"
        mention = Mention(f"That is {name} for {rival.namespace} on {cluster}.", cluster, rival.namespace)
        resources = listed([RESOURCE_NAMES[resource] for resource in sorted(self.change.resources)])
        cause = self.cause.format(resources)
        return Skip(namespace, about.workload, about.container, self.code, cause, (mention,), proposal=rival.pk)

    @property
    def users(self) -> set[ContainerId]:
        return self.proposal.users_of(self.change)


def claim(proposal: Proposal, changes: Sequence[ProposedChange], *, by_person: bool) -> list[RivalProposal]:
    """Returns the clashes with other proposals. Without any, one that is to be pushed has these lines from now on."""
    shared = [change for change in changes if change.also]
    if not shared:
        return []
    with transaction.atomic():
        # Two jobs may have come this far at once.
        under_way = Proposal.objects.filter(_IS_UNDER_WAY, repository=proposal.repository)
        list(under_way.select_for_update().order_by("pk").values_list("pk"))
        lines = [*_taken(proposal), *_arriving(proposal)]
        declined = [] if by_person or proposal.is_revert else list(_declined(proposal))
        pushed = set(map(proposal.id_of, proposal.changes)) if proposal.number else set()
        clashes = []
        for change in shared:
            obstacles = list(lines)
            # A person may have opened this pull request in spite of an earlier no.
            if proposal.id_of(change) not in pushed:
                obstacles += [line for line in declined if _is_much_the_same(line.change, change)]
            if line := next((line for line in obstacles if _overlaps(proposal, change, line)), None):
                clashes.append(
                    RivalProposal(line.skip(proposal.namespace, change), line.change.resources & change.resources)
                )
        if not clashes and (proposal.push or proposal.number):
            records.store(proposal, {"claimed_json": encode(shared)})
    return clashes


def release(proposal: Proposal) -> None:
    """What it has pushed is among its changes by now."""
    if proposal.claimed:
        records.store(proposal, {"claimed_json": "[]"})


def pointers(proposal: Proposal, skipped: Sequence[Skip]) -> list[Skip]:
    """Tells of the pull requests that change what was left as shared, since the asker may think that nobody does."""
    shared = [skip for skip in skipped if skip.code == "shared"]
    lines = list(_taken(proposal)) if shared else []
    return [
        line.skip(proposal.namespace, skip)
        for skip in shared
        for line in lines
        if (proposal.cluster.name, proposal.namespace, skip.workload, skip.container) in line.users
    ]


def _others(proposal: Proposal) -> QuerySet[Proposal]:
    rows = Proposal.objects.filter(repository=proposal.repository).exclude(pk=proposal.pk)
    return rows.select_related("cluster").defer("diff", "advice_json", "skipped_json").order_by("pk")


def _elsewhere(proposal: Proposal) -> QuerySet[Proposal]:
    """Within a namespace, a request replaces or joins the open pull request. A revert never waits for advice."""
    rows = _others(proposal).filter(is_revert=proposal.is_revert)
    return rows.exclude(cluster=proposal.cluster, namespace=proposal.namespace)


def _taken(proposal: Proposal) -> Iterator[_Line]:
    cause = "Another pull request already changes its {}, on a line that it shares."
    for rival in _elsewhere(proposal).filter(_IS_UNDER_WAY, HAS_SHARED_LINE | ~Q(claimed_json="[]")):
        for change in dict.fromkeys([*rival.changes, *rival.claimed]):
            yield _Line(rival, change, "proposed", cause)


def _arriving(proposal: Proposal) -> Iterator[_Line]:
    """A user that does not run a merged line yet has no advice for it, so a new size could undo what it needs."""
    if proposal.is_revert:
        return
    cause = "A merged pull request has changed its {}, on a line that it shares. Not all of its users have that yet."
    for rival in _others(proposal).filter(HAS_SHARED_LINE, state=Proposal.State.MERGED, is_followed=True):
        for change in rival.changes:
            if change.outcome is None or any(user.outcome == "not_applied" for user in (change, *change.also)):
                yield _Line(rival, change, "proposed", cause)


def _declined(proposal: Proposal) -> Iterator[_Line]:
    """A no to one cluster's pull request holds for the others' schedules too."""
    cause = "A pull request with much the same {}, on a line that it shares, was closed or reverted."
    for rival in _elsewhere(proposal).filter(HAS_SHARED_LINE).exclude(ended_at=None):
        for change in rival.changes:
            if rival.state == Proposal.State.CLOSED or change.outcome in ("reverted", "reverted_in_git"):
                yield _Line(rival, change, "declined", cause)


def _is_much_the_same(old: ProposedChange, new: ProposedChange) -> bool:
    written = new.after.taking(old.before.differences(old.after), old.after)
    shares = intents.movements({"": written}, {"": new.after})
    return old.before == new.before and all(abs(share) < ASKS_AGAIN_AT for share in shares)


def _overlaps(proposal: Proposal, change: ProposedChange, line: _Line) -> bool:
    theirs = line.change
    is_same_place = not set(change.files).isdisjoint(theirs.files) and bool(change.resources & theirs.resources)
    return is_same_place and not line.users.isdisjoint(proposal.users_of(change))
