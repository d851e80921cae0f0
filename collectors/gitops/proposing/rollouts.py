"""Following a merged proposal into the ledger. This reads only the database."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from collectors import options
from collectors.gitops.proposing import records
from collectors.jobs import queue
from collectors.models import Proposal, Resize, Workload, workload_key
from collectors.models.encoded import encode
from collectors.models.proposals import ProposedChange
from sizing.ledger.requests import sizes_of
from sizing.values import listed

Progress = Literal["running", "not_applied", "no_pod", "overtaken"]
PATIENCE = 60  # intervals
FOLLOWED_FOR = timedelta(days=30)
_CLOCK_SKEW = timedelta(minutes=5)
_WHY = {
    "not_applied": "The cluster still has the old values of {}. Check that the tool that applies them has synced.",
    "no_pod": "No pod has run with the new values of {}. Check the rollout.",
}


def follow(proposal: Proposal, now: datetime) -> None:
    changes = proposal.changes
    steps = [_progress(proposal, change) for change in changes]
    if proposal.is_amended and "running" in steps:
        # The reviewer may have taken the others out.
        steps = ["overtaken" if step == "not_applied" else step for step in steps]
    waiting = sorted({change.workload for change, step in zip(changes, steps, strict=True) if step in _WHY})
    age, reason = now - (proposal.ended_at or now), None
    is_late = age.total_seconds() > PATIENCE * options.current().sync_interval
    # While the cluster is not seen, nobody knows what it runs.
    is_stalled = bool(waiting) and is_late and bool(proposal.stalled_at or not proposal.cluster.stale)
    if is_stalled:
        reason = " ".join(why.format(names) for step, why in _WHY.items() if (names := _names(changes, steps, step)))
    elif not waiting and "running" not in steps:
        reason = "Its workloads have other values by now, or are gone."
    is_followed, is_news = bool(waiting) and age < FOLLOWED_FOR, is_stalled and not proposal.stalled_at
    facts = {
        "running": not waiting and "running" in steps,
        "is_followed": is_followed,
        "waiting_json": encode(waiting),
        "stalled_at": (proposal.stalled_at or now) if is_stalled and is_followed else None,
        "reason": reason,
    }
    records.store(proposal, facts)
    if is_news:
        queue.request(str(proposal.cluster.name), "announce")


def _progress(proposal: Proposal, change: ProposedChange) -> Progress:
    """Also links the resize that the change has brought."""
    key, fields = (
        workload_key(proposal.cluster, proposal.namespace, change.workload),
        change.before.differences(change.after),
    )
    # The workload comes first. A sync stores its new values and the resize together, maybe between the two reads.
    stored = Workload.objects.filter(pk=key).first()
    resizes = Resize.objects.filter(workload_key=key, container=change.container).order_by("pk")
    resize = resizes.filter(proposal=proposal).first()
    if resize is None:
        recent = resizes.filter(proposal=None, at__gte=(proposal.opened_at or proposal.created_at) - _CLOCK_SKEW)
        if resize := next((row for row in recent.reverse() if _has_brought(proposal, change, row)), None):
            resizes.filter(pk=resize.pk).update(proposal=proposal)
    if resize and resize.details.running_at:
        return "running"
    workload = stored.snapshot.workload if stored else None
    size = sizes_of(workload).get(change.container) if workload else None
    if workload is None or size is None:
        # A mesh's proxy is not in the template, so the ledger does not see it.
        pod = next((pods.container(change.container) for pods in workload.running), None) if workload else None
        if pod is None:
            return "overtaken"
        has_come = all(getattr(pod, side)[resource] == change.after[side, resource] for side, resource in fields)
        return "running" if has_come else "not_applied"
    if resize and size == resize.details.after:
        is_unseen = workload.is_dormant or workload.pods is None or resize.details.set_by_vpa
        return "running" if is_unseen else "no_pod"
    return "not_applied" if not resize and all(size[field] == change.before[field] for field in fields) else "overtaken"


def _has_brought(proposal: Proposal, change: ProposedChange, row: Resize) -> bool:
    resize, fields = row.details, change.before.differences(change.after)
    if all(resize.after[field] == change.after[field] for field in fields):
        return any(resize.before[field] != resize.after[field] for field in fields)
    # What a reviewer made of the values is not known, so the first change from the old ones counts.
    is_later = proposal.ended_at is not None and resize.at >= proposal.ended_at - _CLOCK_SKEW
    return proposal.is_amended and is_later and all(resize.before[field] == change.before[field] for field in fields)


def _names(changes: Sequence[ProposedChange], steps: Sequence[Progress], wanted: str) -> str:
    names = list(dict.fromkeys(str(c.workload) for c, step in zip(changes, steps, strict=True) if step == wanted))
    return listed(names if len(names) <= 5 else [*names[:4], f"{len(names) - 4:,} more"])
