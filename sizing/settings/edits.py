"""Turning the settings that someone asks for into changes of one object's labels and annotations."""

import shlex
from collections.abc import Iterable, Mapping

import msgspec

from sizing.settings.keys import SETTINGS, WORKLOAD_FIELDS
from sizing.values import InvalidValue, Json, Value, quoted
from sizing.workloads import SettingsMetadata


class InvalidSettings(ValueError):
    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {reason}" for field, reason in errors.items()))
        self.errors = errors


class Edit(Value, frozen=True):
    """The labels and annotations to set. A value of None removes the key."""

    labels: dict[str, str | None] = {}
    annotations: dict[str, str | None] = {}

    def __bool__(self) -> bool:
        return bool(self.labels or self.annotations)

    def applied_to(self, settings_metadata: SettingsMetadata) -> SettingsMetadata:
        pairs = ((settings_metadata.labels, self.labels), (settings_metadata.annotations, self.annotations))
        return SettingsMetadata(*({k: v for k, v in {**old, **new}.items() if v is not None} for old, new in pairs))

    def kubectl(self, target: Iterable[str]) -> list[str]:
        """The commands that make the same edit to `target`, given as kubectl's arguments."""
        return [
            shlex.join(
                [
                    "kubectl",
                    verb,
                    "--overwrite",
                    *target,
                    *(f"{k}-" if v is None else f"{k}={v}" for k, v in keys.items()),
                ]
            )
            for verb, keys in (("label", self.labels), ("annotate", self.annotations))
            if keys
        ]


def clean(asked: Mapping[str, object], *, on_workload: bool) -> Json:
    """Validates the values and returns them by field. None clears a setting."""
    allowed = WORKLOAD_FIELDS if on_workload else tuple(SETTINGS)
    values: Json = {}
    errors = {}
    for field, value in asked.items():
        if field not in allowed:
            errors[quoted(field)[1:-1]] = f"not a setting here; the settings are {', '.join(allowed)}"
        elif value is None or (isinstance(value, str) and not value.strip()):
            values[field] = None
        else:
            try:
                read = SETTINGS[field].read(value)
                values[field] = None if read == () else read
            except InvalidValue as error:
                errors[field] = str(error)
    if errors:
        raise InvalidSettings(errors)
    # Strategy and update mode form one setting: setting either clears the other, which could change its meaning.
    if "strategy" in values or "update_mode" in values:
        return {"strategy": None, "update_mode": None} | values
    return values


def edit_for(values: Json, settings_metadata: SettingsMetadata) -> Edit:
    """Updates whichever of label and annotation holds a setting, and removes a duplicate from the other."""
    edit = Edit()
    for field, value in values.items():
        setting, text = SETTINGS[field], _text(value)
        only_labelled = setting.key in settings_metadata.labels and setting.key not in settings_metadata.annotations
        as_label = setting.written_to == "label" or (setting.written_to == "either" and only_labelled)
        label, annotation = (text, None) if as_label else (None, text)
        if settings_metadata.labels.get(setting.key) != label:
            edit.labels[setting.key] = label
        if settings_metadata.annotations.get(setting.key) != annotation:
            edit.annotations[setting.key] = annotation
    return edit


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return ",".join(value) if isinstance(value, tuple) else msgspec.json.encode(value).decode()
