"""Logging in, in whichever way --auth has chosen."""

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from dashboard.access import oidc

_with_password = LoginView.as_view()


@login_not_required
@never_cache
def login(request: HttpRequest) -> HttpResponseBase:
    mode = settings.SITE.auth
    if mode == "password":
        return _with_password(request)
    if mode == "none" or request.user.is_authenticated:
        return redirect("overview")
    if mode == "proxy":
        return _notice(request, "The proxy did not say who you are. Open Justright through it.", 401)
    # After a logout there is no page to go on to, and the provider would log the person straight back in.
    if "next" not in request.GET:
        return _notice(request, "", 200)
    request.session["next"] = request.GET["next"]
    try:
        return oidc.start(request)
    except oidc.LoginFailed as error:
        return _notice(request, str(error), 503)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    if settings.SITE.auth != "oidc":
        raise Http404
    try:
        user = oidc.finish(request)
    except oidc.LoginFailed as error:
        return _notice(request, str(error), 403)
    wanted = request.session.pop("next", "")
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session.clear_expired()
    return redirect(wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "overview")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    response = _notice(request, f"There were too many wrong passwords. Try again in {minutes} minutes.", 429).render()
    response["Retry-After"] = minutes * 60
    return response


def _notice(request: HttpRequest, problem: str, status: int) -> TemplateResponse:
    context = {"problem": problem, "offer": settings.SITE.auth == "oidc"}
    return TemplateResponse(request, "access/login.html", context, status=status)
