"""The VPA writes that a cluster has rejected in one namespace, remembered so that each sync need not retry them."""

from collections.abc import Set
from typing import Literal

from msgspec.structs import replace

from sizing.values import Finding, Value
from sizing.vpas.plan import Plan, VpaChange
from sizing.vpas.support import gates_to_blame
from sizing.vpas.wanted import at_rest
from sizing.workloads import Ref

Cause = Literal["admission", "permission", "fault"]
_VERBS = {"create": "creating", "change": "changing", "delete": "deleting"}


class Rejection(Value, frozen=True):
    target: Ref
    reason: str
    cause: Cause = "admission"


class Refusals(Value, frozen=True):
    rejected: dict[str, Rejection] = {}  # by the identity of the change
    gates: tuple[tuple[Ref, tuple[str, ...]], ...] = ()  # the feature gates that are assumed off for each workload

    def __bool__(self) -> bool:
        return bool(self.rejected or self.gates)

    def open(self, plan: Plan) -> list[VpaChange]:
        if not self.rejected:
            return list(plan.changes)
        tries = (
            next((attempt for attempt in _attempts(change) if attempt.identity not in self.rejected), None)
            for change in plan.changes
        )
        return list(filter(None, tries))

    @property
    def fault(self) -> str | None:
        """The server's message, if a write failed with a server error rather than a rejection."""
        return next((rejection.reason for rejection in self.rejected.values() if rejection.cause == "fault"), None)

    def lasting(self) -> "Refusals":
        """Drops the server errors, since those writes are worth retrying at once."""
        return replace(self, rejected={key: r for key, r in self.rejected.items() if r.cause != "fault"})

    def without(self, targets: Set[Ref]) -> "Refusals":
        rejected = {key: r for key, r in self.rejected.items() if r.target not in targets}
        return Refusals(rejected, tuple((ref, gates) for ref, gates in self.gates if ref not in targets))

    def failed(self, change: VpaChange, reason: str, cause: Cause) -> "Refusals":
        return replace(self, rejected=self.rejected | {change.identity: Rejection(change.vpa.target, reason, cause)})

    def refused(self, change: VpaChange, reason: str) -> "Refusals":
        """Records a rejection. If the VPA needs a feature gate, the next attempt leaves out the gated features."""
        if change.vpa.compares:
            return self.failed(change, reason, "admission")
        target, gates = change.vpa.target, dict(self.gates)
        closed = gates.pop(target, ())
        blamed = () if change.action == "delete" else gates_to_blame(change.vpa, reason)
        rejected = self.failed(change, reason, "admission").rejected
        if new := tuple(gate for gate in blamed if gate not in closed):
            gates[target] = closed + new
        elif closed:
            # Leaving the features out did not help, so the gates were not the cause.
            rejected = {key: replace(r, reason=reason) if r.target == target else r for key, r in rejected.items()}
        return Refusals(rejected, tuple(gates.items()))

    def within(self, plan: Plan) -> "Refusals":
        """Drops the rejections and closed gates that no longer apply to the plan."""
        if not self:
            return self
        pending = {attempt.identity for change in plan.changes for attempt in _attempts(change)}
        hindered = {intent.workload.ref for intent in plan.intents if intent.findings}
        rejected = {key: r for key, r in self.rejected.items() if key in pending}
        return Refusals(rejected, tuple((ref, gates) for ref, gates in self.gates if ref in hindered))

    def findings(self, plan: Plan) -> dict[Ref, list[Finding]]:
        by_target: dict[Ref, list[Finding]] = {}
        for change in plan.changes if self.rejected else ():
            if rejection := self.rejected.get(change.identity):
                message = (
                    f"The cluster refused {_VERBS[change.action]} the VPA {change.vpa.name}: "
                    f"{rejection.reason.rstrip('.')}. Remove the cause, then sync again."
                )
                by_target.setdefault(change.vpa.target, []).append(Finding("vpa_rejected", message))
        return by_target


def _attempts(change: VpaChange) -> list[VpaChange]:
    """Returns the change and any fallback: a VPA that should stop acting on pods is set Off if the
    change is refused.
    """
    before = change.vpa if change.action == "delete" else change.before
    stops = before and before.active and (change.action == "delete" or not change.vpa.active)
    return [change, VpaChange(at_rest(before), "change", before)] if before and stops else [change]
