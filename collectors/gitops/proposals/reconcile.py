"""Reconciling one proposal: its state is worked out afresh from what was asked, what the forge has and what runs.

No step relies on having seen an event, so a run may be cut short anywhere, and anything may happen between two runs.
"""

import logging
from datetime import timedelta
from functools import cached_property

from django.utils import timezone

from collectors import options
from collectors.gitops import access, git, repositories
from collectors.gitops.forges.api import ForgeError
from collectors.gitops.forges.forge import Forge, PullRequest
from collectors.gitops.git import Branch, Git, GitError
from collectors.gitops.proposals import (
    description,
    drafting,
    intents,
    outdated,
    readback,
    records,
    requests,
    rivals,
    rollouts,
)
from collectors.gitops.proposals.drafting import Draft
from collectors.gitops.proposals.outdated import WORTH_A_PUSH, UnsafeCut
from collectors.gitops.proposals.publishing import Publisher
from collectors.gitops.values import CannotEdit
from collectors.jobs import clock, queue
from collectors.jobs.lease import OUTAGES
from collectors.jobs.registry import Run
from collectors.kube.gateway import ClusterError, Unreachable
from collectors.models import Namespace, Proposal
from collectors.models.encoded import encode
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST, Rights
from collectors.options import Repository
from sizing.selection import Selection

log = logging.getLogger(__name__)
State = Proposal.State
RETRIES_OF_A_DIFF = 3
EDITED_AGAIN_AFTER = timedelta(days=1)
AMENDED = "Someone else has pushed to its branch, so Justright leaves that alone."
CHANGED = "The advice or the files have changed since the diff that was confirmed, so nothing was pushed."


class CannotUpdate(CannotEdit):
    """The repository and the forge answer, and the pull request must stay as it is."""


def run(job: Run) -> None:
    proposal = Proposal.objects.select_related("cluster").filter(pk=int(job.key)).first()
    if proposal is None or (proposal.state != State.QUEUED and proposal.number is None):
        return
    records.store(proposal, {"checked_at": timezone.now()})
    try:
        repository = _listed_repository(proposal)
        with git.opened(access.remote_of(repository)) as local:
            Reconciler(proposal, repository, local, is_prompted=job.priority).reconcile()
    except (CannotEdit, ForgeError, ClusterError) as error:
        log.log(
            logging.DEBUG if job.failures or proposal.reason else logging.WARNING, "Proposal %s: %s", job.key, error
        )
        if isinstance(error, ForgeError | GitError):
            queue.request(job.cluster, "repository", str(proposal.repository))
        is_awaited = proposal.state == State.QUEUED and (proposal.push or job.failures < RETRIES_OF_A_DIFF)
        if is_awaited and _is_transient(error):
            records.store(proposal, {}, {"reason": f"{error} Justright keeps trying."})
            raise Unreachable(str(error), getattr(error, "retry_after", None)) from None
        _note_failure(proposal, str(error))
    except OUTAGES:
        raise
    except Exception:
        log.exception("Proposal %s failed", job.key)
        _note_failure(proposal, "Justright failed. Its log has the cause.")


def _listed_repository(proposal: Proposal) -> Repository:
    repository = repositories.find(options.current().repositories, proposal.repository or "")
    if repository is None:
        raise CannotEdit(f"{proposal.repository} is not listed in --repositories any more.")
    if repository.url != proposal.repository:
        # The operator has spelled it differently since.
        Proposal.objects.filter(repository=proposal.repository).update(repository=repository.url)
        proposal.repository = repository.url
    return repository


def _is_transient(error: Exception) -> bool:
    return error.is_transient if isinstance(error, ForgeError | GitError) else isinstance(error, Unreachable)


def _note_failure(proposal: Proposal, cause: str) -> None:
    if proposal.state == State.QUEUED:
        records.fail(proposal, cause)
    elif proposal.state == State.OPEN:
        records.store(proposal, {}, {"reason": cause})
    elif proposal.state == State.MERGED and proposal.base_commit is None:
        records.store(proposal, {"obstacle": f"What the merge changed can't be read, so this may differ. {cause}"})
        rollouts.follow(proposal)


