"""A proposal as the pages show it, also those of other features."""

from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.db.models import Q, QuerySet
from django.urls import reverse

from collectors.gitops.repositories import locate
from collectors.models import Activity, Namespace, Proposal
from collectors.models.proposals import HAS_OPEN_PULL_REQUEST, ProposedChange
from dashboard.access.scope import Scope
from dashboard.ui.sizes import SizeStep, freed_and_added, steps
from sizing.values import Json, total
from sizing.workloads import Ref

STATE_NAMES = {
    "waiting": "Waiting",
    "queued": "Queued",
    "ready": "Diff ready",
    "open": "Open",
    "merged": "Merged",
    "closed": "Closed",
    "empty": "No change",
    "failed": "Failed",
}
_TONES = {"open": "info", "failed": "error"}
MOST_ELSEWHERE = 5
_SETBACKS = {
    "regressed": "regressed",
    "reverted": "reverted",
    "reverted_in_git": "reverted in Git",
    "overtaken": "other values",
}


def asked_in(entry: Activity) -> Json | None:
    """The request for a proposal that an entry of the activity log records, if it does."""
    if not (asked := entry.after.get("proposal")):
        return None
    what = f"a {'revert ' if asked['is_revert'] else ''}{'pull request' if asked['push'] else 'diff'}"
    # A diff is deleted after a while, and one that joins an open pull request at once.
    link = asked["id"] if asked["push"] else None
    return {"what": what, "id": link, "project": _project(asked["repository"]), "workloads": asked["workloads"]}


def stalled(scope: Scope) -> Json:
    """The context for templates/proposals/stalled.html."""
    if not settings.JUSTRIGHT.repositories.git:
        return {}
    rows = without_diffs(scope.proposals().filter(stalled_at__isnull=False))
    return {"stalled": list(map(ProposalSummary, rows[:MOST_ELSEWHERE]))}


def of_namespace(scope: Scope, namespace: Namespace) -> Json:
    """Its proposals that are under way, and whether the reader can ask for one."""
    if not settings.JUSTRIGHT.repositories.git:
        return {}
    rows = scope.proposals().filter(cluster=namespace.cluster_id, namespace=namespace.name)
    unopened = Q(number=None, state__in=("waiting", "queued", "ready", "failed"))
    latest_diff = rows.filter(unopened, push=False, user=scope.name).order_by("-updated_at").values("pk")[:1]
    under_way = HAS_OPEN_PULL_REQUEST | Q(stalled_at__isnull=False) | (unopened & Q(push=True)) | Q(pk__in=latest_diff)
    found = list(map(ProposalSummary, without_diffs(rows.filter(under_way))))
    return {
        "stalled": [one for one in found if one.row.stalled_at][:MOST_ELSEWHERE],
        "proposals": [one for one in found if not one.row.stalled_at][:MOST_ELSEWHERE],
        "may_propose": scope.actor(namespace).may_edit,
    }


def without_diffs(rows: QuerySet[Proposal]) -> QuerySet[Proposal]:
    return rows.select_related("cluster").defer("diff", "advice_json")


def _project(url: str | None) -> str:
    """A repository's short name."""
    if not (place := locate(url or "")):
        return ""
    return place.project if place.host else place.project.rpartition("/")[2]


@dataclass(frozen=True)
class ProposalSummary:
    row: Proposal

    @property
    def url(self) -> str:
        return reverse("proposal", args=[self.row.pk])

    @property
    def forge_url(self) -> str | None:
        """It comes from the forge, so any other scheme is not linked."""
        return url if (url := self.row.url) and url.startswith(("https://", "http://")) else None

    @property
    def title(self) -> str:
        return f"{'Revert in' if self.row.is_revert else 'Right-size'} {self.row.namespace}"

    @property
    def state(self) -> str:
        return self._badge[0]

    @property
    def tone(self) -> str:
        return self._badge[1]

    @cached_property
    def _badge(self) -> tuple[str, str]:
        row = self.row
        if row.state == Proposal.State.MERGED:
            return _badge_after_merge(row)
        if row.state == Proposal.State.OPEN and row.warning:
            return "Open, no longer advised", "error"
        if row.state == Proposal.State.OPEN and row.not_done:
            return "Open, not updated", "warning"
        return STATE_NAMES[row.state], _TONES.get(row.state, "plain")

    @property
    def remark(self) -> str | None:
        """What a list says beside the state."""
        row = self.row
        return None if row.state == Proposal.State.READY else row.warning or row.not_done or row.reason

    @property
    def project(self) -> str:
        return _project(self.row.repository)

    @cached_property
    def changes(self) -> list[tuple[ProposedChange, list[SizeStep], str, str | None]]:
        """Each with its steps, its workload's page, and what went wrong with it after the merge."""
        return [
            (
                change,
                steps(change.before, change.after),
                self._page_of(change.workload),
                _SETBACKS.get(change.outcome or ""),
            )
            for change in self.row.changes
        ]

    @property
    def workloads(self) -> int:
        return len({change.workload for change in self.row.changes})

    @property
    def freed_and_added(self) -> tuple[str, str]:
        return freed_and_added(total([change.saving for change in self.row.standing_changes if change.saving]))

    def _page_of(self, ref: Ref) -> str:
        return reverse("workload", args=(self.row.cluster.name, self.row.namespace, ref.slug, ref.name))


def _badge_after_merge(row: Proposal) -> tuple[str, str]:
    outcomes = {change.outcome for change in row.changes}
    reverted = outcomes & {"reverted", "reverted_in_git"}
    if "regressed" in outcomes:
        return "Regressed", "error"
    if row.stalled_at:
        return "Merged but not running", "warning"
    if reverted:
        return "Reverted" if outcomes == reverted else "Partly reverted", "warning"
    if row.running:
        return "Running", "success"
    return "Merged", "info" if outcomes & {None, "not_applied", "no_pod"} else "plain"
