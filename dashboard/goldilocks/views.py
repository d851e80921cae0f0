"""Goldilocks' addresses. They name no cluster, so with several it is the one that has the namespace, or ?cluster=."""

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

from collectors.actions.errors import Unavailable
from collectors.models import Cluster, Namespace
from dashboard.access.scope import scope_of
from dashboard.api import inputs
from dashboard.api.base import Route
from dashboard.config import types
from dashboard.goldilocks.summary import summary
from sizing.advice.cost import Prices
from sizing.values import InvalidValue, quoted

_PRICES = ("costPerCPU", "costPerGB")


@require_safe
def namespace_page(request: HttpRequest, namespace: str) -> HttpResponse:
    found = scope_of(request).namespaces().filter(name=namespace.lower())
    clusters = list(found.values_list("cluster__name", flat=True))
    if len(clusters) == 1:
        return redirect("namespace", clusters[0], namespace.lower())
    return redirect(reverse("overview", query={"search": namespace}))


class NamespaceSummary(Route):
    parameters = ("cluster", *_PRICES)

    @extend_schema(exclude=True)
    def get(self, request: Request, namespace: str) -> Response:
        prices, found = self._prices(), self._namespace(namespace)
        snapshots = [workload.snapshot for workload in found.workload_set.all()] if found else []
        return Response(summary({namespace: snapshots}, show_all=settings.SITE.show_all, prices=prices))

    def _prices(self) -> Prices | None:
        cpu, memory = (inputs.parameter(self.request, name, _price, None) for name in _PRICES)
        if cpu is not None and memory is not None:
            return Prices(cpu, memory)
        if cpu is not None or memory is not None:
            raise ValidationError({_PRICES[cpu is not None]: "is missing; costs need both prices, and one may be 0"})
        return None

    def _namespace(self, name: str) -> Namespace | None:
        """Goldilocks shows an unknown namespace as empty. That must not be said of a cluster that was never read."""
        clusters = self._clusters()
        found = list(self.scope.namespaces().filter(name=name, cluster__in=clusters).order_by("cluster__name"))
        if len(found) > 1:
            names = ", ".join(str(namespace.cluster.name) for namespace in found)
            raise ValidationError({"cluster": f"several have the namespace {name}; choose one of {names}"})
        if not found and (unread := clusters.filter(last_sync=None).first()):
            raise Unavailable(f"{unread.name} has not been synced yet. Try again shortly.")
        return found[0] if found else None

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
