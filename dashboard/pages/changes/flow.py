"""From a posted form to a change of settings, by way of a preview wherever one is due.

A preview posts the same fields to the same address, with a token for what it warned of. If the cluster has moved on
meanwhile and there is more to warn of, the token no longer fits, and the person is asked again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from collectors.actions import settings as actions
from collectors.actions.errors import ActionError
from collectors.actions.settings import Preview
from dashboard.access.scope import scope_of
from dashboard.pages.changes.previews import Summary, summary_of
from dashboard.pages.changes.targets import Target
from dashboard.pages.frame.answers import overlay
from sizing.builtin.profiles import PROFILES
from sizing.values import Json, digest

_OWN_FIELDS = ("csrfmiddlewaretoken", "confirmed", "preview", "back")


@dataclass(frozen=True)
class Outcome:
    """Either a question for the person, or what came of the change."""

    question: HttpResponse | None
    changed: list[Target]
    failed: list[tuple[Target, ActionError]]


def carry_out(
    request: HttpRequest, targets: Sequence[Target], asked: Json, title: str, *, ask: bool = False
) -> Outcome:
    scope = scope_of(request)
    previews: list[tuple[Target, Preview]] = []
    failed: list[tuple[Target, ActionError]] = []
    for target in targets:
        try:
            previews.append(
                (target, actions.preview(target.namespace, target.ref, asked, scope.actor(target.namespace)))
            )
        except ActionError as error:
            failed.append((target, error))

    summaries = [summary_of(str(target), preview) for target, preview in previews]
    token = digest([(summary.name, summary.risks) for summary in summaries])
    due = ask or "preview" in request.POST or any(summary.risks for summary in summaries)
    if previews and (settings.JUSTRIGHT.read_only or (due and request.POST.get("confirmed") != token)):
        return Outcome(_question(request, title, summaries, failed, token), [], [])

    # The change is not tried after a failed preview, since it might then go through with nobody asked.
    for target, refusal in failed if "preview" not in request.POST else ():
        actions.record_refusal(target.namespace, target.ref, asked, scope.actor(target.namespace), refusal)
    changed = []
    for target, _ in previews:
        try:
            actions.change(target.namespace, target.ref, asked, scope.actor(target.namespace))
            changed.append(target)
        except ActionError as error:
            failed.append((target, error))
    return Outcome(None, changed, failed)


def _question(
    request: HttpRequest, title: str, summaries: list[Summary], failed: list[tuple[Target, ActionError]], token: str
) -> HttpResponse:
    context = {
        "title": title,
        "summaries": summaries,
        "failed": failed,
        "token": token,
        "chosen": PROFILES.get(request.POST.get("recommender", "")),
        "fields": [
            (name, value) for name, values in request.POST.lists() if name not in _OWN_FIELDS for value in values
        ],
        "disruptive": any(summary.disruptive for summary in summaries),
        "deletes": any(summary.deletes_history for summary in summaries),
        "switches": any(summary.switches_recommender for summary in summaries),
        "restarts": sum(len(summary.restarts) for summary in summaries),
        "unforeseeable": sum(summary.unforeseeable for summary in summaries),
        "commands": "\n".join(command for summary in summaries for command in summary.commands),
        "options": settings.JUSTRIGHT,
    }
    return overlay(request, "changes/preview.html", context)
