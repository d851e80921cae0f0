"""What a branch or a merge really changes, found by rendering the files before and after it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collectors.gitops import masking
from collectors.gitops.editor.reading import InGit
from collectors.gitops.forges.forge import Forge, PullRequest
from collectors.gitops.git import Branch, Git
from collectors.gitops.proposals import drafting, intents, placing
from collectors.gitops.proposals.intents import WorkloadIntent
from collectors.gitops.proposals.neighbourhood import Neighbourhood
from collectors.gitops.values import CannotEdit
from collectors.kube.gateway import ClusterError
from collectors.models import Namespace, Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import ContainerId, ProposedChange, ReachedChange
from collectors.scratch import scratch_folder
from sizing.advice import mesh
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.changes import Skip
from sizing.ledger.resizes import Size
from sizing.patches.savings import savings_of
from sizing.values import Json
from sizing.workloads import POD_LEVEL, Ref


class Merge(NamedTuple):
    start: str  # the base just before it, and just after
    end: str
    branch: Branch
    is_the_branch: bool  # it changed what the branch changed, and no more


def merge_of(pull: PullRequest, forge: Forge, git: Git) -> Merge:
    """What reached the base may differ from the branch: a person may edit a merge commit, and a rebase drops those."""
    head = git.fetch(forge.merged_head(pull))
    commit = git.fetch(pull.merge_commit, depth=2) if pull.merge_commit else head
    parents = git.parents(commit)
    if commit == head:
        # After a fast-forward, Git no longer tells where the branch began.
        if pull.base_commit is None:
            raise CannotEdit("The forge does not say into which commit it was merged.")
        branch = git.branch(head, pull.base_commit)
        start = branch.fork
    elif len(parents) > 1:
        branch = git.branch(head, parents[0])
        start = parents[0]
    else:
        branch = git.branch(head, commit)
        start = git.before_copies(commit, branch)
    return Merge(start, commit, branch, is_the_branch=git.change_id(start, commit) == git.change_id(*branch))


def between(proposal: Proposal, namespace: Namespace, git: Git, start: str, end: str) -> Json:
    """Returns the proposal's diff and changes from one commit to the other. Raises CannotEdit and ClusterError."""
    workloads = _workloads(proposal, namespace)
    changed_files = git.changed_files(start, end)
    # What is known of a workload that has left the cluster stays, since its files can't be found any more.
    present = {intent.ref for intent in workloads}
    changes = [change for change in proposal.changes if change.workload not in present]
    shown_files = {file for change in changes for file in change.files} & changed_files
    with scratch_folder() as old, scratch_folder() as new:
        git.check_out(start, old)
        git.check_out(end, new)
        befores = _read(proposal, old, workloads)
        afters = _read(proposal, new, workloads)
        for intent in workloads:
            if (before := befores.get(intent.ref)) and (after := afters.get(intent.ref)):
                files = (before.files | after.files) & changed_files
                changes += _changes(proposal, _snapshot(intent, before), _snapshot(intent, after), files)
                shown_files |= files
        changes = _with_others(proposal, changes, old, new)
        diffs = [masking.masked_diff(name, _content(old / name), _content(new / name)) for name in sorted(shown_files)]
    changes.sort(key=lambda change: (change.workload, change.container))
    read_back: Json = {"diff": "".join(diffs), "changes_json": encode(changes)}
    # The proof was of Justright's own edit.
    return read_back if read_back["diff"] == proposal.diff and not proposal.is_amended else read_back | {"proof": None}


def since_merge(proposal: Proposal, namespace: Namespace, git: Git, tip: str) -> Json:
    """Returns the proposal's changes, each with what the base has in its place. Raises CannotEdit and ClusterError."""
    changed = {change.workload for change in proposal.changes}
    workloads = [intent for intent in _workloads(proposal, namespace) if intent.ref in changed]
    with scratch_folder() as folder:
        git.check_out(tip, folder)
        sizes = {
            intent.ref: _sizes(_snapshot(intent, in_git))
            for intent, in_git in zip(workloads, drafting.read(folder, workloads), strict=True)
            if isinstance(in_git, InGit)
        }
    changes = []
    for change in proposal.changes:
        if size := sizes.get(change.workload, {}).get(change.container):
            also = tuple(_with_line(other, size) for other in change.also)
            change = replace(change, in_git=None if change.is_in(size) else size, also=also)
        changes.append(change)
    return {"changes_json": encode(changes)}


def _with_line(other: ReachedChange, size: Size) -> ReachedChange:
    """Takes what the base has for the container whose line it shares."""
    in_git = other.after.taking(other.before.differences(other.after), size)
    return replace(other, in_git=None if other.is_in(in_git) else in_git)


