"""Changing the settings of a namespace or a workload: the one action behind pages, API and command line."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from collectors import options
from collectors.actions import guards, record
from collectors.actions.errors import ActionError, Conflicting, Gone, Invalid, NotAllowed, Unavailable
from collectors.cluster import gateway as cluster_errors
from collectors.cluster import kinds
from collectors.cluster.connect import gateway_to
from collectors.cluster.gateway import Gateway, Kind
from collectors.jobs import queue
from collectors.models import Activity, Cluster, Namespace
from collectors.reading.lists import decode
from collectors.reading.objects import Named
from collectors.sync import identity, store
from collectors.sync.cases import Context
from collectors.sync.namespace import read_namespace
from sizing.namespaces import NamespaceState
from sizing.settings.edits import Edit, InvalidSettings, clean, edit_for
from sizing.settings.keys import SETTINGS, marks_of
from sizing.values import Json, Value, quoted
from sizing.vpas.plan import Change, plan
from sizing.vpas.support import Support
from sizing.workloads import Marks, Ref, Workload


class Actor(Value, frozen=True):
    name: str
    may_edit: bool = True
    may_disrupt: bool = True

    def check_may_edit(self) -> None:
        if not self.may_edit:
            raise NotAllowed("Changing this namespace takes the editor role, and a token that may write.")


@dataclass(frozen=True)
class Preview:
    """What a change of settings comes to."""

    before: Json
    after: Json
    changes: tuple[Change, ...]
    commands: list[str]
    state: NamespaceState  # as it would be
    context: Context

    @property
    def disruptive(self) -> bool:
        return any(change.disruptive for change in self.changes)

    @property
    def loses_history(self) -> bool:
        return any(change.loses_history for change in self.changes)


def preview(namespace: Namespace, ref: Ref | None, asked: Mapping[str, object], actor: Actor | None = None) -> Preview:
    """Reads the namespace afresh, and changes nothing. Raises ActionError."""
    if actor:
        actor.check_may_edit()
    with _translated():
        return _Action(namespace, ref, asked).preview


def change(namespace: Namespace, ref: Ref | None, asked: Mapping[str, object], actor: Actor) -> Preview:
    """Patches the object, records who did so, and queues the namespace's sync. Raises ActionError, and records that."""
    cluster = namespace.cluster
    entry = record.entry(cluster, namespace.name, ref, *_attempted(namespace, ref, asked))
    try:
        with _translated():
            actor.check_may_edit()
            action = _Action(namespace, ref, asked)
            result = action.preview
            if result.after:
                entry = record.entry(cluster, namespace.name, ref, result.before, result.after)
            if options.current().read_only:
                raise NotAllowed("Justright runs with --read-only. Make the change with kubectl.", result.commands)
            if not actor.may_disrupt and action.takes_an_admin():
                raise NotAllowed("This change can restart or resize pods, which takes the admin role.")
            if result.after:
                # Recorded first, so that a crash or a lost answer can't leave a change that nobody made.
                entry.user, entry.outcome = actor.name, Activity.Outcome.UNCONFIRMED
                entry.save()
            action.write()
    except ActionError as error:
        in_doubt = entry.pk and isinstance(error, Unavailable)
        entry.user, entry.reason = actor.name, str(error)
        entry.outcome = Activity.Outcome.UNCONFIRMED if in_doubt else Activity.Outcome.REFUSED
        entry.save()
        raise
    Activity.objects.filter(pk=entry.pk).update(outcome=Activity.Outcome.APPLIED)
    _show(namespace, entry)
    queue.request(str(cluster.name), "namespace", namespace.name, urgent=True)
    return result


def record_refusal(
    namespace: Namespace, ref: Ref | None, asked: Mapping[str, object], actor: Actor, error: ActionError
) -> None:
    """For a change that got no further than its preview."""
    entry = record.entry(namespace.cluster, namespace.name, ref, *_attempted(namespace, ref, asked))
    entry.user, entry.outcome, entry.reason = actor.name, Activity.Outcome.REFUSED, str(error)
    entry.save()


def _show(namespace: Namespace, entry: Activity) -> None:
    """So that the answer has the new settings. The read from before the patch could undo a colleague's in the copy."""
    cluster, ticket = namespace.cluster, namespace.cluster.take_ticket()
    with suppress(cluster_errors.ClusterError):
        state, context = read_namespace(cluster, gateway_to(str(cluster.name)), namespace.name)
        store.store(cluster, [context.plan(state, namespace.refusals)] if state else [], context, ticket)
        record.close(entry)


