"""What a cluster refuses of the VPAs that the settings ask for.

The VPAs are written by the sync that follows an action. So that the action's own answer can tell of a refusal, it tries
the first few writes as server-side dry runs, and stores the outcome as a sync would.
"""

from itertools import islice

from django.db.models import Q

from collectors.advice.snapshots import SyncContext
from collectors.kube.gateway import Gateway
from collectors.models import Namespace
from collectors.sync import reconcile
from collectors.sync.namespace import MAX_ROUNDS
from sizing.advice.in_force import REFUSAL_CODES, refusals_of
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.refusals import Refusals
from sizing.workloads import Ref

MAX_TRIED = 5  # workloads
MAX_LISTED = 20


def try_writes(
    gateway: Gateway, state: NamespaceState, ref: Ref | None, context: SyncContext, known: Refusals
) -> Refusals:
    if context.why_no_writes:
        return known
    # A VPA that acts on pods comes first, since it goes on doing so if its change is refused.
    pending = sorted(
        (change for change in context.plan(state, Refusals()).plan.changes if ref in (None, change.vpa.target)),
        key=lambda change: not (change.before or change.vpa).active,
    )
    targets = set(islice(dict.fromkeys(change.vpa.target for change in pending), MAX_TRIED))
    refusals = known.without(targets)
    accepted: set[str] = set()
    for _ in range(MAX_ROUNDS if targets else 0):
        left = refusals.open(context.plan(state, refusals).plan)
        changes = [change for change in left if change.vpa.target in targets and change.identity not in accepted]
        before = refusals
        refusals = reconcile.try_out(gateway, state.name, changes, refusals, accepted)
        if refusals == before:
            break
    return refusals


def refused_snapshots(namespace: Namespace, ref: Ref | None) -> list[WorkloadSnapshot]:
    """Returns the stored snapshots whose VPAs are not as the settings ask: `ref`'s, or the namespace's first few."""
    workloads = namespace.workload_set.order_by("name", "slug")
    if ref:
        workloads = workloads.filter(slug=ref.slug, name=ref.name)
    else:
        has_finding = Q(*(("finding_codes__contains", f",{code},") for code in REFUSAL_CODES), _connector=Q.OR)
        workloads = workloads.filter(key__in=namespace.rows.filter(has_finding).values("workload"))
    return [snapshot for row in workloads[:MAX_LISTED] if refusals_of(snapshot := row.snapshot)]
