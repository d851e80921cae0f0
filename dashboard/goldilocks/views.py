"""Goldilocks' addresses. They name no cluster, so the one that has the namespace is used, or ?cluster= chooses."""

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from collectors.errors import Unavailable
from collectors.models import Cluster, Namespace
from dashboard.access.scope import scope_of
from dashboard.config import types
from dashboard.goldilocks.summary import summary
from dashboard.rest import inputs
from dashboard.rest.base import Route
from sizing.advice.cost import Prices
from sizing.values import InvalidValue, quoted

_PRICES = ("costPerCPU", "costPerGB")


@require_safe
def namespace_page(request: HttpRequest, namespace: str) -> HttpResponse:
    matches = scope_of(request).namespaces().filter(name=namespace.lower())
    clusters = list(matches.values_list("cluster__name", flat=True))
    if len(clusters) == 1:
        return redirect("namespace", clusters[0], namespace.lower())
    return redirect(reverse("overview", query={"search": namespace}))


class NamespaceSummary(Route):
    parameters = ("cluster", *_PRICES)

    @extend_schema(exclude=True)
    def get(self, request: Request, namespace: str) -> Response:
        prices, row = self._prices(), self._namespace(namespace)
        snapshots = [workload.snapshot for workload in row.workload_set.all()] if row else []
        return Response(summary({namespace: snapshots}, show_all=settings.SITE.show_all, prices=prices))

    def _prices(self) -> Prices | None:
        cpu, memory = (inputs.parameter(self.request, name, _price, None) for name in _PRICES)
        if cpu is not None and memory is not None:
            return Prices(cpu, memory)
        if cpu is not None or memory is not None:
            raise ValidationError({_PRICES[cpu is not None]: "is missing; costs need both prices, and one may be 0"})
        return None

    def _namespace(self, name: str) -> Namespace | None:
        """Goldilocks shows an unknown namespace as empty. A cluster that was never synced gives 503 instead."""
        clusters = self._clusters()
        matches = list(self.scope.namespaces().filter(name=name, cluster__in=clusters).order_by("cluster__name"))
        if len(matches) > 1:
            names = ", ".join(str(namespace.cluster.name) for namespace in matches)
            raise ValidationError({"cluster": f"several have the namespace {name}; choose one of {names}"})
        if not matches and (unread := clusters.filter(last_sync=None).first()):
            raise Unavailable(f"{unread.name} has not been synced yet. Try again shortly.")
        return matches[0] if matches else None

    def _clusters(self) -> QuerySet[Cluster]:
        def known(text: str) -> str:
            names = list(self.scope.clusters().values_list("name", flat=True))
            if text not in names:
                raise InvalidValue(f"{quoted(text)} is not one of {', '.join(map(str, names))}")
            return text

        name = inputs.parameter(self.request, "cluster", known, "")
        return self.scope.clusters().filter(name=name) if name else self.scope.clusters()


def _price(text: str) -> float | None:
    return types.price(text) if text.strip() else None
