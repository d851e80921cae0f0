"""What `justright edit` reports: what it changed, what that saves, and what it left."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from collectors.gitops import worktree
from collectors.gitops.values import Change, Edited
from sizing.advice.cost import Prices
from sizing.advice.hold_names import hold_name
from sizing.changes import SelectedChanges, Skip
from sizing.ledger.resizes import Size, described
from sizing.mentions import explained
from sizing.patches import autoscalers
from sizing.patches.yaml_text import one_line
from sizing.quantities import GI
from sizing.values import NOTHING, Json, Resources, total


class EditReport:
    def __init__(
        self,
        edited: Edited,
        selected: Mapping[str, SelectedChanges],
        prices: Prices,
        *,
        is_written: bool,
    ) -> None:
        self._edited, self._prices, self._is_written = edited, prices, is_written
        left = [skip for changes in selected.values() for skip in changes.skipped]
        self._skipped = sorted((*edited.skipped, *left), key=lambda one: (one.namespace, one.workload))
        self._plans = {
            (namespace, plan.snapshot.workload.ref): plan
            for namespace, changes in selected.items()
            for plan in changes.plans
        }
        self._saved = total([self._saving(change) for change in edited.changes])

    def as_json(self) -> Json:
        changes = [
            _names(one)
            | {"files": one.files, "before": _size(one.before), "after": _size(one.after)}
            | {"monthly_saving": self._monthly(self._saving(one))}
            for one in self._edited.changes
        ]
        return {
            "files": list(self._edited.files),
            "diff": worktree.diff(self._edited).decode(errors="surrogateescape"),
            "proof": self._edited.proof,
            "changes": changes,
            "skipped": [_names(one) | {"code": one.code, "cause": full_cause(one)} for one in self._skipped],
            "held_back": [
                {"namespace": namespace, "kind": ref.kind, "workload": ref.name, "container": proposal.container}
                | {"code": note.code, "cause": note.message}
                for (namespace, ref), plan in self._plans.items()
                for proposal in plan.advice
                for note in proposal.notes
                if note.code
            ],
            "saving": _amounts(self._saved),
            "monthly_saving": self._monthly(self._saved),
            "currency": self._prices.currency,
        }

    def as_text(self, *, money: bool) -> str:
        return "".join(f"{one_line(line)}\n" for line in (*self._changes(), *self._left(), *self._summary(money)))

    def _changes(self) -> Iterator[str]:
        by_files = defaultdict(list)
        for change in self._edited.changes:
            by_files[change.files].append(change)
        for files, changes in sorted(by_files.items()):
            yield ", ".join(files)
            yield from (f"  {_name(one)}: {described(one.before, one.after)}" for one in changes)
            plans = (self._plans[key] for key in dict.fromkeys((one.namespace, one.workload) for one in changes))
            yield from (f"  {autoscalers.described(offer)}" for plan in plans for offer in plan.retargets)
            yield ""

    def _left(self) -> Iterator[str]:
        if self._skipped:
            yield "Left as they are"
            yield from (f"  {_name(one)}: {full_cause(one)}" for one in self._skipped)
            yield ""
        held = {
            f"  {namespace} {ref} ({proposal.container or 'the pod'}): {hold_name(note.code)}. {note.message}": None
            for (namespace, ref), plan in self._plans.items()
            for proposal in plan.advice
            for note in proposal.notes
            if note.code
        }
        yield from ("Held back by the safety rules", *held, "") if held else ()

    def _summary(self, money: bool) -> Iterator[str]:
        changes, files, saved = len(self._edited.changes), len(self._edited.files), self._saved
        if not any(plan.advice for plan in self._plans.values()):
            yield "No workload has advice. Switch its namespace on and wait for its VPA, or give --prometheus-url auto."
        elif not changes:
            yield "Nothing was edited." if self._skipped else "There is nothing to change."
        else:
            what = f"{changes:,} container{'s' * (changes > 1)} in {files:,} file{'s' * (files > 1)}"
            worth = f", or {self._monthly(saved):,.2f} {self._prices.currency} a month" if money else ""
            yield f"{'Edited' if self._is_written else 'Would edit'} {what}."
            yield self._edited.proof
            yield f"That saves {(saved.cpu or 0) / 1000:z,.2f} cores and {(saved.memory or 0) / GI:z,.2f} GiB{worth}."

    def _saving(self, change: Change) -> Resources:
        return total([self._plans[change.namespace, change.workload].savings.get(change.container, NOTHING)])

    def _monthly(self, amounts: Resources) -> float:
        return round(self._prices.monthly(amounts.cpu or 0, amounts.memory or 0), 2) + 0.0


def full_cause(skip: Skip) -> str:
    """Whoever has the checkout may see all of it."""
    return explained(skip.cause, skip.mentions, lambda mention: True)


def _name(one: Change | Skip) -> str:
    return f"{one.namespace} {one.workload}" + ("" if one.container is None else f" ({one.container or 'the pod'})")


def _names(one: Change | Skip) -> Json:
    return {
        "namespace": one.namespace,
        "kind": one.workload.kind,
        "workload": one.workload.name,
        "container": one.container,
    }


def _amounts(amounts: Resources) -> Json:
    return {"cpu_millicores": amounts.cpu, "memory_bytes": amounts.memory}


def _size(size: Size) -> Json:
    return {"requests": _amounts(size.requests), "limits": _amounts(size.limits)}
