"""Which setting wins, and what a setting that can't be understood may cause."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizing.settings.effective import Flags
from sizing.settings.keys import SETTINGS, read_own
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.plan import plan
from sizing.vpas.support import Support
from sizing.workloads import Ref, SettingsMetadata, SyncObject, Workload

ON = {"enabled": "true"}


def settings_metadata(values):
    texts = {SETTINGS[field].key: text for field, text in values.items()}
    return SettingsMetadata({key: text for key, text in texts.items() if key.endswith("/enabled")}, texts)


def changes(namespace, workload=None, vpas=(), **flags):
    web = Workload(Ref("apps", "Deployment", "web"), "apps/v1", settings_metadata(workload or {}))
    return plan(
        NamespaceState("shop", settings_metadata(namespace), workloads=(web,), vpas=vpas), Flags(**flags), Support()
    ).changes


def mode(*arguments, **flags):
    return next((change.vpa.mode for change in changes(*arguments, **flags)), None)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"strategy": "Disabled", "update_mode": "Recreate"}, None),
        ({"strategy": "Recommend", "update_mode": "Recreate"}, "Off"),
        ({}, "Off"),
        ({"strategy": "Auto"}, "Recreate"),
        ({"strategy": "Auto", "update_mode": "OFF"}, "Off"),
        ({"update_mode": " auto "}, "Auto"),
        ({"strategy": "Auto", "update_mode": "Recreat"}, "Off"),
        ({"strategy": "Auto", "resource_policy": "{"}, "Off"),
    ],
)
def test_strategy_and_mode_give_the_vpas_mode(settings, expected):
    assert mode(ON | settings) == mode(ON, settings) == expected


@pytest.mark.parametrize(
    ("namespace", "workload", "expected"),
    [
        ({"strategy": "Disabled"}, {"update_mode": "Initial"}, "Initial"),
        ({"update_mode": "InPlace"}, {"strategy": "Auto"}, "Recreate"),
        ({"strategy": "Auto"}, {"update_mode": "Off"}, "Off"),
        ({"strategy": "Auto"}, {"update_mode": "of"}, "Off"),
        ({"strategy": "Autp"}, {"strategy": "Auto"}, "Recreate"),
    ],
)
def test_nearest_object_with_either_half_decides(namespace, workload, expected):
    assert mode(ON | namespace, workload) == expected


@pytest.mark.parametrize(
    ("namespace", "workload", "flags", "has_vpa"),
    [
        ({"enabled": "T"}, {}, {"exclude_namespaces": ("shop",)}, True),
        ({"enabled": "0"}, {}, {"include_namespaces": ("shop",)}, False),
        ({}, {}, {"include_namespaces": ("shop",), "exclude_namespaces": ("shop",)}, True),
        ({}, {}, {"on_by_default": True, "exclude_namespaces": ("shop",)}, False),
        ({"strategy": "Auto"}, {}, {}, False),
        ({}, {"update_mode": "Auto"}, {}, False),
        ({}, {"strategy": "Recommend"}, {}, True),
        ({"enabled": "false"}, {"strategy": "Recommend"}, {}, False),
        ({}, {"strategy": "Auto"}, {"exclude_namespaces": ("shop",)}, False),
        (ON, {}, {"ignore_controller_kind": ("deployment",)}, False),
    ],
)
def test_opting_in(namespace, workload, flags, has_vpa):
    assert bool(changes(namespace, workload, **flags)) is has_vpa


GOOD = {
    "recommender": "frugal",
    "strategy": "Recommend",
    "update_mode": "Off",
    "min_replicas": "3",
    "resource_policy": '{"containerPolicies": [{"containerName": "*", "mode": "Off"}]}',
    "compare_with": "a,b",
}


@given(st.sets(st.sampled_from(sorted(GOOD))), st.sampled_from(sorted(SETTINGS)), st.booleans(), st.text(max_size=20))
def test_garbled_setting_never_deletes_or_changes_an_off_vpa(present, garbled, on_workload, junk):
    namespace = ON | {field: GOOD[field] for field in present}
    vpas = tuple(change.vpa for change in changes(namespace))
    bad = {garbled: f"?{junk}"}
    assert changes(*((namespace, bad) if on_workload else (namespace | bad, {})), vpas) == ()


def test_blank_annotation_does_not_hide_the_label():
    key = SETTINGS["update_mode"].key
    assert read_own(SettingsMetadata({key: "Off"}, {key: " "}), "workload").update_mode == "Off"


def test_unreadable_root_sync_holds_the_vpa_whatever_else_is_garbled():
    [made] = changes(ON)
    served = SyncObject("RootSync", "system", "root-sync", readable=False)
    web = Workload(made.vpa.target, "apps/v1", settings_metadata({"exclude_containers": "?"}), sync_object=served)
    state = NamespaceState("shop", settings_metadata(ON | {"strategy": "Auto"}), workloads=(web,), vpas=(made.vpa,))
    assert plan(state, Flags(), Support()).changes == ()
