"""Answers that suit both htmx, which changes a part of the page, and a browser without JavaScript."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template import Engine, RequestContext
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import retarget

from sizing.values import Json


def by_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def wants_table(request: HttpRequest) -> bool:
    return request.headers.get("HX-Target") == "table"


def way_back(request: HttpRequest) -> str:
    """Returns the URL of the page that a form was on. A preview passes it on in the field `back`."""
    address = request.POST.get("back") or request.headers.get("Referer", "")
    safe = url_has_allowed_host_and_scheme(address, {request.get_host()})
    return address if safe else reverse("overview")


def overlay(request: HttpRequest, template: str, context: Json, status: int = 200) -> HttpResponse:
    """Renders the template in the dialog or, without htmx, as a page of its own. The context must have a `title`."""
    context = {"back": way_back(request), **context}
    if not by_htmx(request):
        return TemplateResponse(request, "parts/overlay_page.html", context | {"inner": template}, status=status)
    return into("#dialog-body", TemplateResponse(request, template, context, status=status))


def done(request: HttpRequest, message: str) -> HttpResponse:
    if by_htmx(request):
        return into("#toasts", TemplateResponse(request, "parts/toast.html", {"message": message, "tone": "success"}))
    messages.success(request, message)
    return HttpResponseRedirect(way_back(request))


def render_now(request: HttpRequest, response: TemplateResponse, defaults: Json) -> None:
    """Renders without the reference cycle that Django's render() leaves, whose collection stalls the process."""
    context = RequestContext(request)
    with context.push(defaults | (response.context_data or {})):
        response.content = Engine.get_default().get_template(str(response.template_name)).render(context)


def into(selector: str, response: HttpResponse, swap: str = "innerHTML") -> HttpResponse:
    response["HX-Reswap"] = swap
    return retarget(response, selector)
