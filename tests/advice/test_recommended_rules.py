"""The rules of the `recommended` preset hold for any workload. The checks use none of the product's own rules."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sizing.advice.case import Case
from sizing.advice.containers import subjects
from sizing.advice.recommended import proposals
from sizing.limit_ranges import Bounds, LimitRange
from sizing.quantities import MI
from sizing.values import RESOURCES, Resources
from sizing.vpas.model import Recommendation
from sizing.workloads import Container, Hpa
from tests.advice.build import box, case, killed, pods, vpa

UNIT = {"cpu": 1, "memory": MI}
SIZES = (50, 100, 101, 250, 500, 900, 1000, 2000, 4000)


def any_case(random):
    """Amounts come from a few sizes, so that they often meet. Most namespaces admit the template as it is."""

    def maybe(chance, value):
        return value if random.random() < chance else None

    def sizes(resource, count):
        return sorted(random.choice(SIZES) * UNIT[resource] for _ in range(count))

    def container(name, role="main"):
        pairs = {r: sizes(r, 1) * 2 if guaranteed else sizes(r, 2) for r in RESOURCES}
        requests = Resources.each(lambda r: maybe(0.8, pairs[r][0]))
        limits = Resources.each(lambda r: maybe(1 if guaranteed else 0.6, pairs[r][1]))
        if not guaranteed and random.random() < 0.03:
            requests, limits = replace(requests, cpu=None), replace(limits, cpu=0)
        return Container(name, requests, limits, role)

    def recommendation():
        trios = {r: [n - random.choice((0, 0, 7)) for n in sizes(r, 2)] for r in RESOURCES if random.random() < 0.95}
        target = Resources.each(lambda r: min(trios[r]) if r in trios else None)
        return Recommendation(target, target, Resources.each(lambda r: maybe(0.85, max(trios.get(r, [None])))), target)

    def bounds(values):
        """Around these pairs of request and limit, and now and then cutting into them."""
        found = {}
        for r in RESOURCES:
            requests, limits = zip(*values[r], strict=True)
            low, high = sizes(r, 2)
            if random.random() < 0.85:
                low, high = min(low, *(n or 0 for n in requests)), max(high, *(n or 0 for n in requests + limits))
            ratio = max(-(-1000 * limit // request) for request, limit in values[r]) if all(requests + limits) else None
            found[r] = maybe(0.5, low or None), maybe(0.6 * all(limits), high), maybe(0.3, ratio)
        return Bounds(*(Resources(*pair) for pair in zip(found["cpu"], found["memory"], strict=True)))

    guaranteed = random.random() < 0.35
    extras = [("side", "main"), ("hidden", "main"), ("setup", "init")]
    template = [container("app"), *(container(*extra) for extra in extras if random.random() < 0.3)]
    limit_range = LimitRange()
    if random.random() < 0.25:
        default = {r: sizes(r, 2) for r in RESOURCES}
        limit_range = LimitRange(
            default_request=Resources.each(lambda r: default[r][0]),
            default_limit=Resources.each(lambda r: default[r][1]),
        )
        template = [c for c in template if valid(defaulted(c, limit_range))] or [box(limits=(500, 512))]
    pod = [defaulted(c, limit_range) for c in template]
    pod += [defaulted(container("proxy"), limit_range)] if random.random() < 0.2 else []
    if random.random() < 0.4:
        each = {r: [(c.requests[r], c.limits[r]) for c in pod] for r in RESOURCES}
        limit_range = replace(limit_range, container=bounds(each))
    if random.random() < 0.25:
        limit_range = replace(limit_range, pod=bounds({r: [totals(pod, r)] for r in RESOURCES}))
    if random.random() < 0.15:
        pod[0] = defaulted(container(pod[0].name, pod[0].role), limit_range)
    advised = {name: recommendation() for name in ("app", "side", "hidden", "proxy", "setup", "renamed")}
    limit_then = maybe(0.85, random.choice([(pod[0].limits.memory or 0) // MI or None, *SIZES[:3]]))
    return case(
        template,
        vpa(advised),
        pods(*pod),
        exclude=["hidden"],
        hpas=[Hpa("web", r, 70, maybe(0.3, "app")) for r in RESOURCES if random.random() < 0.2],
        limit_range=limit_range,
        kills=maybe(0.3, killed(limit_then, maybe(0.7, 50))) or {},
        sampled={name: random.choice(("low", "medium", "high", "high")) for name in advised},
    )


def defaulted(container, limit_range):
    def first(*choices):
        return Resources.each(lambda r: next((c[r] for c in choices if c[r] is not None), None))

    requests = first(container.requests, container.limits, limit_range.default_request)
    return replace(container, requests=requests, limits=first(container.limits, limit_range.default_limit))


def valid(container):
    return all(container.limits[r] is None or (container.requests[r] or 0) <= container.limits[r] for r in RESOURCES)


def totals(pod, r):
    def total(side):
        main = sum(getattr(c, side)[r] or 0 for c in pod if c.role != "init")
        return max([main, *(getattr(c, side)[r] or 0 for c in pod)]) or None

    return total("requests"), total("limits")


def admitted(pod, limit_range):
    def fits(bounds, r, request, limit):
        low, high, ratio = bounds.min[r], bounds.max[r], bounds.ratio[r]
        return not (
            (low and ((request or 0) < low or (limit is not None and limit < low)))
            or (high and (limit is None or limit > high or (request or 0) > high))
            or (ratio and (not request or not limit or limit * 1000 > request * ratio))
        )

    return all(
        fits(limit_range.pod, r, *totals(pod, r))
        and all(fits(limit_range.container, r, c.requests[r], c.limits[r]) for c in pod)
        for r in RESOURCES
    )


def is_guaranteed(pod):
    return all(c.limits[r] and c.limits[r] == c.requests[r] for c in pod for r in RESOURCES)


def pod_of(given):
    injected = [c for c in given.workload.pods[0].containers if c.name == "proxy"]
    return [defaulted(c, given.limit_range) for c in (*given.workload.containers, *injected)]


def applied(given):
    """The case once its patch has been applied and rolled out, and the patch."""
    patch = {proposal.container: proposal for proposal in proposals(given, subjects(given))}

    def merged(old):
        new = patch.get(old.name)
        return (
            old
            if new is None
            else replace(
                old,
                requests=Resources.each(lambda r: old.requests[r] if new.requests[r] is None else new.requests[r]),
                limits=Resources.each(lambda r: old.limits[r] if new.limits[r] is None else new.limits[r]),
            )
        )

    after = replace(given, workload=replace(given.workload, containers=tuple(map(merged, given.workload.containers))))
    # Pods that differ from their template are set by something else, which goes on doing so.
    if given.workload.pods[0] == pods(*pod_of(given)):
        after = replace(after, workload=replace(after.workload, pods=(pods(*pod_of(after)),)))
    return after, patch


@dataclass
class Step:
    """What a patch does to one resource of one container."""

    case: Case
    name: str
    resource: str
    old: Container
    new: Container
    notes: list

    def __post_init__(self):
        given, r = self.case, self.resource
        found = given.vpa.recommendations[self.name]
        self.target = -(-found.target[r] // UNIT[r]) * UNIT[r]
        self.upper = found.upper[r]
        self.request, self.limit = self.new.requests[r], self.new.limits[r]
        self.old_request, self.old_limit = self.old.requests[r], self.old.limits[r]
        self.present = max(self.old_request or 0, given.workload.pods[0].container(self.name).requests[r] or 0)
        self.kill = given.kills[self.name].last if r == "memory" and self.name in given.kills else None
        self.wary = bool(self.kill) or given.sampled[self.name] == "low"
        self.scaled = any(h.resource == r and h.container in (None, self.name) for h in given.workload.hpas)
        self.free = given.limit_range.container == given.limit_range.pod == Bounds() and self.old_limit != 0
        self.guaranteed = is_guaranteed([c for c in pod_of(given) if c.name != "proxy"])
        # A limit that must rise above a request that must stay: both rules come before the one on Guaranteed pods.
        self.torn = bool(given.kills) and any(hpa.resource == "memory" for hpa in given.workload.hpas)


def no_limit_is_harmful(step):
    assert step.limit is None or step.limit >= (step.request or 0)
    if not step.old_limit:
        assert step.limit == step.old_limit
    elif step.resource == "memory" and step.limit < step.old_limit:
        assert step.upper is not None
        assert step.limit >= step.upper


def nothing_falls_on_thin_evidence_or_after_a_kill(step):
    if step.wary:
        assert (step.request or 0) >= (step.present if step.free else step.old_request or 0)
        assert (step.limit or 0) >= (step.old_limit or 0)


def limit_rises_by_the_bump_after_a_kill(step):
    if step.kill and step.kill.limit and step.old_limit:
        bumped = max(step.kill.limit + 100 * MI, int(step.kill.limit * 1.2))
        if step.free and admitted(pod_of(step.case), step.case.limit_range):
            assert bumped <= step.limit < max(bumped + MI, step.old_limit + 1, (step.request or 0) + 1)
        elif step.limit < bumped:
            assert any("LimitRange" in note.message for note in step.notes)


def request_stays_under_an_hpa(step):
    if step.scaled and step.old_request and not (step.wary and step.present > step.old_request):
        assert step.request == step.old_request


def guaranteed_stays_guaranteed(step):
    if step.guaranteed and not step.torn:
        assert step.request == step.limit
    if step.guaranteed and step.free and step.resource == "memory" and not (step.scaled or step.wary or step.torn):
        exact = max(step.target, min(step.old_limit, step.upper or step.old_limit))
        assert exact <= step.request < exact + MI


def request_is_the_target_or_a_note_says_why(step):
    assert (step.request != step.target) == any(note.code for note in step.notes)
    if step.free and not (step.wary or step.scaled or (step.guaranteed and step.resource == "memory")):
        assert step.request == step.target
    if step.free and not (step.kill or step.guaranteed) and step.old_limit:
        assert step.limit == max(step.old_limit, step.request or 0)


RULES = (
    no_limit_is_harmful,
    nothing_falls_on_thin_evidence_or_after_a_kill,
    limit_rises_by_the_bump_after_a_kill,
    request_stays_under_an_hpa,
    guaranteed_stays_guaranteed,
    request_is_the_target_or_a_note_says_why,
)


def check(before):
    after, patch = applied(before)
    advised = {name for name, found in before.vpa.recommendations.items() if found.target}
    assert set(patch) == {"app", "side"} & {c.name for c in before.workload.containers} & advised
    for old, new in zip(pod_of(before), pod_of(after), strict=True):
        for r in RESOURCES:
            if old.name in patch and before.vpa.recommendations[old.name].target[r]:
                step = Step(before, old.name, r, old, new, [n for n in patch[old.name].notes if n.resource == r])
                for rule in RULES:
                    rule(step)
            else:
                assert (new.requests[r], new.limits[r]) == (old.requests[r], old.limits[r])
    assert pod_of(after) == pod_of(before) or admitted(pod_of(after), before.limit_range)
    assert pod_of(applied(after)[0]) == pod_of(after)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_patch_obeys_every_rule_is_admitted_and_does_not_ratchet(random):
    for _ in range(50):
        check(any_case(random))
