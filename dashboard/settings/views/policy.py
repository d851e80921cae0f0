"""The page of a resource policy, with what the next OOM kill would record beside its OOM fields."""

from collections.abc import Iterator

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods
from msgspec.structs import replace

from dashboard.access.scope import scope_of
from dashboard.settings.views.editor import editor, lock, reloaded, saved
from dashboard.settings.views.flow import Outcome, carry_out
from dashboard.settings.views.in_force import in_force
from dashboard.settings.views.policy_form import PolicyForm
from dashboard.settings.views.policy_merge import Clash, merged
from dashboard.settings.views.targets import SettingsTarget, refusals_in, target_of
from dashboard.ui.polling import live
from dashboard.ui.wording import amount
from sizing.advice import oom
from sizing.advice.containers import container_states
from sizing.advice.in_force import refusals_of
from sizing.quantities import GI, MI, exact_text
from sizing.recommenders import Recommender
from sizing.values import Json
from sizing.vpas.model import mapping, policy_entries


@require_http_methods(["GET", "HEAD", "POST"])
@live
def policy(request: HttpRequest, **route: str) -> HttpResponse:
    target, posted = target_of(scope_of(request), **route), request.method == "POST"
    containers, outcome, status = _containers(target), None, 400 if posted else 200
    form = PolicyForm(_current_policy(target), containers, request.POST if posted else None)
    if clearing := "clear" in request.POST:
        title = f"Remove the resource policy of {target}?"
        outcome = carry_out(request, [target], {"resource_policy": None}, title, ask=True)
    elif posted and (wanted := form.policy()):
        if wanted == form.found:
            return reloaded(request, "Nothing was changed, so there is nothing to save.")
        try:
            outcome = _save(request, target, merged(form.found, wanted, _current_policy(target)))
        except Clash as clash:
            status = 409
            form.error = (
                f"Someone else has changed the entry for {clash} since you opened this form. "
                "Reload the page, and make your change again."
            )
    if outcome and not outcome.failed:
        return saved(request, outcome, f"{'Removed' if clearing else 'Saved'} the resource policy of {target}.")
    if outcome:
        error = outcome.failed[0][1]
        form.error, status = str(error), error.status
    lock(request, target, form.entries)
    context = _context(target, form) | {"containers": containers[:200]}
    return editor(request, target, "changes/policy.html", context, status)


def _save(request: HttpRequest, target: SettingsTarget, wanted: Json) -> Outcome:
    # A workload keeps an empty policy, or it would fall back to the one that was just removed in the form.
    shadows = target.workload and (target.namespace.effective.resource_policy or _manual_policy(target))
    asked = {"resource_policy": wanted if policy_entries(wanted) or shadows else None}
    title = f"Change the resource policy of {target}?"
    return carry_out(request, [target], asked, title, precondition=target.unchanged(list(asked)))


def _manual_policy(target: SettingsTarget) -> Json | None:
    """Returns a policy that was set directly on the VPA, but not one left over from a setting just removed."""
    vpa, effective = target.snapshot.vpa if target.snapshot else None, target.effective
    if vpa is None or effective.resource_policy is not None:
        return None
    leaving = "resourcePolicy" in vpa.owned_fields and "resource_policy" not in effective.bad
    return None if leaving else mapping(vpa.spec.get("resourcePolicy")) or None


def _current_policy(target: SettingsTarget) -> Json | None:
    return target.effective.resource_policy or _manual_policy(target)


def _containers(target: SettingsTarget) -> list[str]:
    """Returns the containers that a VPA covers. Excluded containers have no row, so they are added by name."""
    rows = target.workload.rows if target.workload else target.namespace.rows
    names = rows.filter(role__in=("main", "injected")).values_list("container", flat=True).distinct()
    return sorted({*names, *target.effective.exclude_containers})


def _context(target: SettingsTarget, form: PolicyForm) -> Json:
    info, refused = target.namespace.cluster.info, target.refused()
    values = in_force(target, refused)
    recommender = info.recommender(values["recommender"].value)
    names = [str(entry["name"].value() or "") for entry in form.entries]
    built_in, default = recommender.source == "built_in", oom.bump_by(recommender, None, "*")
    inherited = oom.bump_by(recommender, _current_policy(target), "*") if built_in else default
    for entry, name in zip(form.entries, names, strict=True):
        bump = default if name == "*" else inherited
        for field, text, is_default in (
            ("oom_ratio", f"{bump.ratio:g}", bump.ratio == default.ratio),
            ("oom_min", exact_text("memory", bump.minimum), bump.minimum == default.minimum),
        ):
            entry.fields[field].widget.attrs["placeholder"] = f"{text} ({'default' if is_default else 'from *'})"
    if form.entries:
        form.entries[-1].fields["name"].widget.attrs["list"] = "containers"
    unsupported = not info.support.allows("oomBumpUpRatio") and not built_in
    return {
        "title": "Resource policy",
        "form": form,
        "entries": [
            (entry, list(_next_kills(target, name, recommender)))
            for entry, name in zip(form.entries, names, strict=True)
        ],
        "in_force": values["resource_policy"],
        "refusals": refusals_in(refused),
        "origin": target.effective.origin("resource_policy"),
        "by_hand": _manual_policy(target),
        "built_in": built_in,
        "unsupported": info.support.finding("oomBumpUpRatio").message if unsupported else None,
    }


def _next_kills(target: SettingsTarget, entry: str, recommender: Recommender) -> Iterator[str]:
    """Describes what the next OOM kill would record under the saved policy.

    The recommender bumps the larger of the request and the peak, so each figure is a minimum.
    """
    current, snapshot, info = _current_policy(target), target.snapshot, target.namespace.cluster.info
    if snapshot is None:
        closed = tuple(gate for _, gates in target.namespace.refusals.gates for gate in gates)
        supported = recommender.source == "built_in" or replace(info.support, closed_gates=closed).allows(
            "oomBumpUpRatio"
        )
        bump = oom.bump_by(recommender, current if supported else None, entry)
        for used in (256 * MI, GI) if entry else ():
            yield f"at {amount('memory', used)} in use: {amount('memory', bump.after(used))}"
        return
    # Just after Save the VPA still has the old policy, but is about to get this one.
    writes = not (info.standby or settings.JUSTRIGHT.read_only or settings.JUSTRIGHT.dry_run)
    follows = (
        writes and snapshot.vpa is not None and snapshot.vpa.name in snapshot.managed and not refusals_of(snapshot)
    )
    named = {item.get("containerName") for item in policy_entries(current)}
    for state in container_states(snapshot):
        if state.role in ("main", "injected") and entry == (state.name if state.name in named else "*"):
            bump = oom.bump_by(recommender, current, state.name) if follows else oom.recorded_bump(snapshot, state.name)
            request = state.in_force.memory
            basis = f"its request of {amount('memory', request)}" if request else "no request"
            yield f"{state.name}: at least {amount('memory', bump.after(request or 0))}, from {basis}"
