"""The reason that is given for a workload without a patch."""

import pytest

from sizing.changes import plan_of, plans
from sizing.patches import helm, kustomize, manifests
from sizing.patches.blocks import NoPatch
from sizing.quantities import MI
from sizing.selection import Selection
from sizing.values import Resources
from sizing.workloads import Hpa
from tests.exports.snapshots import snapshot

SCALED = {"hpas": (Hpa("web", "cpu", 70),), "target": Resources(100, 512 * MI)}
YOUNG = {"sampled": {"app": "low"}}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (SCALED, "its CPU is held back (HPA)"),
        (YOUNG, "its CPU and memory are held back (Low confidence)"),
        (
            YOUNG | {"hpas": SCALED["hpas"]},
            "its CPU is held back (HPA, Low confidence), and its memory is held back (Low confidence)",
        ),
    ],
)
def test_every_file_names_the_hold(fields, reason):
    plan = plan_of(snapshot(**fields))
    assert plan.why_unchanged == f"There is nothing to change: {reason}."
    assert reason in manifests.patch(plan, "shop")
    for export in (lambda: helm.values(plan, "shop", "", ()), lambda: kustomize.component([plan], "shop")):
        with pytest.raises(NoPatch) as refusal:
            export()
        assert reason in str(refusal.value)


def test_an_empty_component_gives_each_workloads_own_reason():
    right = [snapshot(f"fine-{number}", target=Resources(500, 512 * MI)) for number in range(5)]
    with pytest.raises(NoPatch) as refusal:
        kustomize.component(plans([snapshot(**SCALED), snapshot("small"), *right], Selection(min_saving=999)), "shop")
    assert str(refusal.value) == (
        "There is nothing to change in shop: the requests of web are held back (HPA); "
        "the requests of small would save less than was asked for; "
        "the requests of fine-0, fine-1, fine-2 and 2 others are right."
    )