def _with_others(proposal: Proposal, changes: list[ProposedChange], old: Path, new: Path) -> list[ProposedChange]:
    """Reads the other users of shared lines too. One that can't be read is taken to follow its line."""
    neighbourhood = Neighbourhood()
    workloads = _others_workloads(proposal, changes, neighbourhood)
    befores = _sizes_in(old, workloads)
    afters = _sizes_in(new, workloads)

    def reached_by(change: ProposedChange) -> Iterator[ReachedChange]:
        for other in change.also:
            following = other.after.taking(other.before.differences(other.after), change.after)
            read = replace(other, before=befores.get(other.id, other.before), after=afters.get(other.id, following))
            if read == other:
                yield other
            elif read.resources:
                yield neighbourhood.repriced(read)

    return [replace(change, also=tuple(reached_by(change))) for change in changes]


def _others_workloads(
    proposal: Proposal, changes: Sequence[ProposedChange], neighbourhood: Neighbourhood
) -> list[WorkloadIntent]:
    others = [other for change in changes for other in change.also]
    workloads = []
    for cluster, name in dict.fromkeys((other.cluster, other.namespace) for other in others):
        if namespace := neighbourhood.namespace(cluster, name):
            known = proposal.changes_in(cluster, name)
            refs = {change.workload for change in known}
            snapshots = neighbourhood.snapshots(cluster, name)
            blanks = [
                WorkloadIntent.blank(name, snapshots[ref]).with_blocks(known) for ref in sorted(refs & snapshots.keys())
            ]
            # The error would name a cluster that the proposal's readers may not see.
            with suppress(ClusterError):
                workloads += placing.place(namespace, blanks).by_repository.get(str(proposal.repository), [])
    return workloads


def _sizes_in(checkout: Path, workloads: Sequence[WorkloadIntent]) -> dict[ContainerId, Size]:
    answers = drafting.read(checkout, workloads) if workloads else []
    return {
        (intent.wanted.cluster, intent.wanted.namespace, intent.ref, container): size
        for intent, in_git in zip(workloads, answers, strict=True)
        if isinstance(in_git, InGit)
        for container, size in _sizes(_snapshot(intent, in_git)).items()
    }


def _workloads(proposal: Proposal, namespace: Namespace) -> list[WorkloadIntent]:
    """All of the namespace's in this repository, since a reviewer may change any."""
    everything = [WorkloadIntent.blank(namespace.name, snapshot) for snapshot in intents.snapshots_of(namespace)]
    known = proposal.changes
    placed = placing.place(namespace, [intent.with_blocks(known) for intent in everything])
    changed = {change.workload for change in proposal.changes}
    for stray in placed.strays:
        if stray.workload in changed:
            raise CannotEdit(f"{stray.workload}: {stray.cause}")
    return placed.by_repository.get(str(proposal.repository), [])


def _read(proposal: Proposal, checkout: Path, workloads: Sequence[WorkloadIntent]) -> dict[Ref, InGit]:
    """Leaves out a workload that can't be read, unless the proposal is known to change it."""
    changed = {change.workload for change in proposal.changes}
    answers = drafting.read(checkout, workloads)
    for answer in answers:
        if isinstance(answer, Skip) and answer.workload in changed:
            raise CannotEdit(f"{answer.workload}: {answer.cause}")
    return {answer.workload.ref: answer for answer in answers if isinstance(answer, InGit)}


def _snapshot(intent: WorkloadIntent, in_git: InGit) -> WorkloadSnapshot:
    return mesh.in_template(replace(intent.snapshot, workload=in_git.workload))


def _sizes(snapshot: WorkloadSnapshot) -> dict[str, Size]:
    """An operator's resource has sizes too, although it has no template."""
    workload = snapshot.workload
    sizes = {container.name: Size.of(container) for container in workload.containers if not container.copy_of}
    return sizes | {POD_LEVEL: Size.of(workload.pod_level)}


def _changes(
    proposal: Proposal, before: WorkloadSnapshot, after: WorkloadSnapshot, files: frozenset[str]
) -> Iterator[ProposedChange]:
    workload = before.workload
    known = {change.container: change for change in proposal.changes if change.workload == workload.ref}
    old = _sizes(before)
    new = {name: size for name, size in _sizes(after).items() if old.get(name, size) != size}
    savings = savings_of(before, new)
    for name, size in new.items():
        change = known.get(name) or ProposedChange(workload.ref, name, (), Size(), Size(), workload.team)
        if (change.before, change.after) != (old[name], size):
            change = replace(change, before=old[name], after=size, saving=savings.get(name))
        yield replace(change, files=tuple(sorted(set(change.files).intersection(files) or files)))


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None
