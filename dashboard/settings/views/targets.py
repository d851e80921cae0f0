"""The object that holds the settings: a namespace, or a workload in it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from collectors.actions.refused import refused_snapshots
from collectors.actions.versions import Precondition, version_of
from collectors.models import Namespace, Workload
from dashboard.access.scope import Scope
from sizing.advice.in_force import refusals_of
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.effective import Effective
from sizing.values import Finding
from sizing.workloads import Ref, SettingsMetadata


@dataclass(frozen=True)
class SettingsTarget:
    namespace: Namespace
    workload: Workload | None = None

    @cached_property
    def snapshot(self) -> WorkloadSnapshot | None:
        return self.workload.snapshot if self.workload else None

    @property
    def ref(self) -> Ref | None:
        return self.workload.ref if self.workload else None

    @property
    def settings_metadata(self) -> SettingsMetadata:
        return self.snapshot.workload.settings_metadata if self.snapshot else self.namespace.settings_metadata

    @property
    def effective(self) -> Effective:
        return self.snapshot.settings if self.snapshot else self.namespace.effective

    @property
    def level(self) -> str:
        return "workload" if self.workload else "namespace"

    def refused(self) -> list[WorkloadSnapshot]:
        return refused_snapshots(self.namespace, self.ref)

    def unchanged(self, fields: Collection[str]) -> Precondition:
        """Returns the precondition that these settings are the same in the cluster as in the database."""
        return Precondition([version_of(self.settings_metadata, self.ref, fields)], fields)

    def __str__(self) -> str:
        return f"{self.workload.kind} {self.workload.name}" if self.workload else self.namespace.name


def refusals_in(snapshots: Collection[WorkloadSnapshot]) -> list[tuple[str, Finding]]:
    return [
        (f"{snapshot.workload.ref.kind} {snapshot.workload.ref.name}", finding)
        for snapshot in snapshots
        for finding in refusals_of(snapshot)
    ]


def target_of(scope: Scope, cluster: str, namespace: str, kind: str = "", name: str = "") -> SettingsTarget:
    if not kind:
        return SettingsTarget(scope.namespace(cluster, namespace))
    workload = scope.workload(cluster, namespace, kind, name)
    return SettingsTarget(workload.namespace, workload)
