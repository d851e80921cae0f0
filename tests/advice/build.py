"""Hand-built cases. Amounts are `(millicores, Mi)` pairs, either of which may be None."""

from datetime import UTC, datetime

from msgspec.structs import replace

from sizing.advice.snapshot import RecentKills, WorkloadSnapshot
from sizing.quantities import MI
from sizing.settings.effective import Effective
from sizing.values import Resources
from sizing.vpas.model import Vpa, VpaRecommendation
from sizing.workloads import Container, Kill, PodSet, Ref, Workload

WEB = Ref("apps", "Deployment", "web")
REPLICA_SET = Ref("apps", "ReplicaSet", "web-1")
NONE = (None, None)


def amounts(pair):
    cpu, memory = pair
    return Resources(cpu, memory and memory * MI)


def box(name="app", requests=(500, 512), limits=NONE, role="main"):
    return Container(name, amounts(requests), amounts(limits), role)


def advice(target=(100, 300), lower=None, upper=None, uncapped=None):
    """What is not given is the target."""
    return VpaRecommendation(*(amounts(pair or target) for pair in (target, lower, upper, uncapped)))


def pods(*containers, count=3, owner=REPLICA_SET, **fields):
    return PodSet(containers or (box(),), owner, count, **fields)


def vpa(advised=None, mode="Off", *, name="web", policy=None, update=None, spec=None, **fields):
    """`advised` is the advice for `app`, or maps names to theirs. `policy` is the entry for `*`, or a list."""
    spec = {"updatePolicy": {"updateMode": mode, **(update or {})}, **(spec or {})}
    if policy:
        entries = policy if isinstance(policy, list) else [{"containerName": "*", **policy}]
        spec["resourcePolicy"] = {"containerPolicies": entries}
    advised = advised if isinstance(advised, dict) else {"app": advised or advice()}
    return Vpa(name, WEB, spec, recommendations=advised, **fields)


def killed(limit=None, request=None, container="app", count=1):
    kill = Kill(
        container, "web-1-a", datetime(2026, 3, 4, 5, 6, tzinfo=UTC), request and request * MI, limit and limit * MI
    )
    return {container: RecentKills(count, kill)}


def snapshot(template=None, vpas=None, running=None, *, ref=WEB, desired=None, hpas=(), exclude=(), **fields):
    """By default three pods run the template, and the samples cover over a week.

    `settings` and `workload` map further fields of those two to values.
    """
    settings, more = fields.pop("settings", {}), fields.pop("workload", {})
    template = tuple(template if isinstance(template, list | tuple) else [template or box()])
    vpas = tuple(vpas if isinstance(vpas, list | tuple) else [vpas or vpa()])
    if running is None:
        limit_range = fields.get("limit_range") or WorkloadSnapshot(None, None).limit_range
        running = pods(*map(limit_range.defaulted, template))
    running = tuple(running if isinstance(running, list | tuple) else [running])
    desired = sum(one.count for one in running) if desired is None else desired
    workload = Workload(ref, "apps/v1", containers=template, desired=desired, pods=running, hpas=tuple(hpas))
    fields.setdefault("sampled", {name: "high" for one in vpas for name in one.recommendations})
    return WorkloadSnapshot(
        replace(workload, **more), Effective(exclude_containers=tuple(exclude), **settings), vpas, **fields
    )
