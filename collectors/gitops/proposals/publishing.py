"""Bringing a branch and its pull request in line with a draft. It can be cut short anywhere, and repeated."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from collectors.gitops import access
from collectors.gitops.forges.api import ForgeError
from collectors.gitops.forges.forge import Forge, PullRequest
from collectors.gitops.git import Branch, Git
from collectors.gitops.proposals import description, records, requests
from collectors.gitops.proposals.drafting import Draft, branch_of
from collectors.gitops.values import CannotEdit
from collectors.jobs import queue
from collectors.models import Proposal
from collectors.models.encoded import encode
from collectors.options import Repository

SCHEDULE = "schedule"  # its name in the activity log
_CLOCK_SKEW = timedelta(hours=1)


class Publisher:
    """Every method raises CannotEdit and ForgeError."""

    def __init__(self, proposal: Proposal, repository: Repository, git: Git, forge: Forge) -> None:
        self._proposal = proposal
        self._repository = repository
        self._git = git
        self._forge = forge
        self._owner = str(proposal.cluster.uid)

    def branch(self, base: str) -> Branch | None:
        """Returns the proposal's branch as the repository has it now, if it has it."""
        ref = f"refs/heads/{branch_of(self._proposal)}"
        return self._git.branch(ref, f"refs/heads/{base}") if ref in self._git.refs(ref).commits else None

    def is_own(self, branch: Branch) -> bool:
        return self._git.is_own(branch, self._owner)

    def recover(self) -> None:
        """Takes up a pull request that a crash has left unrecorded, even if it has ended since."""
        proposal = self._proposal
        pull = None
        if proposal.commit and proposal.edited_at:
            pull = self._forge.latest(branch_of(proposal), proposal.edited_at - _CLOCK_SKEW)
        if pull is None or self._earlier().filter(number=pull.number).exists():
            pull = self._forge.find(branch_of(proposal))
        if pull is None:
            return
        if known := self._earlier().filter(number=pull.number).first():
            queue.request(str(known.cluster.name), "proposal", str(known.pk), priority=True)
            raise CannotEdit(f"Pull request {pull.number} has been reopened. Try again to update that one.")
        if not proposal.commit and (branch := self.branch(pull.base)) and not self.is_own(branch):
            raise self._not_own()
        self._adopt(pull)

    def claim(self, base: str) -> Branch | None:
        """Returns what an earlier pull request has left of the branch, if nothing is lost by pushing over that."""
        branch = self.branch(base)
        if branch is None or branch.fork == branch.head or self.is_own(branch) or self._was_merged(branch):
            return branch
        raise self._not_own()

    def push(self, draft: Draft, selection_json: str, replacing: Branch | None) -> None:
        proposal = self._proposal
        message = description.commit_message(proposal, draft)
        committer = access.committer_of(self._repository)
        commit = self._git.commit(draft.parent, draft.edited.files, message, self._owner, committer)
        self._git.push(commit, branch_of(proposal), replacing.head if replacing else None)
        pushed = {"commit": commit, "pushed_selection_json": selection_json, "pushed_rights_json": encode(draft.rights)}
        records.store(proposal, draft.columns | pushed)

    def describe(self, draft: Draft) -> str | None:
        """Opens the pull request, or rewrites its description. Returns what the forge refused of a new one."""
        proposal = self._proposal
        text = description.description(proposal, draft)
        is_new = proposal.described is None
        is_created = proposal.number is None and self._create(str(draft.base), text)
        if not is_created and proposal.described != draft.fingerprint:
            self._forge.describe(proposal.number or 0, text)
        faults = " ".join(self._decorate(proposal.number or 0)) if is_new else ""
        records.store(proposal, {"described": draft.fingerprint})
        if is_new and proposal.user is None:
            requests.log_entry(proposal.cluster, proposal.namespace, requests.Asked(SCHEDULE, True), proposal).save()
        return faults or None

    def withdraw(self, number: int, draft: Draft) -> None:
        # This comes first, so that after a crash the closing is not taken for a person's.
        records.store(self._proposal, {"is_withdrawn": True})
        self._forge.close(number)
        records.store(self._proposal, draft.columns | {"commit": None, "base": self._proposal.base})
        with suppress(ForgeError):
            self._forge.comment(number, description.WITHDRAWN)

    def _create(self, base: str, text: str) -> bool:
        """Returns False if a pull request has come to exist since the search, and was taken up."""
        try:
            self._adopt(self._forge.create(branch_of(self._proposal), base, description.title(self._proposal), text))
        except ForgeError as error:
            if error.status in (409, 422):
                self.recover()
            if self._proposal.number is None:
                raise
            return False
        return True

    def _adopt(self, pull: PullRequest) -> None:
        now = timezone.now()
        facts = {
            "number": pull.number,
            # Pages link to it.
            "url": pull.url if pull.url.startswith(("https://", "http://")) else None,
            "base": pull.base,
            "branch": branch_of(self._proposal),
            "pushed_selection_json": self._proposal.selection_json,
            "pushed_rights_json": self._proposal.rights_json,
            "opened_at": now,
            "checked_at": now,
        }
        records.store(self._proposal, facts)

    def _decorate(self, number: int) -> Iterator[str]:
        """A wrong label or reviewer is no reason to have no pull request."""
        for name, add in (("labels", self._forge.add_labels), ("reviewers", self._forge.add_reviewers)):
            try:
                if getattr(self._repository, name):
                    add(number)
            except ForgeError as error:
                if error.is_transient:
                    raise
                yield f"Its {name} could not be set. {error}"

    def _was_merged(self, branch: Branch) -> bool:
        number = self._earlier().order_by("-opened_at").values_list("number", flat=True).first()
        if number is None or (pull := self._forge.get(number)).state != "merged":
            return False
        return self._git.fetch(self._forge.merged_head(pull)) == branch.head

    def _earlier(self) -> QuerySet[Proposal]:
        proposal = self._proposal
        return Proposal.objects.filter(repository=proposal.repository, branch=branch_of(proposal)).exclude(number=None)

    def _not_own(self) -> CannotEdit:
        return CannotEdit(
            f"The branch {branch_of(self._proposal)} has a commit that is not from this Justright, and is never "
            "overwritten. Merge or delete the branch, and ask again."
        )