class _Action:
    def __init__(self, namespace: Namespace, ref: Ref | None, asked: Mapping[str, object]) -> None:
        values, cluster = clean(asked, on_workload=ref is not None), namespace.cluster
        self._gateway: Gateway = gateway_to(str(cluster.name))
        identity.confirm(cluster, self._gateway)
        state, context = read_namespace(cluster, self._gateway, namespace.name)
        if state is None:
            raise Gone(f"The namespace {namespace.name} no longer exists.")
        guards.check_standby(context.survey.standby, values, on_workload=ref is not None)
        if ref is None:
            self._marks, self._path = state.marks, kinds.NAMESPACES.path(name=state.name)
            target = ["namespace", state.name]
        else:
            workload = _workload(state, ref)
            guards.check_config_sync(workload, values)
            self._marks, self._path = workload.marks, _kind(cluster, workload).path(state.name, ref.name)
            target = ["--namespace", state.name, str(ref)]
        self._edit: Edit = edit_for(values, self._marks)
        marks = self._edit.applied_to(self._marks)
        self._before, self._ref = state, ref
        state = _with_marks(state, ref, marks)
        source = context.options.source(str(cluster.name))
        commands = self._edit.kubectl([*(["--context", source.context] if source and source.context else []), *target])
        before, after = record.difference(ref, self._marks, marks)
        self.preview = Preview(before, after, _changes(state, ref, context), commands, state, context)

    def takes_an_admin(self) -> bool:
        """Judged on today's VPAs, and on those that a new workload, an adoption or a VPA upgrade would bring."""
        context, states = self.preview.context, (self._before, self.preview.state)
        newcomer = Workload(Ref("apps", "Deployment", ""), "apps/v1")
        afresh = [replace(state, workloads=(*state.workloads, newcomer), vpas=()) for state in states]
        today = [_changes(state, self._ref, context) for state in states]
        later = [plan(state, context.options.flags, Support()).changes for state in afresh]
        for before, after in (today, later):
            pending = {change.identity for change in before}
            if any(change.disruptive and change.identity not in pending for change in after):
                return True
        return False

    def write(self) -> None:
        """Only onto the settings that were judged, however often a controller touches the object meanwhile."""
        patch = {
            name: keys
            for name, keys in (("labels", self._edit.labels), ("annotations", self._edit.annotations))
            if keys
        }
        for tries_left in range(3, -1, -1) if patch else ():
            meta = decode(self._gateway.get(self._path), Named).metadata
            if marks_of(meta.labels, meta.annotations) != self._marks:
                raise Conflicting("Someone else has just changed these settings. Look at them, and try again.")
            try:
                self._gateway.patch(
                    self._path, {"metadata": {**patch, "uid": meta.uid, "resourceVersion": meta.resource_version}}
                )
                return
            except cluster_errors.Conflict:
                if not tries_left:
                    raise


def _changes(state: NamespaceState, ref: Ref | None, context: Context) -> tuple[Change, ...]:
    """Whoever manages the VPAs will follow the settings, so they are judged as if Justright did."""
    flags = context.options.flags
    if context.survey.standby:
        instance = context.survey.standby.name if context.survey.standby.manager == "justright" else flags.instance
        flags = replace(flags, adopt=context.survey.standby.manager == "goldilocks", instance=instance)
    changes = plan(replace(state, vpas=state.vpas or ()), flags, context.survey.support).changes
    return tuple(change for change in changes if ref in (None, change.vpa.target))


def _workload(state: NamespaceState, ref: Ref) -> Workload:
    workload = next((workload for workload in state.workloads if workload.ref == ref), None)
    if workload is None and ref in state.unknown:
        raise NotAllowed(f"Justright may not read {ref}, or its owner. `justright doctor` names the permission.")
    if workload is None:
        raise Gone(f"{ref} no longer exists.")
    return workload


def _kind(cluster: Cluster, workload: Workload) -> Kind:
    for kind in (*kinds.WORKLOADS, *cluster.survey.custom_kinds):
        if (kind.group, kind.kind) == (workload.ref.group, workload.ref.kind):
            return kind
    raise Conflicting(f"The kind {workload.ref.kind} is new to Justright. Try again after the next sync.")


def _with_marks(state: NamespaceState, ref: Ref | None, marks: Marks) -> NamespaceState:
    if ref is None:
        return replace(state, marks=marks)
    return replace(state, workloads=tuple(replace(w, marks=marks) if w.ref == ref else w for w in state.workloads))


def _attempted(namespace: Namespace, ref: Ref | None, asked: Mapping[str, object]) -> tuple[Json, Json]:
    """Before and after, for a change that is refused before the cluster has been read."""
    try:
        after = {f: v for f, v in clean(asked, on_workload=ref is not None).items() if f in asked}
    except InvalidSettings:
        after = {quoted(field)[1:-1]: quoted(value)[1:-1] for field, value in islice(asked.items(), len(SETTINGS))}
    row = namespace.workload_set.filter(slug=ref.slug, name=ref.name).first() if ref else None
    return record.values(
        row.case.workload.marks if row else namespace.marks, ref, after.keys() & SETTINGS.keys()
    ), after


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except InvalidSettings as error:
        raise Invalid(error.errors) from None
    except cluster_errors.Forbidden as error:
        raise NotAllowed(f"The cluster refused: {error}") from None
    except cluster_errors.Refused as error:
        raise Conflicting(f"The cluster refused: {error}") from None
    except cluster_errors.NotFound as error:
        raise Gone(f"It no longer exists: {error}") from None
    except cluster_errors.ClusterError as error:
        raise Unavailable(str(error)) from None
