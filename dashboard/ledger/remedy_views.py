"""What a person can do about a resize: get its revert, or dismiss its regression."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from collectors.actors import Actor
from collectors.errors import ActionError
from collectors.gitops.proposals.actions import may_propose
from collectors.gitops.proposals.requests import why_no_push
from collectors.ledger import regressions
from collectors.models import Cluster
from dashboard.access.scope import scope_of
from dashboard.ledger import reverts
from dashboard.ledger.entries import ResizeEntry
from dashboard.ui.answers import done, overlay
from sizing.patches import manifests
from sizing.patches.blocks import NoPatch, by_container
from sizing.values import Json


@require_safe
def revert(request: HttpRequest, id: int) -> HttpResponse:
    resize = scope_of(request).resize(id)
    context: Json = {"title": f"Revert {resize.namespace} / {resize.workload}", "is_stale": resize.cluster.stale}
    context |= _offer(scope_of(request).actor_for(resize), reverse("resize-propose-revert", args=[resize.pk]))
    try:
        one = reverts.of_resize(resize)
    except NoPatch as refusal:
        return overlay(request, "resizes/revert.html", context | {"refusal": refusal}, 409)
    context |= _commands(reverts.NamespaceRevert([one], []), resize.cluster) | {
        "patch": reverts.patch_file(one, resize.cluster).content,
        "patch_url": reverse("api:resize-revert", args=[resize.pk]),
    }
    return overlay(request, "resizes/revert.html", context)


@require_safe
def revert_namespace(request: HttpRequest, cluster: str, namespace: str) -> HttpResponse:
    scope = scope_of(request)
    row = scope.namespace(cluster, namespace)
    context: Json = {"title": f"Revert the regressions in {namespace}", "is_stale": row.cluster.stale}
    try:
        context |= _commands(reverts.of_namespace(row, scope.resizes()), row.cluster)
    except NoPatch as refusal:
        return overlay(request, "resizes/revert.html", context | {"refusal": refusal}, 409)
    context["script_url"] = reverse("api:namespace-revert", args=(cluster, namespace))
    context |= _offer(scope.actor(row), reverse("namespace-propose-revert", args=(cluster, namespace)))
    return overlay(request, "resizes/revert.html", context)


def _offer(actor: Actor, url: str) -> Json:
    """Offers the revert as a change in Git."""
    can_push = any(why_no_push(repository.url) is None for repository in settings.JUSTRIGHT.repositories.git)
    return {"propose_url": url, "can_push": can_push} if may_propose(actor) else {}


def _commands(revert: reverts.NamespaceRevert, cluster: Cluster) -> Json:
    """The commands have no comments, since an interactive zsh would run those."""
    context = reverts.context_of(cluster)
    return {
        "reverts": [(one, by_container(one.restorations)) for one in revert.reverts],
        "left_out": revert.left_out,
        "commands": "\n".join(one.command(context) for one in revert.reverts),
        "context_hint": " ".join(manifests.context_hints(str(cluster.name), context)),
    }


@require_http_methods(["GET", "HEAD", "POST"])
def dismiss(request: HttpRequest, id: int) -> HttpResponse:
    """GET asks for a confirmation, since a dismissal can't be undone."""
    scope = scope_of(request)
    resize = scope.resize(id)
    if request.method != "POST":
        entry = ResizeEntry.of(resize)
        context = {
            "title": f"Dismiss the regression of {resize.namespace} / {resize.workload}?",
            "entry": entry,
            "may_edit": scope.actor_for(resize).may_edit,
        }
        return overlay(request, "resizes/dismiss.html", context)
    try:
        regressions.dismiss(resize, scope.actor_for(resize))
    except ActionError as error:
        return overlay(
            request, "changes/failed.html", {"title": "Nothing was dismissed", "reason": error}, error.status
        )
    return done(request, f"Dismissed the regression of {resize.namespace} / {resize.workload}. It holds nothing back.")
