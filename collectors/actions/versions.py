"""Making a change only if the settings are still those that its author saw."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from collectors.errors import Outdated
from collectors.store import activity
from sizing.settings.keys import SETTINGS
from sizing.values import digest
from sizing.workloads import Ref, SettingsMetadata


def version_of(settings_metadata: SettingsMetadata, ref: Ref | None, fields: Iterable[str] = SETTINGS) -> str:
    """A digest of the settings. Unlike a resourceVersion, it does not change when a controller writes a status."""
    return digest(
        {field: value for field, value in activity.values(settings_metadata, ref, fields).items() if value is not None},
        8,
    )


class Precondition(NamedTuple):
    """Requires the version of the settings in `fields` to be one of `versions`."""

    versions: Collection[str]
    fields: Collection[str] = tuple(SETTINGS)

    def check(self, settings_metadata: SettingsMetadata, ref: Ref | None) -> None:
        if version_of(settings_metadata, ref, self.fields) not in self.versions:
            raise Outdated("Someone else has changed these settings meanwhile. Look at them, and try again.")
