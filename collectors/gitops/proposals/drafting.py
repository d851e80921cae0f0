"""Making a proposal's edit, in a fresh checkout of its repository."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from collectors import options
from collectors.gitops import access, edits
from collectors.gitops.deployers.clusters import destinations_of
from collectors.gitops.editor.reading import InGit
from collectors.gitops.git import Git
from collectors.gitops.proposals import intents, placing
from collectors.gitops.proposals.editing import EditRequest
from collectors.gitops.proposals.intents import WorkloadIntent
from collectors.gitops.proposals.neighbourhood import Neighbourhood
from collectors.gitops.proposals.rivals import ASKS_AGAIN_AT
from collectors.gitops.values import Edited, Fleet
from collectors.models import Namespace, Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import ProposedChange, Rights, Sizes, fingerprint_of
from collectors.scratch import scratch_folder
from sizing.changes import Skip, WorkloadPlan
from sizing.selection import Selection
from sizing.values import Json, digest, quoted

PREFIX = "justright/"
_OWN_NAMESPACE_ONLY = Rights()
# These say that there is nothing to change. After any other cause, that is not known.
_CONCLUSIVE = (
    *("unchanged", "already_there", "git_differs", "declined", "proposed"),
    *("shared", "variable", "encrypted", "generated", "no_key", "never_edit"),
)


@dataclass(frozen=True)
class Draft:
    base: str | None  # the branch, and its commit
    parent: str
    edited: Edited
    intents: list[WorkloadIntent]  # of the workloads that change
    changes: list[ProposedChange]
    skipped: list[Skip]
    unchanged: list[WorkloadPlan]
    advice: Sizes
    doubts: Sequence[Skip] = ()  # what could not be worked out
    is_elsewhere: bool = False  # no listed repository holds its workloads
    rights: Rights = _OWN_NAMESPACE_ONLY

    @property
    def columns(self) -> Json:
        encoded = {f"{name}_json": encode(getattr(self, name)) for name in ("changes", "skipped", "advice")}
        return encoded | {"base": self.base, "diff": self.edited.diff, "proof": self.edited.proof or None}

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.base, self.edited.diff, self.changes)


def branch_of(proposal: Proposal) -> str:
    if proposal.number and proposal.branch:
        # The cluster may have been renamed since.
        return proposal.branch
    cluster = str(proposal.cluster.name)
    if ".." in cluster or cluster.endswith(".lock"):
        cluster = f"{cluster.replace('.', '-')}-{digest(cluster, 4)}"
    # No namespace has a dot in its name.
    return f"{PREFIX}{cluster}/{proposal.namespace}{'.revert' if proposal.is_revert else ''}"


def draft(
    proposal: Proposal, namespace: Namespace, git: Git, selection: Selection, rights: Rights, *, by_person: bool
) -> Draft:
    """Raises CannotEdit and ClusterError."""
    if proposal.is_revert:
        asked = intents.of_resizes(namespace, proposal.reverts)
    else:
        asked = intents.of_selection(namespace, selection)
    placed = placing.place(namespace, asked.wanted)
    here = placed.by_repository.get(str(proposal.repository), [])
    skipped = [*asked.skipped, *placed.strays]
    if not (proposal.is_revert or by_person):
        skipped += _declined(proposal, here)
    base, on_other_branches = _base(proposal, git, _without(here, skipped))
    skipped += on_other_branches
    wanted = _without(here, skipped)
    edited = Edited()
    changes: list[ProposedChange] = []
    neighbourhood = Neighbourhood()
    parent = ""
    if base:
        parent = git.fetch(f"refs/heads/{base}")
        with scratch_folder() as folder:
            git.check_out(parent, folder)
            if proposal.is_revert:
                wanted, refused = intents.reverts_in_git(wanted, read(folder, wanted))
                skipped += refused
            request = EditRequest(proposal, selection, rights, neighbourhood, by_person)
            edited, changes = request.edit(folder, wanted)
    skipped += edited.skipped
    unchecked = [skip for skip in edited.skipped if skip.is_unchecked]
    by_ref = {intent.ref: intent for intent in wanted}
    unknown = list(asked.unknown)
    if proposal.number and not (proposal.is_revert or by_person):
        unknown += _unknown_needs(proposal, changes, neighbourhood)
    return Draft(
        base=base,
        parent=parent,
        edited=edited,
        intents=[by_ref[ref] for ref in dict.fromkeys(change.workload for change in changes)],
        changes=changes,
        skipped=skipped,
        unchanged=asked.unchanged,
        advice=intents.sizes_of(asked.wanted),
        doubts=[*(skip for skip in skipped if skip.code not in _CONCLUSIVE), *unchecked, *unknown],
        is_elsewhere=bool(placed.strays) and not placed.by_repository,
        rights=rights,
    )


def read(checkout: Path, wanted: Sequence[WorkloadIntent]) -> list[InGit | Skip]:
    remotes = access.remotes_of(options.current().repositories)
    fleet = Fleet(destinations=destinations_of(options.current()))
    return edits.read(checkout, [intent.wanted for intent in wanted], remotes, fleet)


def _unknown_needs(
    proposal: Proposal, changes: Sequence[ProposedChange], neighbourhood: Neighbourhood
) -> Iterator[Skip]:
    """A line that was sized for another container is not sized again, or given up, while that one has no advice."""
    unadvised = {other.id for change in changes for other in change.also if other.standing == "unadvised"}
    for change in proposal.changes:
        sized_for = {other.id for other in change.also if other.standing == "advised"}
        if sized_for & unadvised or any(neighbourhood.without_advice_now(change)):
            cause = "Another container on its shared line has no advice just now."
            yield Skip(proposal.namespace, change.workload, change.container, "unchanged", cause)


def _without(wanted: Sequence[WorkloadIntent], skipped: Sequence[Skip]) -> list[WorkloadIntent]:
    refs = {one.workload for one in skipped}
    return [intent for intent in wanted if intent.ref not in refs]


def _declined(proposal: Proposal, wanted: Sequence[WorkloadIntent]) -> Iterator[Skip]:
    """The workloads whose last pull request was closed or reverted, and whose advice has hardly moved since."""
    pulls = Proposal.objects.filter(
        cluster=proposal.cluster, namespace=proposal.namespace, repository=proposal.repository, is_revert=False
    ).exclude(number=None)
    rows = [*pulls.defer("diff").order_by("opened_at"), *([proposal] if proposal.number else [])]
    last = {change.workload: (row, change) for row in rows for change in row.changes}
    for intent in (intent for intent in wanted if intent.ref in last):
        row, change = last[intent.ref]
        if row.state == Proposal.State.CLOSED:
            answer = "closed"
        elif change.outcome in ("reverted", "reverted_in_git"):
            answer = "reverted"
        else:
            continue
        moved = intents.movements(row.advice.get(str(intent.ref), {}), intent.sizes)
        if all(abs(share) < ASKS_AGAIN_AT for share in moved):
            cause = f"Pull request {row.number} was {answer}, and the advice has moved by less than a fifth since."
            yield intent.skip("declined", cause)


def _base(proposal: Proposal, git: Git, wanted: Sequence[WorkloadIntent]) -> tuple[str | None, list[Skip]]:
    """A pull request has one base: that of the open one, or else the branch that most of the workloads follow."""
    if not wanted:
        return None, []
    revisions = {i.ref: i.wanted.source.revision.removeprefix("refs/heads/") for i in wanted if i.wanted.source}
    refs = git.refs(*{f"refs/heads/{name}" for name in revisions.values() if name})
    branches, skipped = {}, []
    for ref, name in revisions.items():
        if name in ("", "HEAD") and refs.default:
            branches[ref] = refs.default
        elif f"refs/heads/{name}" in refs.commits and not name.startswith(PREFIX):
            branches[ref] = name
        else:
            cause = (
                f"Its source is pinned to {quoted(name or 'HEAD')}, which is no branch to merge into. "
                "Have it follow a branch, or use justright edit and then move the pin."
            )
            skipped.append(Skip(proposal.namespace, ref, None, "pinned", cause))
    counted = Counter(branches.values())
    base = proposal.base if proposal.number else max(counted, key=counted.__getitem__, default=None)
    for ref, name in branches.items():
        if name != base:
            cause = f"It follows the branch {name}, and this proposal is for {base}. Propose it by itself afterwards."
            skipped.append(Skip(proposal.namespace, ref, None, "other_branch", cause))
    return base if base in counted else None, skipped
