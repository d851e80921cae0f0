"""Settings as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizing.settings.edits import InvalidSettings, clean, edit_for
from sizing.settings.keys import SETTINGS, read_own
from sizing.workloads import SettingsMetadata


def policy(**entry):
    return {"containerPolicies": [{"containerName": "*", **entry}]}


@pytest.mark.parametrize(
    ("field", "typed", "meant"),
    [
        ("enabled", " TRUE", True),
        ("enabled", 0, False),
        ("min_replicas", " 2 ", 2),
        ("recommender", ["frugal"], "frugal"),
        ("exclude_containers", "istio-proxy, Logs;logs,", ("istio-proxy", "logs")),
        ("compare_with", [], None),
        (
            "resource_policy",
            policy(MaxAllowed={"Memory": "1 gi"}, mode="auto"),
            policy(maxAllowed={"memory": "1Gi"}, mode="Auto"),
        ),
        ("resource_policy", policy(controlledResources=[]), policy(controlledResources=[])),
        (
            "resource_policy",
            policy(mode="Off", controlledValues="RequestsOnly"),
            policy(mode="Off", controlledValues="RequestsOnly"),
        ),
    ],
)
def test_setting_is_read_as_meant_and_survives_being_written(field, typed, meant):
    values = clean({field: typed}, on_workload=False)
    written = edit_for(values, SettingsMetadata()).applied_to(SettingsMetadata())
    assert values[field] == getattr(read_own(written, "namespace"), field) == meant


@pytest.mark.parametrize(
    ("field", "typed", "hint"),
    [
        ("enabled", "maybe", "true, false"),
        ("update_mode", False, 'put "Off" in quotes'),
        ("min_replicas", 0, "from 1"),
        ("min_replicas", "1.5", "like 2"),
        ("min_replicas", True, "like 2"),
        ("recommender", "a, b, c", "compare_with"),
        ("compare_with", "a,b,c,d", "limit of 3"),
        ("exclude_containers", [f"c{n}" for n in range(101)], "limit of 100"),
        ("stratgy", "Auto", "strategy"),
        (
            "resource_policy",
            "containerPolicies:\n- containerName: app",
            'is not JSON; write it like {"containerPolicies"',
        ),
        ("resource_policy", "[" * 30_000, "is not JSON"),
        ("resource_policy", " " * 40_000 + "{}", "limit of 32768"),
        ("resource_policy", {"containerPolicies": [{}]}, "containerPolicies[0].containerName: is required"),
        ("resource_policy", policy(maxAlowed={}), "use maxAllowed"),
        (
            "resource_policy",
            policy(minAllowed={"cpu": "2"}, maxAllowed={"cpu": "1500m"}),
            "maxAllowed.cpu: 1500m is below",
        ),
        ("resource_policy", policy(minAllowed={"memory": "1GB"}), "minAllowed.memory: 1GB can be read in two ways"),
        ("resource_policy", policy(mode="Off", controlledValues="RequestsAndLimits"), "while mode is Off"),
        ("resource_policy", policy(controlledResources=["gpu"]), "cpu, memory"),
        ("resource_policy", policy(oomBumpUpRatio=0.9), "oomBumpUpRatio: 0.9 is not from 1"),
        ("resource_policy", policy(oomBumpUpRatio="1,5"), "like 1.5"),
        ("resource_policy", policy(oomMinBumpUp="-1"), "oomMinBumpUp"),
        ("resource_policy", policy(memoryAggregationIntervalCount=0), "from 1"),
        ("resource_policy", policy(startupBoost={"cpu": {"type": "Factor", "quantity": "1"}}), "with a factor"),
        ("resource_policy", policy(startupBoost={"cpu": {}}), "with a factor"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_setting_is_refused_by_name_with_the_right_spelling(field, typed, hint):
    with pytest.raises(InvalidSettings) as raised:
        clean({field: typed}, on_workload=False)
    assert hint in raised.value.errors[field]


_KEYS = st.sampled_from(["containerPolicies", "containerName", "minAllowed", "cpu", "startupBoost", "type", "x"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(st.sampled_from(sorted(SETTINGS)), _JSON)
def test_any_json_is_either_refused_or_reads_back_the_same(field, value):
    try:
        values = clean({field: value}, on_workload=False)
    except InvalidSettings as error:
        refused = list(error.errors)
    else:
        own = read_own(edit_for(values, SettingsMetadata()).applied_to(SettingsMetadata()), "namespace")
        assert (getattr(own, field), own.bad) == (values[field], {})
        return
    assert refused == [field]