class Reconciler:
    """Raises CannotEdit, ForgeError and ClusterError."""

    def __init__(self, proposal: Proposal, repository: Repository, local: Git, *, is_prompted: bool) -> None:
        self._proposal = proposal
        self._repository = repository
        self._git = local
        self._is_prompted = is_prompted
        self._branch: Branch | None = None
        self._had_warning = proposal.warning is not None
        self._cuts: dict[str, list[UnsafeCut]] = {}  # by the fingerprint of the changes

    def reconcile(self) -> None:
        proposal = self._proposal
        if proposal.state == State.MERGED:
            self._follow_merge()
            return
        if proposal.has_open_pull_request:
            # The page warns even while the forge is down.
            self._warn()
        if proposal.number is None and proposal.push and not requests.why_no_push(proposal.repository):
            self._publisher.recover()
            if proposal.number:
                # What it holds is read from its branch.
                records.store(proposal, {"commit": None})
        if proposal.number:
            self._observe()
        if proposal.state == State.MERGED:
            self._follow_merge()
        elif proposal.state == State.QUEUED and not proposal.push:
            self._show_diff()
        elif proposal.state in (State.QUEUED, State.OPEN):
            self._update()

    # What the forge has.

    def _observe(self) -> None:
        proposal = self._proposal
        pull = self._pull_request()
        records.mirror(proposal, pull)
        if pull.state != "open" or pull.head == proposal.commit:
            return
        if self._branch is None:
            self._branch = self._publisher.branch(pull.base)
        if self._branch is None:
            return
        is_amended = not self._publisher.is_own(self._branch)
        if proposal.obstacle and is_amended == proposal.is_amended and not self._may_retry():
            return
        records.store(proposal, {"is_amended": is_amended})
        try:
            columns = readback.between(proposal, self._namespace, self._git, *self._branch)
        except CannotEdit as error:
            records.store(proposal, {"obstacle": f"What its branch changes can't be read, so this may differ. {error}"})
            if is_amended:
                # No edit follows, so this is the attempt that the next one waits after.
                records.store(proposal, {"edited_at": timezone.now()})
        else:
            records.store(proposal, columns | {"commit": self._branch.head, "obstacle": None})

    def _pull_request(self) -> PullRequest:
        """One that was deleted counts as closed. A token without rights gets 404 too, but also for the search."""
        proposal = self._proposal
        number = proposal.number or 0
        try:
            return self._forge.get(number)
        except ForgeError as error:
            if error.status != 404 or ((listed := self._forge.find(str(proposal.branch))) and listed.number == number):
                raise
        return PullRequest(number, proposal.url or "", "closed", proposal.base or "", None)

    def _follow_merge(self) -> None:
        proposal = self._proposal
        if proposal.base_commit is None:
            self._read_merge(self._forge.get(proposal.number or 0))
        rollouts.follow(proposal)
        ref = f"refs/heads/{proposal.base}"
        if proposal.is_followed and self._git.refs(ref).commits.get(ref) not in (None, proposal.base_commit):
            tip = self._git.fetch(ref)
            columns = readback.since_merge(proposal, self._namespace, self._git, tip)
            records.store(proposal, columns | {"base_commit": tip})
            rollouts.follow(proposal)

    def _read_merge(self, pull: PullRequest) -> None:
        proposal = self._proposal
        merge = readback.merge_of(pull, self._forge, self._git)
        is_own = merge.is_the_branch and self._publisher.is_own(merge.branch)
        records.store(proposal, {"is_amended": not is_own})
        facts = {"commit": merge.branch.head, "base_commit": merge.end, "obstacle": None, "is_followed": True}
        if not (is_own and merge.branch.head == proposal.commit):
            facts |= readback.between(proposal, self._namespace, self._git, merge.start, merge.end)
        records.store(proposal, facts)

    # What was asked.

    def _show_diff(self) -> None:
        draft = self._draft(self._proposal.selection, self._proposal.rights, by_person=True)
        self._finish_unpushed(draft, requests.why_no_push(self._proposal.repository))

    def _update(self) -> None:
        """Carries out the request that waits, or else keeps the pull request current."""
        proposal = self._proposal
        is_asked = proposal.state == State.QUEUED
        try:
            if is_asked:
                self._carry_out()
            elif self._is_due():
                self._keep_current()
        except CannotUpdate as refusal:
            if is_asked:
                records.fail(proposal, str(refusal))
            else:
                records.store(proposal, {"obstacle": str(refusal)})
        except (CannotEdit, ClusterError) as error:
            if is_asked:
                raise
            records.store(proposal, {"obstacle": f"It can't be kept current. {error}"})
        finally:
            rivals.release(proposal)
        if proposal.state == State.OPEN:
            self._report()

    def _carry_out(self) -> None:
        proposal = self._proposal
        self._check_may_push()
        draft = self._draft(proposal.selection, proposal.rights, by_person=proposal.user is not None)
        is_as_seen = proposal.seen in (None, draft.fingerprint)
        if proposal.number is None:
            if not draft.edited.files:
                self._finish_unpushed(draft, None)
                return
            if not is_as_seen:
                unpushed = {"state": State.READY, "push": False, "reason": CHANGED}
                records.finish(proposal, draft.columns | unpushed, CHANGED)
                return
            # If the push fails, people still see what it held.
            records.store(proposal, {}, draft.columns)
            self._branch = self._publisher.claim(str(draft.base))
        elif not is_as_seen:
            raise CannotUpdate(CHANGED)
        elif not draft.edited.files and not _is_as_pushed(proposal):
            cause = next((f" {skip.workload}: {skip.cause}" for skip in draft.skipped), "")
            raise CannotUpdate(f"Nothing could be edited, so the pull request stays as it was.{cause}")
        self._publish(draft, proposal.selection_json, tolerance=0)

    def _keep_current(self) -> None:
        proposal = self._proposal
        self._check_may_push()
        draft = self._draft(proposal.pushed_selection, proposal.pushed_rights, by_person=False)
        self._publish(draft, proposal.pushed_selection_json, tolerance=WORTH_A_PUSH)

    def _check_may_push(self) -> None:
        proposal = self._proposal
        if obstacle := requests.why_no_push(proposal.repository):
            raise CannotUpdate(obstacle)
        if proposal.number is None:
            return
        same_branch = Proposal.objects.filter(repository=proposal.repository, branch=proposal.branch)
        if newer := same_branch.filter(HAS_OPEN_PULL_REQUEST, number__gt=proposal.number).first():
            raise CannotUpdate(f"Pull request {newer.number} is open from the same branch, and Justright updates that.")
        self._branch = self._branch or self._publisher.branch(str(proposal.base))
        if self._branch and not self._publisher.is_own(self._branch):
            raise CannotUpdate(f"{AMENDED} Try again once it is merged, or closed and its branch deleted.")

    def _publish(self, draft: Draft, selection_json: str, *, tolerance: float) -> None:
        proposal = self._proposal
        if proposal.number:
            _check_nothing_is_dropped_in_doubt(proposal, draft)
            if self._forge.get(proposal.number).state != "open":
                # It has ended during the edit. The next run starts from that.
                queue.request(str(proposal.cluster.name), "proposal", str(proposal.pk), priority=self._is_prompted)
                return
            if not draft.edited.files:
                self._withdraw(proposal.number, draft)
                return
        faults = None
        if not self._has_already(draft, tolerance):
            self._publisher.push(draft, selection_json, self._branch)
        if proposal.fingerprint == draft.fingerprint:
            pushed = {"pushed_selection_json": selection_json, "pushed_rights_json": encode(draft.rights)}
            records.store(proposal, draft.columns | pushed)
            faults = self._publisher.describe(draft)
        records.store(proposal, {"obstacle": faults, "is_withdrawn": False})
        if proposal.state == State.QUEUED or proposal.is_revert:
            left_out = " ".join(f"{doubt.workload}: {doubt.cause}" for doubt in draft.doubts[:5] if proposal.is_revert)
            records.finish(proposal, {"state": State.OPEN}, left_out or None)

    def _has_already(self, draft: Draft, tolerance: float) -> bool:
        """Whether the branch has the draft's values, or nearly. A push resets reviews and checks."""
        proposal = self._proposal
        if not (proposal.number and self._branch and self._branch.head == proposal.commit):
            return False
        if proposal.fingerprint != draft.fingerprint:
            old, new = (
                {str(key): change.after for key, change in proposal.each_once(changes).items()}
                for changes in (proposal.changes, draft.changes)
            )
            is_near = old.keys() == new.keys() and all(abs(share) < tolerance for share in intents.movements(old, new))
            if not (tolerance and is_near and proposal.described == proposal.fingerprint):
                return False
        return self._git.applies_to(self._branch, draft.parent)

    def _withdraw(self, number: int, draft: Draft) -> None:
        proposal = self._proposal
        if proposal.is_reopened:
            raise CannotUpdate("Justright finds nothing left to change. It stays open, since a person reopened it.")
        self._publisher.withdraw(number, draft)
        if proposal.state == State.QUEUED or proposal.is_revert:
            records.finish(proposal, {"state": State.OPEN})
        records.mirror(proposal, PullRequest(number, proposal.url or "", "closed", proposal.base or "", None))

    def _finish_unpushed(self, draft: Draft, reason: str | None) -> None:
        state = State.READY if draft.edited.files else State.EMPTY
        repository = None if draft.is_elsewhere else self._proposal.repository
        records.finish(self._proposal, draft.columns | {"state": state, "reason": reason, "repository": repository})

    # What runs.

    def _warn(self) -> list[UnsafeCut]:
        proposal = self._proposal
        if proposal.fingerprint not in self._cuts:
            self._cuts[proposal.fingerprint] = outdated.unsafe_cuts(proposal)
        cuts = self._cuts[proposal.fingerprint]
        warning = " ".join(f"{cut.workload}, {cut.container or 'the pod'}: {cut.why}" for cut in cuts[:5])
        records.store(proposal, {"warning": warning or None})
        return cuts

    def _is_due(self) -> bool:
        """An open pull request is edited again each day, and sooner if something is wrong with it."""
        proposal = self._proposal
        # By a clock that has leapt ahead, an OOM kill no longer holds the advice back.
        if proposal.is_amended or proposal.cluster.stale or not clock.is_steady(timezone.now()):
            return False
        if proposal.warning and not self._had_warning:
            return True
        if not self._may_retry():
            return False
        is_undescribed = proposal.described not in ("", proposal.fingerprint)
        if proposal.warning or proposal.obstacle or is_undescribed or self._since_edit() > EDITED_AGAIN_AFTER:
            return True
        if proposal.is_revert:
            return self._is_prompted or proposal.not_done is not None
        return outdated.has_advice_moved(proposal, self._namespace, in_any_way=self._is_prompted)

    def _report(self) -> None:
        """Says what is wrong with the open pull request: on its page, and once in a comment if a cut is unsafe."""
        proposal = self._proposal
        cuts = self._warn()
        reason = proposal.obstacle or (AMENDED if proposal.is_amended else None)
        workloads = {cut.workload for cut in cuts}.union(proposal.warned)
        if reason and len(workloads) > len(proposal.warned) and not requests.why_no_push(proposal.repository):
            try:
                self._forge.comment(proposal.number or 0, description.warning_comment(cuts, reason))
                records.store(proposal, {"warned_json": encode(sorted(workloads))})
            except ForgeError as error:
                reason += f" The warning could not be added as a comment. {error}"
        records.store(proposal, {}, {"reason": reason})

    def _may_retry(self) -> bool:
        return self._is_prompted or self._since_edit().total_seconds() > options.current().slow_interval

    def _since_edit(self) -> timedelta:
        # A clock that ran ahead for a moment must not hold the next edit back.
        return abs(timezone.now() - (self._proposal.edited_at or self._proposal.created_at))

    def _draft(self, selection: Selection, rights: Rights, *, by_person: bool) -> Draft:
        records.store(self._proposal, {"edited_at": timezone.now()})
        return drafting.draft(self._proposal, self._namespace, self._git, selection, rights, by_person=by_person)

    @cached_property
    def _namespace(self) -> Namespace:
        proposal = self._proposal
        if namespace := proposal.cluster.namespaces.filter(name=proposal.namespace).first():
            return namespace
        raise CannotEdit(f"The namespace {proposal.namespace} no longer exists.")

    @cached_property
    def _forge(self) -> Forge:
        return access.forge_of(self._repository)

    @cached_property
    def _publisher(self) -> Publisher:
        return Publisher(self._proposal, self._repository, self._git, self._forge)


def _is_as_pushed(proposal: Proposal) -> bool:
    """Whether the request is the pull request's. Someone who may change less must not empty it by asking."""
    is_shared = any(change.also for change in proposal.changes)
    has_less_right = is_shared and not proposal.rights.all_areas >= proposal.pushed_rights.all_areas
    return proposal.selection_json == proposal.pushed_selection_json and not has_less_right


def _check_nothing_is_dropped_in_doubt(proposal: Proposal, draft: Draft) -> None:
    for change in proposal.changes:
        for doubt in draft.doubts:
            if doubt.workload == change.workload and doubt.container in (None, change.container):
                raise CannotUpdate(
                    f"Its change to {change.workload} can't be worked out now, so it stays as it was. {doubt.cause}"
                )
