"""What all routes share: their scope, the check of their parameters, and how they are described in the schema."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import Http404
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.authentication import BaseAuthentication
from rest_framework.generics import GenericAPIView
from rest_framework.mixins import ListModelMixin
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from dashboard.access.api import LoggedIn
from dashboard.access.scope import Scope, scope_of
from dashboard.formats.files import MARKDOWN, YAML, ZIP
from dashboard.rest import inputs
from dashboard.rest.serializers import Error
from sizing.settings import words

_ERRORS = {
    400: "Bad input. The reasons are also listed under each field's name.",
    401: "A login is needed.",
    403: "Refused by Justright or by the cluster.",
    404: "There is no such thing, or none that you may see.",
    409: "The state of the cluster does not allow it.",
    412: "The settings no longer have the ETag in If-Match.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    429: "Too many wrong passwords.",
    503: "The cluster or the database does not answer.",
}
BODIES = {
    YAML: {"oneOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]},
    ZIP: OpenApiTypes.BINARY,
    MARKDOWN: OpenApiTypes.STR,
}
Row = TypeVar("Row", bound=Model)
Handler = TypeVar("Handler", bound=Callable[..., Any])


class Describe(Protocol):
    def __call__(self, handler: Handler, /) -> Handler: ...


def operation(name: str, tag: str, answers: dict[Any, Any], errors: Iterable[int] = (), **more: Any) -> Describe:
    failures = {
        status: OpenApiResponse(Error, _ERRORS[status]) for status in sorted({400, 401, 403, 404, 429, 503, *errors})
    }
    return extend_schema(operation_id=name, tags=[tag], responses=answers | failures, **more)


def with_cluster(rows: QuerySet[Row]) -> QuerySet[Row]:
    """Joins each row's cluster, without the cluster's large columns."""
    return rows.select_related("cluster").defer("cluster__info_json", "cluster__problems_json")


class _AnyAccept(DefaultContentNegotiation):
    """Each route has its own format, and its errors are JSON, whatever a client says that it accepts."""

    def select_renderer(self, *args: Any, **kwargs: Any) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


class Guarded(APIView):
    permission_classes = [LoggedIn]

    def get_authenticators(self) -> list[BaseAuthentication]:
        """With --auth none, any credentials were meant for a proxy in front, and are ignored."""
        return [] if settings.SITE.auth == "none" else super().get_authenticators()


class Route(Guarded, GenericAPIView[Any]):
    content_negotiation_class = _AnyAccept
    metadata_class = None
    formats: tuple[str, ...] = ("json",)
    parameters: tuple[str, ...] = ()

    @cached_property
    def scope(self) -> Scope:
        return scope_of(self.request)

    def initial(self, request: Request, *args: Any, **names: Any) -> None:
        super().initial(request, *args, **names)
        if any("\0" in str(name) for name in names.values()):
            raise Http404("No name has a NUL character.")
        inputs.check_names(request, [*self.parameters, "format"])
        read = partial(words.keyword, allowed=self.formats)
        self.format = inputs.parameter(request, "format", read, self.formats[0])


class ListRoute(ListModelMixin, Route):
    pagination_class = inputs.Pages
    filter_backends = [DjangoFilterBackend]
    filterset_class: Any = None

    def initial(self, request: Request, *args: Any, **names: Any) -> None:
        self.parameters = ("limit", "offset", *(self.filterset_class.base_filters if self.filterset_class else ()))
        super().initial(request, *args, **names)
