"""Each setting's value in force, and where it comes from. Where there is a VPA, that is what the VPA has."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings

from collectors.models import Namespace
from dashboard.settings.views.targets import SettingsTarget
from dashboard.ui.wording import SETTING_NAMES, counted, setting
from sizing.advice.in_force import differences, inert_without_vpa
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.builtin.profiles import BALANCED, PROFILES
from sizing.settings.effective import Origin
from sizing.values import Json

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


def in_force(target: SettingsTarget, refused: Sequence[WorkloadSnapshot] = ()) -> dict[str, InForce]:
    """For a namespace, `refused` are its workloads whose VPAs the cluster keeps from following the settings."""
    effective = target.effective
    actual = differences(target.snapshot) if target.snapshot else _namespace_differences(target.namespace)
    lagging = [] if target.snapshot else [(other, differences(other)) for other in refused if other.vpa]
    by_field = {}
    for field, name in SETTING_NAMES.items():
        value = _worded(field, getattr(effective, field))
        source = effective.origin(field)
        origin = "set here" if source == target.level else _ORIGINS[source]
        if field in actual:
            cause = _cause(field, target.snapshot)
            origin = cause if source == "default" else f"{cause}; the setting is {value}"
            value = setting(actual[field])
        elif not target.snapshot:
            origin += _exceptions(field, target.namespace, lagging)
        fault = effective.bad[field].message if field in effective.bad else None
        by_field[field] = InForce(name, value, origin, fault)
    return by_field


def _namespace_differences(namespace: Namespace) -> Json:
    """A namespace's settings are in force through its workloads' VPAs, unless none can be written."""
    info, options = namespace.cluster.info, settings.JUSTRIGHT
    effective = namespace.effective
    if info.support.is_installed:
        is_written = not (options.read_only or options.dry_run) or info.standby
        has_vpas = namespace.managed_vpas or namespace.adoptable_vpas or namespace.active_vpas
        return {} if is_written or has_vpas else inert_without_vpa(effective)
    values = inert_without_vpa(effective)
    if namespace.cluster.name in options.prometheus and effective.recommender not in PROFILES:
        values["recommender"] = BALANCED.name
    return values


def _cause(field: str, snapshot: WorkloadSnapshot | None) -> str:
    if snapshot and snapshot.vpa:
        return "on the VPA" if snapshot.vpa.name in snapshot.managed else "on the external VPA"
    return "on Prometheus' history" if field == "recommender" else "there is no VPA"


def _exceptions(field: str, namespace: Namespace, lagging: Sequence[tuple[WorkloadSnapshot, Json]]) -> str:
    """The end of a namespace's origin, if some of its workloads don't follow the setting."""
    effective = namespace.effective
    refused = [
        f"{snapshot.workload.ref.name}: {setting(actual[field])}"
        for snapshot, actual in lagging
        if field in actual and snapshot.settings.origin(field) == effective.origin(field)
    ]
    if refused:
        return f", but on the VPA of {refused[0]}{', and on others' if refused[1:] else ''}"
    if field not in ("strategy", "update_mode"):
        return ""
    active = namespace.active_vpas
    if effective.update_mode in (None, "Off"):
        return f", but {counted(active, 'workload')} {'is' if active == 1 else 'are'} in Auto" if active else ""
    return "" if active or not namespace.workloads else ", but no workload is in Auto"


def _worded(field: str, value: object) -> str:
    if field == "max_step":
        return "75% for memory, 100% for CPU" if value is None else f"{value}%"
    return setting(value)
