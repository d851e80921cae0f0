"""Changes that are allowed, but may not have the effect that is meant."""

import difflib
from collections.abc import Iterator, Sequence, Set

from collectors.kube.gateway import Gateway
from collectors.kube.reading.cluster_info import ClusterInfo
from collectors.kube.reading.lists import decode
from collectors.kube.reading.managers import manager_of
from collectors.kube.reading.objects import ApiObject, Meta
from sizing.patches.managers import managed_by
from sizing.settings.edits import Edit
from sizing.settings.effective import Flags, for_workload
from sizing.values import Json, abridged, listed
from sizing.vpas.model import mapping
from sizing.vpas.namespaces import NamespaceState
from sizing.vpas.plan import VpaChange
from sizing.workloads import SettingsMetadata, Workload

# Field managers that write a key once, and never put it back.
_BY_HAND = ("justright", "kubectl-annotate", "kubectl-label", "kubectl-edit", "kubectl-patch")


class _Meta(Meta):
    managed_fields: list[Json] = []


class _Object(ApiObject):
    metadata: _Meta


def manager_warning(
    gateway: Gateway, path: str, workload: Workload | None, settings_metadata: SettingsMetadata, edit: Edit
) -> str | None:
    """Warns if the edit changes a key that Helm, or another tool that applies the object, has set."""
    sides = (
        ("labels", edit.labels, settings_metadata.labels),
        ("annotations", edit.annotations, settings_metadata.annotations),
    )
    replaced = [(side, key) for side, edited, present in sides for key in edited if key in present]
    if not replaced or (workload and not workload.manager):
        return None
    meta = decode(gateway.get(path), _Object).metadata
    manager = workload.manager if workload else manager_of(meta)
    keys = sorted({key for side, key in replaced if not _set_by_hand(meta, side, key)})
    if not manager or not keys:
        return None
    return (
        f"{managed_by(manager, 'workload' if workload else 'namespace')} "
        f"It also sets {listed(keys)}, so it may undo this change, or its next upgrade may fail with a conflict. "
        "Make the change in its source instead."
    )


def _set_by_hand(meta: _Meta, side: str, key: str) -> bool:
    def has_key(entry: Json) -> bool:
        return f"f:{key}" in mapping(mapping(mapping(entry.get("fieldsV1")).get("f:metadata")).get(f"f:{side}"))

    owners = [entry.get("manager") for entry in meta.managed_fields if has_key(entry)]
    return bool(owners) and all(owner in _BY_HAND for owner in owners)


def recommender_warnings(
    after: Json, changes: Sequence[VpaChange], info: ClusterInfo, answered: Set[str]
) -> Iterator[str]:
    """Warns of recommenders that are missing or stopped. They are allowed, since they may be about to start."""
    # Clearing a workload's recommender switches it to the namespace's.
    switched = [change.vpa.recommender for change in changes if change.action == "change" and change.loses_history]
    named = [after["recommender"], *switched] if "recommender" in after else []
    for name in dict.fromkeys(filter(None, [*named, *(after.get("compare_with") or ())])):
        recommender = info.recommender(name)
        is_unseen = recommender.source == "vpa" and name != "default"
        if is_unseen and name in answered:
            yield f"The recommender {name} has answered, but was not found in this cluster. Check that it still runs."
        elif is_unseen:
            known = ["default", *(r.name for r in info.recommenders if r.source != "vpa")]
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, n=1))
            yield f"No recommender called {name} was found in this cluster. No advice comes until one runs.{hint}"
        elif recommender.running is False:
            yield f"The recommender {name} is not running. No advice comes from it until it runs."


def remaining_mode_warnings(
    after: Json, state: NamespaceState, changes: Sequence[VpaChange], flags: Flags
) -> list[str]:
    """Names the workloads that a namespace's change to Recommend or Disabled leaves under an active VPA."""
    if not after.keys() & {"strategy", "update_mode"} or state.settings(flags).update_mode not in (None, "Off"):
        return []
    vpas = {vpa.name: vpa for vpa in state.vpas or ()} | {change.vpa.name: change.vpa for change in changes}
    deleted = {change.vpa.name for change in changes if change.action == "delete"}
    targets = {vpa.target for vpa in vpas.values() if vpa.active and vpa.name not in deleted}
    names = sorted(str(workload.ref) for workload in state.workloads if workload.ref in targets)
    if not names:
        return []
    return [
        f"A VPA goes on setting the pods of {abridged(names)}. "
        "A workload's own mode overrides the namespace's, and Justright changes no external VPA."
    ]


def dormant_mode_warnings(after: Json, state: NamespaceState, flags: Flags) -> list[str]:
    """In a cluster without the VPA, warns if the change opts in or uncovers a mode that was set earlier."""
    if not after.keys() & {"enabled", "strategy", "update_mode"}:
        return []
    inherited = state.settings(flags)
    effective = (for_workload(inherited, workload, flags) for workload in state.workloads)
    if not any(settings.wish == "yes" and settings.update_mode != "Off" for settings in effective):
        return []
    return [
        "Auto is set here, and has no effect because the VPA is not installed. "
        "Once it is installed, it can restart or resize pods."
    ]
