"""Making a proposal's edit, in a fresh checkout of its repository."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from collectors import options
from collectors.gitops import access, edits, surveying
from collectors.gitops.git import Git
from collectors.gitops.proposing import intents, placing
from collectors.gitops.proposing.intents import Intent
from collectors.gitops.values import Change, Edited
from collectors.models import Namespace, Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import ProposedChange, Sizes, Skipped
from collectors.scratch import scratch_folder
from sizing.patches.selection import Plan
from sizing.values import Json, digest, quoted

PREFIX = "justright/"
ASKS_AGAIN_AT = 0.2


@dataclass(frozen=True)
class Draft:
    base: str | None  # the branch, and its commit
    parent: str
    edited: Edited
    intents: list[Intent]  # of the workloads that change
    changes: list[ProposedChange]
    skipped: list[Skipped]
    unchanged: list[Plan]
    advice: Sizes

    @property
    def columns(self) -> Json:
        encoded = {f"{name}_json": encode(getattr(self, name)) for name in ("changes", "skipped", "advice")}
        return encoded | {"base": self.base, "diff": self.edited.diff}


def branch_of(proposal: Proposal) -> str:
    if proposal.number and proposal.branch:
        # The cluster may have been renamed since.
        return proposal.branch
    cluster = str(proposal.cluster.name)
    if ".." in cluster or cluster.endswith(".lock"):
        cluster = f"{cluster.replace('.', '-')}-{digest(cluster, 4)}"
    # No namespace has a dot in its name.
    return f"{PREFIX}{cluster}/{proposal.namespace}{'.revert' if proposal.is_revert else ''}"


def draft(proposal: Proposal, namespace: Namespace, git: Git) -> Draft:
    """Raises CannotEdit and ClusterError."""
    found = intents.of_proposal(namespace, proposal)
    placed = placing.place(namespace, found.wanted)
    here, skipped = placed.by_repository[str(proposal.repository)], [*found.skipped, *placed.strays]
    if not (proposal.is_revert or (proposal.user and proposal.state == Proposal.State.QUEUED)):
        skipped += _declined(proposal, here)
    base, elsewhere = _base(proposal, git, _without(here, skipped))
    skipped += elsewhere
    edited, parent, by_ref = Edited(), "", {intent.ref: intent for intent in _without(here, skipped)}
    if base:
        parent = git.fetch(f"refs/heads/{base}")
        with scratch_folder() as folder:
            git.check_out(parent, folder)
            remotes = access.remotes_of(options.current().repositories)
            fleet = surveying.fleet_of(str(proposal.repository))
            edited = edits.edit(folder, [intent.wanted for intent in by_ref.values()], remotes, fleet)
    skipped += [
        Skipped(skip.workload, skip.container, skip.code, skip.cause, mentions=skip.mentions) for skip in edited.skipped
    ]
    changes = [_priced(change, by_ref[change.workload]) for change in edited.changes]
    changed = [by_ref[ref] for ref in dict.fromkeys(change.workload for change in changes)]
    return Draft(base, parent, edited, changed, changes, skipped, found.unchanged, intents.sizes_of(found.wanted))


def _without(wanted: Sequence[Intent], skipped: Sequence[Skipped]) -> list[Intent]:
    refs = {one.workload for one in skipped}
    return [intent for intent in wanted if intent.ref not in refs]


def _declined(proposal: Proposal, wanted: Sequence[Intent]) -> Iterator[Skipped]:
    """The workloads whose last pull request was closed, and whose advice has hardly moved since."""
    pulls = Proposal.objects.filter(
        cluster=proposal.cluster, namespace=proposal.namespace, repository=proposal.repository, is_revert=False
    ).exclude(number=None)
    last = {change.workload: row for row in pulls.defer("diff").order_by("opened_at") for change in row.changes}
    for intent in wanted:
        if (row := last.get(intent.ref)) and row.state == Proposal.State.CLOSED:
            moved = intents.movements(row.advice.get(str(intent.ref), {}), intent.sizes)
            if all(abs(share) < ASKS_AGAIN_AT for share in moved):
                cause = f"Pull request {row.number} was closed, and the advice has moved by less than a fifth since."
                yield Skipped(intent.ref, None, "declined", cause)


def _base(proposal: Proposal, git: Git, wanted: Sequence[Intent]) -> tuple[str | None, list[Skipped]]:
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
            skipped.append(Skipped(ref, None, "pinned", cause))
    counted = Counter(branches.values())
    base = proposal.base if proposal.number else max(counted, key=counted.__getitem__, default=None)
    for ref, name in branches.items():
        if name != base:
            cause = f"It follows the branch {name}, and this proposal is for {base}. Propose it by itself afterwards."
            skipped.append(Skipped(ref, None, "other_branch", cause))
    return base if base in counted else None, skipped


def _priced(change: Change, intent: Intent) -> ProposedChange:
    team, saving = intent.wanted.workload.team, intent.savings.get(change.container)
    return ProposedChange(change.workload, change.container, change.files, change.before, change.after, team, saving)
