"""The what-if's answer: the charts alone for htmx, and a page of its own without JavaScript."""

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from collectors.store.history import read
from dashboard.access.scope import scope_of
from dashboard.advice.evidence import distributions
from dashboard.ui.answers import by_htmx, into
from sizing.advice.containers import container_states


@require_safe
def what_if(request: HttpRequest, cluster: str, namespace: str, kind: str, name: str) -> HttpResponse:
    workload = scope_of(request).workload(cluster, namespace, kind, name)
    snapshot = workload.snapshot
    shown = [state for state in container_states(snapshot) if state.name not in snapshot.settings.exclude_containers]
    usage = distributions.of(workload, snapshot, shown, read.of(workload), request.GET)
    status = 400 if usage.form.errors else 200
    if by_htmx(request):
        charts = TemplateResponse(request, "evidence/usage_charts.html", {"usage": usage}, status=status)
        return into("#usage-charts", charts, "morph")
    back = reverse("workload", args=(cluster, namespace, workload.slug, name))
    context = {"usage": usage, "workload": workload, "back": back}
    return TemplateResponse(request, "evidence/what_if.html", context, status=status)
