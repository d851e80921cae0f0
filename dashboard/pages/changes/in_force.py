"""Each setting's value in force, and where it comes from. Where there is a VPA, that is what the VPA has."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard.pages.changes.targets import Target
from dashboard.ui.wording import SETTING_NAMES, setting
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.effective import LOCAL, Origin
from sizing.values import Json
from sizing.vpas.support import Support
from sizing.vpas.wanted import main_vpa

_ORIGINS: dict[Origin, str] = {
    "default": "default",
    "flag": "from a command-line flag",
    "namespace": "from the namespace",
    "workload": "from the workload",
    "config_sync": "from Config Sync",
}


@dataclass(frozen=True)
class InForce:
    name: str
    value: str
    origin: str
    fault: str | None


def in_force(target: Target, refused: Sequence[WorkloadSnapshot] = ()) -> dict[str, InForce]:
    """For a namespace, `refused` are its workloads whose VPAs the cluster keeps from following the settings."""
    snapshot, effective = target.snapshot, target.effective
    differences = _vpa_differences(snapshot) if snapshot else {}
    lagging = [] if snapshot else [(other, _vpa_differences(other)) for other in refused]
    by_field = {}
    for field, name in SETTING_NAMES.items():
        value, source = _worded(field, getattr(effective, field)), effective.origin(field)
        origin = "set here" if source == target.level else _ORIGINS[source]
        if snapshot and snapshot.vpa and field in differences:
            holder = "on the VPA" if snapshot.vpa.name in snapshot.managed else "on the external VPA"
            origin = holder if source == "default" else f"{holder}; the setting is {value}"
            value = setting(differences[field])
        if exceptions := [
            f"{other.workload.ref.name}: {setting(on_vpa[field])}"
            for other, on_vpa in lagging
            if field in on_vpa and other.settings.origin(field) == source
        ]:
            origin += f", but on the VPA of {exceptions[0]}{', and on others' if exceptions[1:] else ''}"
        by_field[field] = InForce(name, value, origin, effective.bad[field].message if field in effective.bad else None)
    return by_field


def _vpa_differences(snapshot: WorkloadSnapshot) -> Json:
    """Returns the VPA's values for the settings in which it differs from what is configured."""
    vpa, settings = snapshot.vpa, snapshot.settings
    if vpa is None:
        return {}
    on_vpa: Json = {
        "recommender": vpa.recommender,
        "update_mode": vpa.mode,
        "min_replicas": vpa.update_policy.get("minReplicas"),
        "resource_policy": vpa.spec.get("resourcePolicy"),
    }
    differences = {field: value for field, value in on_vpa.items() if value != getattr(settings, field)}
    wanted = main_vpa(vpa, snapshot.workload, settings, Support(), LOCAL).vpa
    if settings.resource_policy and wanted.spec.get("resourcePolicy") == on_vpa["resource_policy"]:
        # The two differ at most in how they spell their amounts.
        differences.pop("resource_policy", None)
    strategy = "Recommend" if vpa.mode == "Off" else "Auto"
    if "update_mode" in differences and strategy != settings.strategy:
        differences["strategy"] = strategy
    return differences


def _worded(field: str, value: object) -> str:
    if field == "max_step":
        return "75% for memory, 100% for CPU" if value is None else f"{value}%"
    return setting(value)
