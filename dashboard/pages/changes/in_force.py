"""Each setting's effective value, and where it comes from."""

from dataclasses import dataclass

from dashboard.pages.changes.targets import Target
from dashboard.pages.frame.wording import SETTING_NAMES, setting
from sizing.settings.effective import Origin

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


def in_force(target: Target) -> dict[str, InForce]:
    effective = target.effective
    return {
        field: InForce(
            SETTING_NAMES[field],
            setting(getattr(effective, field)),
            "set here" if effective.origin(field) == target.level else _ORIGINS[effective.origin(field)],
            effective.bad[field].message if field in effective.bad else None,
        )
        for field in SETTING_NAMES
    }
