"""Cases that are built by hand, for what needs no cluster."""

from sizing.advice.snapshot import WorkloadSnapshot
from sizing.quantities import MI
from sizing.settings.effective import Effective
from sizing.values import Resources
from sizing.vpas.model import GOLDILOCKS_LABELS, Vpa, VpaRecommendation
from sizing.workloads import Container, PodSet, Ref, Workload

TARGET = Resources(100, 256 * MI)
ADVICE = ("100m", "256Mi")


def box(name="app", cpu=500, memory=512 * MI, **fields):
    return Container(name, Resources(cpu, memory), **fields)


def snapshot(name="web", containers=None, *, kind="Deployment", group="apps", target=TARGET, labels=None, **fields):
    """Two running pods, and the same target for each container, at high confidence. Fields go to whoever has them."""
    ref, containers = Ref(group, kind, name), tuple(containers or [box()])
    own = {field: fields.pop(field) for field in Workload.__struct_fields__ if field in fields}
    workload = Workload(ref, f"{group}/v1", containers=containers, pods=(PodSet(containers, ref, count=2),), **own)
    upper = target and Resources.each(lambda resource: target[resource] and target[resource] * 2)
    advice = {c.name: VpaRecommendation(target, target, upper, target) for c in containers if target}
    spec = {"updatePolicy": {"updateMode": "Off"}}
    vpa = Vpa(f"goldilocks-{name}", ref, spec, GOLDILOCKS_LABELS if labels is None else labels, recommendations=advice)
    defaults = {
        "settings": Effective(enabled=True, wish="yes"),
        "vpas": (vpa,),
        "managed": (vpa.name,),
        "sampled": dict.fromkeys(advice, "high"),
    }
    return WorkloadSnapshot(workload, **defaults | fields)
