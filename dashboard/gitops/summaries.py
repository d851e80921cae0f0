"""A proposal as the pages show it, also those of other features."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet
from django.urls import reverse

from collectors.gitops.repositories import locate
from collectors.models import Activity, Namespace, Proposal
from collectors.models.proposals import (
    HAS_OPEN_PULL_REQUEST,
    SAVES_NOTHING,
    ContainerChange,
    ProposedChange,
    ReachedChange,
    monthly_saving_of,
)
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
_OTHERS_TAGS = _SETBACKS | {"not_applied": "not applied yet", "no_pod": "no pod yet"}
_STANDINGS = {"hook": "hook", "unadvised": "no advice"}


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
    return {"stalled": [ProposalSummary(row, scope) for row in rows[:MOST_ELSEWHERE]]}


def of_namespace(scope: Scope, namespace: Namespace) -> Json:
    """Its proposals that are under way, and whether the reader can ask for one."""
    if not settings.JUSTRIGHT.repositories.git:
        return {}
    rows = scope.proposals().filter(cluster=namespace.cluster_id, namespace=namespace.name)
    unopened = Q(number=None, state__in=("waiting", "queued", "ready", "failed"))
    latest_diff = rows.filter(unopened, push=False, user=scope.name).order_by("-updated_at").values("pk")[:1]
    under_way = HAS_OPEN_PULL_REQUEST | Q(stalled_at__isnull=False) | (unopened & Q(push=True)) | Q(pk__in=latest_diff)
    found = [ProposalSummary(row, scope) for row in without_diffs(rows.filter(under_way))]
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


class ChangeRow(NamedTuple):
    change: ContainerChange
    steps: list[SizeStep]
    url: str | None  # of its workload's page
    tag: str | None  # what is wrong with it, or has gone wrong since the merge
    others: tuple["ChangeRow", ...] = ()  # on its shared line
    hidden: int = 0  # how many more of those there are


@dataclass(frozen=True)
class ProposalSummary:
    row: Proposal
    scope: Scope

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
            return _badge_after_merge(row, self.containers)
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
    def changes(self) -> list[ChangeRow]:
        return list(map(self._own_row, self.row.changes))

    @cached_property
    def containers(self) -> list[ContainerChange]:
        """Each one that it changes and the reader may see, once."""
        return self.row.visible_changes(self.scope.may_see)

    @property
    def others(self) -> int:
        """How many more containers it changes through shared lines, whoever may see them."""
        return len(self.row.each_once(self.row.changes)) - len(self.changes)

    @property
    def workloads(self) -> int:
        return len({change.workload for change in self.row.changes})

    @property
    def monthly_saving(self) -> float | None:
        return monthly_saving_of(self.containers)

    @property
    def has_setbacks(self) -> bool:
        return any(change.outcome in SAVES_NOTHING for change in self.containers)

    @property
    def freed_and_added(self) -> tuple[str, str]:
        standing = [change for change in self.containers if change.outcome not in SAVES_NOTHING]
        return freed_and_added(total([change.saving for change in standing if change.saving]))

    def _own_row(self, change: ProposedChange) -> ChangeRow:
        visible = [other for other in change.also if self.scope.may_see(other.cluster, other.namespace)]
        return ChangeRow(
            change=change,
            steps=steps(change.before, change.after),
            url=_page_of(self.row.cluster.name, self.row.namespace, change.workload),
            tag=_SETBACKS.get(change.outcome or ""),
            others=tuple(map(_other_row, visible)),
            hidden=len(change.also) - len(visible),
        )


def _other_row(other: ReachedChange) -> ChangeRow:
    url = _page_of(other.cluster, other.namespace, other.workload) if other.standing == "advised" else None
    tag = _OTHERS_TAGS.get(other.outcome or "") or _STANDINGS.get(other.standing)
    return ChangeRow(other, steps(other.before, other.after), url, tag)


def _page_of(cluster: str | None, namespace: str, ref: Ref) -> str:
    return reverse("workload", args=(cluster, namespace, ref.slug, ref.name))


def _badge_after_merge(row: Proposal, changes: list[ContainerChange]) -> tuple[str, str]:
    outcomes = {change.outcome for change in changes if change.outcome or isinstance(change, ProposedChange)}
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
