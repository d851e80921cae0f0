"""What a cluster has refused in one namespace, remembered so that each sync need not ask again."""

from collections.abc import Set
from typing import Literal

from msgspec.structs import replace

from sizing.values import Finding, Value
from sizing.vpas.plan import Change, Plan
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
    gates: tuple[tuple[Ref, tuple[str, ...]], ...] = ()  # the feature gates that each workload does without

    def __bool__(self) -> bool:
        return bool(self.rejected or self.gates)

    def open(self, plan: Plan) -> list[Change]:
        if not self.rejected:
            return list(plan.changes)
        tries = (
            next((one for one in _tries(change) if one.identity not in self.rejected), None) for change in plan.changes
        )
        return list(filter(None, tries))

    @property
    def fault(self) -> str | None:
        """What the server said, if it failed on a write and did not refuse it."""
        return next((found.reason for found in self.rejected.values() if found.cause == "fault"), None)

    def lasting(self) -> "Refusals":
        """A fault of the server is worth another try at once."""
        return replace(self, rejected={key: found for key, found in self.rejected.items() if found.cause != "fault"})

    def without(self, targets: Set[Ref]) -> "Refusals":
        rejected = {key: found for key, found in self.rejected.items() if found.target not in targets}
        return Refusals(rejected, tuple((ref, gates) for ref, gates in self.gates if ref not in targets))

    def failed(self, change: Change, reason: str, cause: Cause) -> "Refusals":
        return replace(self, rejected=self.rejected | {change.identity: Rejection(change.vpa.target, reason, cause)})

    def refused(self, change: Change, reason: str) -> "Refusals":
        """The first refusal of a VPA that needs a feature gate leads to a try without those features."""
        if change.vpa.compares:
            return self.failed(change, reason, "admission")
        target, gates = change.vpa.target, dict(self.gates)
        closed = gates.pop(target, ())
        blamed = () if change.action == "delete" else gates_to_blame(change.vpa, reason)
        rejected = self.failed(change, reason, "admission").rejected
        if new := tuple(gate for gate in blamed if gate not in closed):
            gates[target] = closed + new
        elif closed:
            # Doing without did not help, so the gates were not the cause.
            rejected = {key: replace(r, reason=reason) if r.target == target else r for key, r in rejected.items()}
        return Refusals(rejected, tuple(gates.items()))

    def within(self, plan: Plan) -> "Refusals":
        """Without what no longer stands in the plan's way."""
        if not self:
            return self
        pending = {one.identity for change in plan.changes for one in _tries(change)}
        hindered = {intent.workload.ref for intent in plan.intents if intent.findings}
        rejected = {key: found for key, found in self.rejected.items() if key in pending}
        return Refusals(rejected, tuple((ref, gates) for ref, gates in self.gates if ref in hindered))

    def findings(self, plan: Plan) -> dict[Ref, list[Finding]]:
        found: dict[Ref, list[Finding]] = {}
        for change in plan.changes if self.rejected else ():
            if rejection := self.rejected.get(change.identity):
                message = (
                    f"The cluster refused {_VERBS[change.action]} the VPA {change.vpa.name}: "
                    f"{rejection.reason.rstrip('.')}. Remove the cause, then sync again."
                )
                found.setdefault(change.vpa.target, []).append(Finding("vpa_rejected", message))
        return found


def _tries(change: Change) -> list[Change]:
    """A VPA that is to stop acting on pods does so even if the rest of its change is refused."""
    before = change.vpa if change.action == "delete" else change.before
    stops = before and before.active and (change.action == "delete" or not change.vpa.active)
    return [change, Change(at_rest(before), "change", before)] if before and stops else [change]
