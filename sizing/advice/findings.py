"""What deserves a person's attention, each as a sentence that says what to do.

To add a finding, add its code to FindingCode and a function here, and list the function at the end.
"""

from collections.abc import Iterator

from sizing.advice import hpa
from sizing.advice.case import Case
from sizing.advice.containers import Subject
from sizing.quantities import shown
from sizing.values import RESOURCE_NAMES, RESOURCES, Finding


def _settings(case: Case) -> Iterator[Finding]:
    yield from case.settings.bad.values()
    yield from case.findings


def _unknown_recommender(case: Case) -> Iterator[Finding]:
    for name, recommender in case.recommenders.items():
        if recommender.running is False:
            yield Finding(
                "unknown_recommender",
                f"No recommender called {name} is running, so its advice is missing or frozen. "
                "Start it, or choose another; if it runs outside the cluster, name it in --known-recommenders.",
            )


def _multiple_vpas(case: Case) -> Iterator[Finding]:
    rivals, vpa = [vpa for vpa in case.vpas if not vpa.compares], case.vpa
    if vpa and len(rivals) > 1:
        names = ", ".join(f"{rival.name} ({rival.mode})" for rival in rivals)
        harm = "can evict pods again and again" if sum(rival.active for rival in rivals) > 1 else "are hard to follow"
        yields = " Justright keeps its own Off meanwhile." if case.managed and vpa.name not in case.managed else ""
        message = f"Keep one VPA of {names}: several on one workload {harm}. {vpa.name} is shown.{yields}"
        yield Finding("multiple_vpas", message)


def _oom_killed(case: Case, subject: Subject) -> Iterator[Finding]:
    if kills := case.kills.get(subject.name):
        times = "once" if kills.count == 1 else f"{kills.count} times"
        limit = kills.last.limit
        fix = f"Raise its limit above {shown('memory', limit)}" if limit else "It has no limit, so raise its request"
        yield Finding(
            "oom_killed",
            f"Killed for lack of memory {times} in seven days, last on {kills.last.at:%d %b at %H:%M} UTC. "
            f"{fix}, or look for a leak.",
        )


def _hpa_conflict(case: Case, subject: Subject) -> Iterator[Finding]:
    vpa = case.vpa
    if vpa is None or subject.state in ("off", "unsupported"):
        return
    for resource in vpa.policy(subject.name).controlled:
        if scaler := hpa.conflict(case.workload, subject.name, resource):
            name = RESOURCE_NAMES[resource]
            fix = f"Take {name} out of the active VPA's controlled resources" if vpa.active else "Change both together"
            yield Finding(
                "hpa_conflict",
                f"The {name} request decides when {hpa.owner_name(scaler)} scales, at {scaler.percent}% of it. {fix}.",
            )


def _at_floor(case: Case, subject: Subject) -> Iterator[Finding]:
    if subject.floored:
        values = " and ".join(f"{shown(r, subject.advice.target[r] or 0)} {RESOURCE_NAMES[r]}" for r in subject.floored)
        yield Finding(
            "at_floor",
            f"The target of {values} is the recommender's minimum, not a measurement. "
            "Real use is lower or unknown: look at the usage before you raise a request to it.",
        )


def _capped(case: Case, subject: Subject) -> Iterator[Finding]:
    for resource in RESOURCES:
        target, uncapped = subject.advice.target[resource], subject.advice.uncapped[resource]
        if target and uncapped and target != uncapped:
            bound, verb = ("maximum", "Raise") if target < uncapped else ("minimum", "Lower")
            yield Finding(
                "capped",
                f"Usage calls for {shown(resource, uncapped)} of {RESOURCE_NAMES[resource]}, but a {bound} holds the "
                f"target at {shown(resource, target)}. {verb} it in the resource policy, unless that is meant.",
            )


def _pods_differ(case: Case, subject: Subject) -> Iterator[Finding]:
    if subject.role in ("init", "stale"):
        return
    found = [container for pods in case.workload.running if (container := pods.container(subject.name))]
    for resource in RESOURCES:
        running = {container.requests[resource] for container in found}
        written = subject.template.requests[resource]
        if len(running) > 1 or (subject.written and running - {written}):
            values = ", ".join(shown(resource, n) if n else "none" for n in sorted(n or 0 for n in running)[:5])
            template = (
                f"; the template has {shown(resource, written) if written else 'none'}" if subject.written else ""
            )
            vpa = case.vpa
            fix = (
                "The VPA sets pods as they are made, so put its value into the template too"
                if vpa and vpa.active
                else "Let the rollout finish, or find what changes the pods"
            )
            yield Finding(
                "pods_differ", f"Running pods request {values} of {RESOURCE_NAMES[resource]}{template}. {fix}."
            )


def _odd_quantity(case: Case, subject: Subject) -> Iterator[Finding]:
    for oddity in (subject.written or subject.running or subject.template).oddities:
        yield Finding("odd_quantity", f"Correct the {oddity}.")


def of_workload(case: Case) -> tuple[Finding, ...]:
    return tuple(finding for rule in (_settings, _unknown_recommender, _multiple_vpas) for finding in rule(case))


def of_container(case: Case, subject: Subject) -> tuple[Finding, ...]:
    rules = (_oom_killed, _odd_quantity, _hpa_conflict, _capped, _pods_differ, _at_floor)
    return tuple(finding for rule in rules for finding in rule(case, subject))
