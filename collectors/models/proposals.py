"""Proposals: edits of a repository, from the diff to the pull request and the rollout."""

from django.db import models
from django.utils import timezone

from collectors import options
from collectors.models.clusters import Cluster
from collectors.models.encoded import Decoded
from sizing.ledger.resizes import Size
from sizing.mentions import Mention
from sizing.patches.selection import Selection
from sizing.values import Resources, Value
from sizing.workloads import Ref

Sizes = dict[str, dict[str, Size]]  # by workload and container


class ProposedChange(Value, frozen=True):
    workload: Ref
    container: str  # POD_LEVEL for a pod's own resources
    files: tuple[str, ...]
    before: Size
    after: Size
    team: str | None = None
    saving: Resources | None = None  # over all running pods; None for a Job or a CronJob

    @property
    def monthly_saving(self) -> float | None:
        if self.saving is None:
            return None
        return round(options.current().prices.monthly(self.saving.cpu or 0, self.saving.memory or 0), 2) + 0.0


class Skipped(Value, frozen=True):
    workload: Ref
    container: str | None  # None for the whole workload
    code: str
    cause: str
    held_back_by: tuple[str, ...] = ()
    mentions: tuple[Mention, ...] = ()  # what the cause leaves out, since it may concern other teams


class Proposal(models.Model):
    class State(models.TextChoices):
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
    scheduled_at = models.DateTimeField(null=True)

    # The edit.
    edited_at = models.DateTimeField(null=True)
    advice_json = models.TextField(default="{}")
    diff = models.TextField(default="")
    changes_json = models.TextField(default="[]")
    skipped_json = models.TextField(default="[]")

    # The pull request.
    base = models.TextField(null=True)
    branch = models.TextField(null=True)
    pushed_selection_json = models.TextField(default="{}")
    commit = models.TextField(null=True)  # the one that `diff` describes
    is_amended = models.BooleanField(default=False)  # someone else has pushed to the branch
    number = models.IntegerField(null=True)
    url = models.TextField(null=True)
    opened_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)  # when it was merged or closed

    # The rollout.
    running = models.BooleanField(null=True)  # null unless it is merged
    is_followed = models.BooleanField(default=False)  # it is merged, and some of its values are still to arrive
    waiting_json = models.TextField(default="[]")
    stalled_at = models.DateTimeField(null=True)  # set while it is merged, and overdue in the cluster

    selection = Decoded("selection_json", Selection)
    reverts = Decoded("reverts_json", list[int])  # the resizes that it takes back
    advice = Decoded("advice_json", Sizes)  # the sizes that the edit aimed at, even where it skipped a workload
    changes = Decoded("changes_json", list[ProposedChange])
    skipped = Decoded("skipped_json", list[Skipped])
    waiting = Decoded("waiting_json", list[Ref])  # the workloads that don't run its merged values yet

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["cluster", "namespace"], name="proposals_by_namespace")]

    @property
    def monthly_saving(self) -> float | None:
        savings = [saving for change in self.changes if (saving := change.monthly_saving) is not None]
        return round(sum(savings), 2) + 0.0 if savings else None


# While a proposal is queued for an update, its pull request is still open.
HAS_OPEN_PULL_REQUEST = models.Q(number__isnull=False, ended_at=None)
