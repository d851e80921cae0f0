"""Comparing the VPAs that a namespace has with those that it should have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from sizing.settings.effective import LOCAL, Effective, Flags, for_workload
from sizing.values import Finding, Value, digest
from sizing.vpas import wanted
from sizing.vpas.model import Vpa
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.support import Support, not_installed
from sizing.workloads import Ref, Workload


class Change(Value, frozen=True):
    vpa: Vpa  # as it will be or, for a deletion, as it is
    action: Literal["create", "change", "delete"]
    before: Vpa | None = None

    @property
    def disruptive(self) -> bool:
        """Whether pods can be restarted or resized because of it."""
        if self.action == "delete" or not self.vpa.active:
            return False
        return self.before is None or self.before.spec != self.vpa.spec

    @property
    def loses_history(self) -> bool:
        if self.action == "delete":
            return self.vpa.compares is None
        return self.before is not None and self.before.recommender != self.vpa.recommender

    @property
    def identity(self) -> str:
        """A key for this write, which stays the same when the write is retried."""
        return digest((self.action, self.vpa.name, self.vpa.spec, self.vpa.labels), 8)


class Intent(Value, frozen=True):
    """One workload with its effective settings, its existing VPAs, and the findings from planning."""

    workload: Workload
    settings: Effective
    vpas: tuple[Vpa, ...]
    findings: tuple[Finding, ...] = ()


class Plan(Value, frozen=True):
    intents: tuple[Intent, ...]
    changes: tuple[Change, ...]


def is_ours(vpa: Vpa, flags: Flags) -> bool:
    return vpa.instance in (flags.instance, LOCAL)


def is_adoptable(vpa: Vpa, flags: Flags) -> bool:
    return not is_ours(vpa, flags) and (vpa.by_goldilocks or vpa.instance is not None)


def plan(
    namespace: NamespaceState, flags: Flags, support: Support, closed_gates: Mapping[Ref, tuple[str, ...]] | None = None
) -> Plan:
    by_target: dict[Ref, list[Vpa]] = defaultdict(list)
    for vpa in namespace.vpas or ():
        by_target[vpa.target].append(vpa)
    taken = {vpa.name for vpa in namespace.vpas or ()}
    inherited = namespace.settings(flags)
    intents: list[Intent] = []
    changes: list[Change] = []
    for workload in namespace.workloads:
        settings, vpas = for_workload(inherited, workload, flags), by_target.pop(workload.ref, [])
        gates = (closed_gates or {}).get(workload.ref)
        allowed = replace(support, closed_gates=gates) if gates else support
        needed, findings = _for_workload(workload, settings, vpas, flags, allowed, taken)
        if namespace.vpas is None and not support.is_installed:
            findings = not_installed(settings)
        intents.append(Intent(workload, settings, tuple(vpas), findings))
        changes += needed
    for target, vpas in by_target.items():
        if target not in namespace.unknown:
            changes += [Change(vpa, "delete") for vpa in vpas if is_ours(vpa, flags)]
    if namespace.vpas is None or namespace.terminating:
        return Plan(tuple(intents), ())
    return Plan(tuple(intents), tuple(change for change in changes if not change.vpa.deleting))


def _for_workload(
    workload: Workload, settings: Effective, vpas: Sequence[Vpa], flags: Flags, support: Support, taken: set[str]
) -> tuple[list[Change], tuple[Finding, ...]]:
    ours = [vpa for vpa in vpas if is_ours(vpa, flags)]
    if settings.wish == "no":
        return [Change(vpa, "delete") for vpa in ours], ()
    invalid = {"enabled", "strategy"} & settings.bad.keys()
    if settings.wish == "hold" and (not invalid or (workload.sync_object and not workload.sync_object.readable)):
        return [], ()
    if flags.adopt and settings.wish == "yes":
        has_main = any(vpa.compares is None for vpa in ours)
        adoptable = [vpa for vpa in vpas if is_adoptable(vpa, flags)]
        ours += [vpa for vpa in adoptable if vpa.compares]
        ours += [] if has_main else [vpa for vpa in adoptable if not vpa.compares][:1]

    def start(base: str, identity: object) -> Vpa:
        name = wanted.free_name(base, identity, taken)
        taken.add(name)
        return wanted.blank(name, workload.ref)

    current = next((vpa for vpa in ours if vpa.compares is None), None)
    pairs: list[tuple[Vpa | None, Vpa]] = []
    findings: tuple[Finding, ...] = ()
    if current or (settings.wish == "yes" and all(vpa.compares for vpa in vpas)):
        base = current or start(f"goldilocks-{workload.ref.name}", workload.ref)
        main = wanted.main_vpa(base, workload, settings, support, flags.instance)
        # Of two active VPAs the older wins, so ours could override one that came with the workload's chart.
        has_active_rival = any(vpa.active and vpa not in ours for vpa in vpas)
        pairs, findings = [(current, wanted.at_rest(main.vpa) if has_active_rival else main.vpa)], main.findings
        extras = {vpa.compares: vpa for vpa in reversed(ours) if vpa.compares}
        frozen = settings.wish == "hold" or "compare_with" in settings.bad
        # Two VPAs of one recommender share its histograms, so a second adds nothing and could alter the main one.
        for name in (name for name in (extras if frozen else settings.compare_with) if name != main.vpa.recommender):
            spelled = name.lower().replace("_", "-").replace(".", "-")
            base = extras.get(name) or start(f"compare-{spelled}-{workload.ref.name}", (workload.ref, name))
            pairs.append((extras.get(name), wanted.comparison_vpa(base, workload, main.vpa, name, flags.instance)))

    kept = {before.name for before, _ in pairs if before}
    changes = [Change(after, "change" if before else "create", before) for before, after in pairs if before != after]
    if settings.wish == "yes":
        changes += [Change(vpa, "delete") for vpa in ours if vpa.name not in kept and is_ours(vpa, flags)]
    return changes, findings
