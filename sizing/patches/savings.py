"""What it saves to give containers other sizes than the advised ones."""

from collections.abc import Mapping

from msgspec.structs import replace

from sizing.advice.containers import present_pod
from sizing.advice.cost import Priced, sum_priced
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.ledger.resizes import Size
from sizing.patches import reverts
from sizing.pods import pod_shapes


def savings_of(snapshot: WorkloadSnapshot, sizes: Mapping[str, Size]) -> dict[str, Priced]:
    """What each container's new size takes off the requests of the running pods."""
    if snapshot.workload.replicas is None or not snapshot.workload.has_monthly_cost:
        return {}
    savings = {}
    for name, size in sizes.items():
        before = pod_shapes(snapshot.workload, present_pod(snapshot))
        snapshot = replace(snapshot, workload=reverts.with_sizes(snapshot.workload, {name: size}))
        after = pod_shapes(snapshot.workload, present_pod(snapshot))
        savings[name] = sum_priced(
            snapshot.prices.of_change(old.requests, new.requests, count)
            for (old, count), (new, _) in zip(before, after, strict=True)
        )
    return savings
