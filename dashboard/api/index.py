"""The API's entry points: a list of the routes, the schema's viewer, and the answer to a route that does not exist."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve, reverse
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.rest.base import Guarded, Route
from dashboard.rest.errors import failure


class Schema(Guarded, SpectacularAPIView):
    pass


class _Viewer(Guarded, SpectacularSwaggerSplitView):
    url_name = "api:schema"
    template_name = "api/docs.html"


viewer = _Viewer.as_view()
# The viewer is a page, so an anonymous visitor is redirected to the login form.
viewer.login_required = True  # type: ignore[attr-defined]


class Index(Route):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> Response:
        names = ("clusters", "recommendations", "resizes", "proposals", "savings", "activity", "schema", "docs")
        return Response({name: request.build_absolute_uri(reverse(f"api:{name}")) for name in names})


@csrf_exempt
@login_not_required
def unknown(request: HttpRequest) -> HttpResponseBase:
    """Serves a route that lacks its trailing slash directly, since curl would silently drop a write on a redirect."""
    if not request.path_info.endswith("/") and (match := resolve(f"{request.path_info}/")).func is not unknown:
        response: HttpResponseBase = match.func(request, **match.kwargs)
        return response
    return failure(f"There is no such route. They are listed at {reverse('api:docs')}.", 404)
