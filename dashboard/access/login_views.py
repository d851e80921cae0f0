"""Logging in, in whichever way --auth has chosen."""

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from dashboard.access import oidc, people

# Messages wait for the page that they concern, which comes after the login.
_NO_MESSAGES = {"messages": ()}


class LoginForm(AuthenticationForm):
    def clean_username(self) -> str:
        return people.stored_name(self.cleaned_data["username"])


_with_password = LoginView.as_view(form_class=LoginForm, extra_context=_NO_MESSAGES)


@login_not_required
@never_cache
def login(request: HttpRequest) -> HttpResponseBase:
    mode, next_url = settings.SITE.auth, _on_this_site(request.GET.get("next", ""))
    if mode == "none" or (request.user.is_authenticated and request.method != "POST"):
        return HttpResponseRedirect(next_url)
    if mode == "password":
        return _with_password(request)
    if mode == "proxy":
        return _notice(request, "The proxy did not say who you are. Open Justright through it.", 401)
    # After a logout there is no page to go on to, and the provider would log the person straight back in.
    if "next" not in request.GET or "ask" in request.GET:
        return _notice(request, "", 200, next_url)
    request.session["next"] = next_url
    try:
        return oidc.start(request)
    except oidc.LoginFailed as error:
        return _notice(request, str(error), 503, next_url)


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    if settings.SITE.auth != "oidc":
        raise Http404
    next_url = _on_this_site(request.session.get("next", ""))
    try:
        user = oidc.finish(request)
    except oidc.LoginFailed as error:
        return _notice(request, str(error), 403, next_url)
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session.clear_expired()
    return HttpResponseRedirect(next_url)


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    response = _notice(request, f"There were too many wrong passwords. Try again in {minutes} minutes.", 429).render()
    response["Retry-After"] = minutes * 60
    return response


def _on_this_site(next_url: str) -> str:
    return (
        next_url
        if next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)
        else reverse("overview")
    )


def _notice(request: HttpRequest, problem: str, status: int, next_url: str = "") -> TemplateResponse:
    context = {"problem": problem, "offer": settings.SITE.auth == "oidc", "next": next_url, **_NO_MESSAGES}
    return TemplateResponse(request, "access/login.html", context, status=status)
