"""The page of a resource policy, with what the next OOM kill would record beside its OOM fields."""

from collections.abc import Iterator

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from dashboard.access.scope import scope_of
from dashboard.pages.changes.editor import editor, reloaded
from dashboard.pages.changes.flow import carry_out
from dashboard.pages.changes.in_force import in_force
from dashboard.pages.changes.policy_form import PolicyForm
from dashboard.pages.changes.targets import Target, target_of
from dashboard.pages.frame.pulse import live
from dashboard.pages.frame.wording import amount
from sizing.advice import oom
from sizing.advice.containers import subjects
from sizing.advice.oom import Bump
from sizing.quantities import GI, MI, exact_text
from sizing.values import Json
from sizing.vpas.model import mapping, policy_entries, policy_for


@require_http_methods(["GET", "HEAD", "POST"])
@live
def policy(request: HttpRequest, **route: str) -> HttpResponse:
    target = target_of(scope_of(request), **route)
    form, status = PolicyForm(_start(target), request.POST if request.method == "POST" else None), 400
    clearing = "clear" in request.POST
    wanted = form.policy() if request.method == "POST" and not clearing else None
    if wanted and form.is_as_found(wanted):
        return reloaded(request, "Nothing was changed, so there is nothing to save.")
    if wanted or clearing:
        # Without a policy of its own a workload would get the one that has just been emptied out of the form.
        shadows = target.workload and (target.namespace.effective.resource_policy or _by_hand(target))
        asked = {"resource_policy": wanted if policy_entries(wanted) or shadows else None}
        verb, done = ("Remove", "Removed") if clearing else ("Change", "Saved")
        outcome = carry_out(request, [target], asked, f"{verb} the resource policy of {target}?")
        if not outcome.failed:
            return outcome.question or reloaded(request, f"{done} the resource policy of {target}.")
        error = outcome.failed[0][1]
        form.error, status = str(error), error.status
    return editor(request, target, "changes/policy.html", _context(target, form), status if request.POST else 200)


def _by_hand(target: Target) -> Json | None:
    vpa = target.case.vpa if target.case and target.effective.resource_policy is None else None
    return mapping(vpa.spec.get("resourcePolicy")) or None if vpa else None


def _start(target: Target) -> Json | None:
    return target.effective.resource_policy or _by_hand(target)


def _context(target: Target, form: PolicyForm) -> Json:
    survey = target.namespace.cluster.survey
    recommender = target.case.recommender if target.case else survey.recommender(target.effective.recommender)
    default = Bump(recommender.parameters.oom_bump_up_ratio, int(recommender.parameters.oom_min_bump_up_bytes))
    for entry in form.entries:
        entry.fields["oom_ratio"].widget.attrs["placeholder"] = f"{default.ratio:g} (default)"
        entry.fields["oom_min"].widget.attrs["placeholder"] = f"{exact_text('memory', default.minimum)} (default)"
    names = [str(entry["name"].value() or "") for entry in form.entries]
    if form.entries:
        form.entries[-1].fields["name"].widget.attrs["list"] = "containers"
    rows = target.workload.rows if target.workload else target.namespace.rows
    unsupported = not survey.support.allows("oomBumpUpRatio") and recommender.source != "built_in"
    return {
        "title": "Resource policy",
        "form": form,
        "entries": [
            (entry, list(_next_kills(target, name, default))) for entry, name in zip(form.entries, names, strict=True)
        ],
        "in_force": in_force(target)["resource_policy"],
        "origin": target.effective.origin("resource_policy"),
        "by_hand": _by_hand(target),
        "recommender": recommender,
        "unsupported": survey.support.finding("oomBumpUpRatio").message if unsupported else None,
        "containers": rows.filter(role__in=("main", "injected")).values_list("container", flat=True).distinct()[:200],
    }


def _next_kills(target: Target, entry: str, default: Bump) -> Iterator[str]:
    """By the saved policy. The recommender bumps the larger of the request and the peak, so this is the least."""
    start, case = _start(target), target.case
    if case is None:
        own = policy_for(start, entry)
        bump = Bump(own.oom_ratio or default.ratio, default.minimum if own.oom_min is None else own.oom_min)
        for used in (256 * MI, GI) if entry else ():
            yield f"at {amount('memory', used)} in use: {amount('memory', bump.after(used))}"
        return
    named = {found.get("containerName") for found in policy_entries(start)}
    for subject in subjects(case):
        if subject.role in ("main", "injected") and entry == (subject.name if subject.name in named else "*"):
            request = subject.in_force.memory
            recorded = amount("memory", oom.recorded_bump(case, subject.name).after(request or 0))
            basis = f"its request of {amount('memory', request)}" if request else "no request"
            yield f"{subject.name}: at least {recorded}, from {basis}"
