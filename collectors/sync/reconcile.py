"""Writing planned changes to a cluster's VPAs. A write fails if its VPA has changed since it was read."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile

from collectors.kube.gateway import Conflict, Gateway, NotFound, NotPermitted, Refused, ServerFailed
from collectors.kube.kinds import VPAS
from sizing.values import Json
from sizing.vpas.model import OWNED_FIELDS, Vpa
from sizing.vpas.plan import VpaChange
from sizing.vpas.refusals import Refusals

log = logging.getLogger(__name__)


def apply(
    gateway: Gateway,
    namespace: str,
    changes: Sequence[VpaChange],
    refusals: Refusals,
    made: set[str],
    is_outdated: Callable[[], bool],
) -> Refusals:
    """Stops as soon as the plan is outdated. `made` gathers the writes of this sync that the cluster has accepted."""
    current = takewhile(lambda _: not is_outdated(), changes)
    return _each(lambda change: _write(gateway, namespace, change), namespace, current, refusals, made)


def try_out(
    gateway: Gateway, namespace: str, changes: Sequence[VpaChange], refusals: Refusals, accepted: set[str]
) -> Refusals:
    """Sends the changes as server-side dry runs, which pass through authorisation and admission, and store nothing."""
    return _each(partial(_send, gateway, namespace, dry_run=True), namespace, changes, refusals, accepted)


def _each(
    write: Callable[[VpaChange], None], namespace: str, changes: Iterable[VpaChange], refusals: Refusals, made: set[str]
) -> Refusals:
    denied: dict[str, str] = {}
    for change in changes:
        if change.action in denied:
            refusals = refusals.failed(change, denied[change.action], "permission")
            continue
        if change.identity in made:
            refusals = refusals.failed(change, "something undoes the write, such as a mutating webhook", "admission")
            continue
        try:
            write(change)
            made.add(change.identity)
        except (Conflict, NotFound):
            log.debug("%s: VPA %s changed under a write, and is read again", namespace, change.vpa.name)
        except ServerFailed as error:
            if error.retry_after:
                raise
            refusals = refusals.failed(change, str(error), "fault")
        except Refused as error:
            log.warning("%s: refused to %s: %s", namespace, describe(change), error)
            if isinstance(error, NotPermitted):
                denied[change.action] = f"Justright may not {change.action.replace('change', 'patch')} {VPAS.resource}"
                refusals = refusals.failed(change, denied[change.action], "permission")
            else:
                refusals = refusals.refused(change, str(error))
    return refusals


def describe(change: VpaChange) -> str:
    vpa, before = change.vpa, change.before
    verb = "adopt" if before and before.instance != vpa.instance else change.action
    mode = f"{before.mode} to {vpa.mode}" if before and before.mode != vpa.mode else vpa.mode
    others = sorted(_difference(before.spec, vpa.spec).keys() - {"updatePolicy"}) if before else []
    if before and before.update_policy.get("minReplicas") != vpa.update_policy.get("minReplicas"):
        others.append("minReplicas")
    return f"{verb} VPA {vpa.name} for {vpa.target} (mode {mode}{''.join(f', changes {field}' for field in others)})"


def _write(gateway: Gateway, namespace: str, change: VpaChange) -> None:
    _send(gateway, namespace, change, dry_run=False)
    log.info("%s: %s", namespace, describe(change))


def _send(gateway: Gateway, namespace: str, change: VpaChange, *, dry_run: bool) -> None:
    vpa = change.vpa
    if change.action == "delete":
        gateway.delete(VPAS.path(namespace, vpa.name), uid=vpa.uid, version=vpa.version, dry_run=dry_run)
    elif change.before is None:
        body = _manifest(vpa)
        body["metadata"] |= {"name": vpa.name, "namespace": namespace}
        body |= {"apiVersion": VPAS.api_version, "kind": VPAS.kind}
        gateway.create(VPAS.path(namespace), body, dry_run=dry_run)
    else:
        patch = _difference(_manifest(change.before), _manifest(vpa))
        patch["metadata"] = patch.get("metadata", {}) | {"uid": vpa.uid, "resourceVersion": vpa.version}
        gateway.patch(VPAS.path(namespace, vpa.name), patch, dry_run=dry_run)


def _manifest(vpa: Vpa) -> Json:
    annotations = {OWNED_FIELDS: ",".join(vpa.owned_fields)} if vpa.owned_fields else {}
    return {"metadata": {"labels": vpa.labels, "annotations": annotations}, "spec": vpa.spec}


def _difference(before: Json, after: Json) -> Json:
    """The JSON merge patch that leads from one to the other."""
    patch: Json = dict.fromkeys(before.keys() - after.keys())
    for key, value in after.items():
        if before.get(key) != value:
            nested = isinstance(value, dict) and isinstance(before.get(key), dict)
            patch[key] = _difference(before[key], value) if nested else value
    return patch
