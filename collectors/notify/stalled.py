"""Announcing a pull request that was merged, and whose values the cluster does not run."""

from collectors import options
from collectors.models import Proposal
from collectors.notify import outbox, recipients
from collectors.notify.messages import Message, Section
from sizing.ledger.resizes import described


def announce(cluster: str) -> None:
    stalled = list(Proposal.objects.filter(cluster__name=cluster, stalled_at__isnull=False).defer("diff"))
    for address, recipient in recipients.configured() if stalled else ():
        teams = {team.lower() for team in address.teams}
        for proposal in stalled:
            waiting = proposal.waiting
            items = tuple(
                f"{change.workload}, {change.container or 'the pod'}: {described(change.before, change.after)}"
                for change in proposal.changes
                if change.workload in waiting and (not teams or (change.team or "").lower() in teams)
            )
            if items and proposal.stalled_at and proposal.stalled_at >= recipient.since:
                outbox.add(recipient, f"stalled/{proposal.pk}", _message(cluster, proposal, items))


def _message(cluster: str, proposal: Proposal, items: tuple[str, ...]) -> Message:
    merged = f"Pull request {proposal.number} was merged on {proposal.ended_at:%Y-%m-%d at %H:%M} UTC"
    return Message(
        f"A pull request for {proposal.namespace} is merged, but not running",
        (
            Section(f"{merged}, but no pod in the cluster {cluster} runs with these values:", items),
            Section("Check that the tool that applies the repository has synced, and that the rollout goes on."),
        ),
        f"{options.current().site_url}clusters/{cluster}/namespaces/{proposal.namespace}/",
        "failure",
    )
