"""Proposals: edits of a repository, from the diff to the pull request and the rollout."""

from collections.abc import Iterable
from typing import Literal

from django.db import models
from django.utils import timezone
from msgspec.structs import replace

from collectors import options
from collectors.models.clusters import Cluster
from collectors.models.encoded import Decoded
from sizing.changes import Skip
from sizing.ledger.resizes import Size
from sizing.selection import Selection
from sizing.values import Resources, Value, digest
from sizing.workloads import Ref

Sizes = dict[str, dict[str, Size]]  # by workload and container
ChangeOutcome = Literal[
    "not_applied",  # the cluster still has the old values
    "no_pod",  # it has the new ones, and no pod has run with them
    "running",
    "superseded",  # it ran, and a later resize has followed
    "regressed",
    "reverted",  # in the cluster
    "reverted_in_git",  # before it reached the cluster
    "overtaken",  # other values came in its place, or its workload is gone
]
SAVES_NOTHING: tuple[ChangeOutcome, ...] = ("regressed", "reverted", "reverted_in_git", "overtaken")


class ProposedChange(Value, frozen=True):
    workload: Ref
    container: str  # POD_LEVEL for a pod's own resources
    files: tuple[str, ...]
    before: Size
    after: Size
    team: str | None = None
    saving: Resources | None = None  # over all running pods; None for a Job or a CronJob
    outcome: ChangeOutcome | None = None  # None until it is merged
    in_git: Size | None = None  # what the base branch has had since the merge, if that is not `after`

    def is_in(self, size: Size) -> bool:
        """Whether the size has the new values, whatever its other values are."""
        return all(size[field] == self.after[field] for field in self.before.differences(self.after))

    def is_undone_in(self, size: Size) -> bool:
        return all(size[field] == self.before[field] for field in self.before.differences(self.after))

    @property
    def monthly_saving(self) -> float | None:
        if self.saving is None:
            return None
        return round(options.current().prices.monthly(self.saving.cpu or 0, self.saving.memory or 0), 2) + 0.0


class Proposal(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"  # the schedule has asked, and its repository has max_open pull requests
        QUEUED = "queued"
        READY = "ready"  # it has a diff, and was not pushed
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"
        EMPTY = "empty"
        FAILED = "failed"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    namespace = models.TextField()
    repository = models.TextField(null=True)  # its listed URL; null if no listed repository holds the workloads
    is_revert = models.BooleanField(default=False)
    state = models.TextField(choices=State, default=State.QUEUED)
    reason = models.TextField(null=True)  # why it failed, waits, is not kept current or does not run
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)  # moves whenever something that is shown changes

    # What was asked for last.
    user = models.TextField(null=True)  # null for the schedule
    push = models.BooleanField(default=False)
    selection_json = models.TextField(default="{}")
    reverts_json = models.TextField(default="[]")
    requests = models.IntegerField(default=0)  # counts them, so that a job notices one that came while it ran
    seen = models.TextField(null=True)  # the fingerprint of the diff that the person confirmed, if they saw one
    not_done = models.TextField(null=True)  # why the request is not in its pull request
    scheduled_at = models.DateTimeField(null=True)

    # The edit.
    edited_at = models.DateTimeField(null=True)
    advice_json = models.TextField(default="{}")
    diff = models.TextField(default="")
    proof = models.TextField(null=True)  # what the rendering of Justright's own edit covered
    changes_json = models.TextField(default="[]")
    skipped_json = models.TextField(default="[]")

    # The pull request.
    base = models.TextField(null=True)
    branch = models.TextField(null=True)
    pushed_selection_json = models.TextField(default="{}")
    commit = models.TextField(null=True)  # the one that `diff` describes
    described = models.TextField(null=True)  # the fingerprint that its description is about
    is_amended = models.BooleanField(default=False)  # someone else has changed the branch
    is_reopened = models.BooleanField(default=False)
    is_withdrawn = models.BooleanField(default=False)  # Justright closes it, so it does not count as declined
    obstacle = models.TextField(null=True)  # why it could not be read, or kept current, at the last attempt
    warning = models.TextField(null=True)  # which of its decreases are no longer advised
    warned_json = models.TextField(default="[]")
    number = models.IntegerField(null=True)
    url = models.TextField(null=True)
    opened_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)  # when it was merged or closed

    # The rollout.
    base_commit = models.TextField(null=True)  # the commit of the base that was read last; null until the merge is read
    running = models.BooleanField(null=True)  # null unless it is merged
    is_followed = models.BooleanField(default=False)  # it is merged, and some of its values are still to arrive
    waiting_json = models.TextField(default="[]")
    stalled_at = models.DateTimeField(null=True)  # set while it is merged, and overdue in the cluster

    selection = Decoded("selection_json", Selection)
    pushed_selection = Decoded("pushed_selection_json", Selection)
    reverts = Decoded("reverts_json", list[int])  # the resizes that it takes back
    advice = Decoded("advice_json", Sizes)  # the sizes that the edit aimed at, even where it skipped a workload
    changes = Decoded("changes_json", list[ProposedChange])
    skipped = Decoded("skipped_json", list[Skip])
    warned = Decoded("warned_json", list[Ref])  # the workloads of the last warning in a comment
    waiting = Decoded("waiting_json", list[Ref])  # the workloads that don't run its merged values yet

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["cluster", "namespace"], name="proposals_by_namespace")]

    @property
    def has_open_pull_request(self) -> bool:
        return self.number is not None and self.ended_at is None

    @property
    def standing_changes(self) -> list[ProposedChange]:
        """Leaves out what regressed, was taken back or never arrived."""
        return [change for change in self.changes if change.outcome not in SAVES_NOTHING]

    @property
    def monthly_saving(self) -> float | None:
        if all(change.saving is None for change in self.changes):
            return None
        return round(sum(change.monthly_saving or 0 for change in self.standing_changes), 2) + 0.0

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.base, self.diff, self.changes)


class RepositoryStatus(models.Model):
    """The last check of a listed repository, its forge and its token."""

    url = models.TextField(primary_key=True)
    fault = models.TextField(null=True)
    checked_at = models.DateTimeField()


def fingerprint_of(base: str | None, diff: str, changes: Iterable[ProposedChange]) -> str:
    """Identifies an edit. Its saving plays no part, since that moves with the replicas."""
    return digest((base, diff, [replace(change, saving=None, team=None) for change in changes]))


# While a proposal is queued for an update, its pull request is still open.
HAS_OPEN_PULL_REQUEST = models.Q(number__isnull=False, ended_at=None)
