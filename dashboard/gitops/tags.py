"""What `{% load proposals %}` gives a template."""

from django import template
from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from collectors.models import Proposal, Resize
from dashboard.access.scope import scope_of
from sizing.values import Json

register = template.Library()


@register.simple_tag(takes_context=True)
def proposal_url(context: template.RequestContext, resize: Resize) -> str:
    """Is empty if the resize came, through a shared line, from a proposal that the reader may not see."""
    scope = scope_of(context.request)
    is_visible = scope.sees_all or scope.proposals().filter(pk=resize.proposal_id or 0).exists()
    return reverse("proposal", args=[resize.proposal_id]) if is_visible else ""


@register.inclusion_tag("proposals/revert_link.html")
def revert_in_git(resize: Resize, place: str) -> Json:
    """Links a regression to its revert. Without one, it offers one for a regression that was mended in the cluster."""
    if not (resize.regressed_at and settings.JUSTRIGHT.repositories.git):
        return {}
    reverts = Proposal.objects.filter(cluster=resize.cluster_id, namespace=resize.namespace, is_revert=True, push=True)
    for revert in reverts.exclude(state__in=("closed", "empty")).defer("diff"):
        changed = {(change.workload, change.container) for change in revert.changes}
        if resize.pk in revert.reverts and (revert.number is None or (resize.ref, resize.container) in changed):
            return {"revert": revert}
    details = resize.details
    is_mended = details.is_addressed and details.is_recent_regression(timezone.now())
    if is_mended and not getattr(resize, "is_deleted", False):
        return {"offer": reverse("resize-revert", args=[resize.pk]), "resize": resize, "place": place}
    return {}
