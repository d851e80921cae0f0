"""The page on which people make and revoke their API tokens."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.access import tokens
from dashboard.access.scope import scope_of

_NEW_TOKEN = "justright_new_token"
EDITOR_RIGHTS = "opt in, change settings, open pull requests, dismiss regressions and ask for a sync"


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, label="What it is for")
    days = forms.IntegerField(min_value=1, max_value=tokens.MAX_DAYS, initial=30, label="Days until it expires")
    can_write = forms.BooleanField(required=False, label=f"It may also {EDITOR_RIGHTS}, as far as you may")


@never_cache
@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    user = _owner(request)
    form = TokenForm(request.POST if request.method == "POST" else None, label_suffix="")
    if form.is_valid() and user.tokens.count() >= tokens.MAX_TOKENS:
        form.add_error(None, f"You have {tokens.MAX_TOKENS} tokens, which is the limit. Revoke one first.")
    if form.is_valid():
        # Redirect, so that a reload makes no second token. The secret goes by cookie, to stay out of the database.
        response, secret = redirect("account"), tokens.issue(user, **form.cleaned_data)
        secure = settings.SITE.behind_tls
        response.set_signed_cookie(
            _NEW_TOKEN,
            secret,
            str(user.pk),
            max_age=60,
            path=request.path,
            secure=secure,
            httponly=True,
            samesite="Strict",
        )
        return response
    new_secret = request.get_signed_cookie(_NEW_TOKEN, None, str(user.pk), max_age=60)
    context = {"form": form, "secret": new_secret, "tokens": user.tokens.all(), "grants": scope_of(request).grants}
    context["editor_rights"] = EDITOR_RIGHTS
    page = TemplateResponse(request, "access/account.html", context, status=400 if form.errors else 200)
    if new_secret:
        page.delete_cookie(_NEW_TOKEN, path=request.path)
    return page


@require_POST
def revoke(request: HttpRequest, token: int) -> HttpResponse:
    api_token = get_object_or_404(_owner(request).tokens, pk=token)
    api_token.delete()
    messages.success(request, f"The token {api_token.name} is revoked.")
    return redirect("account")


def _owner(request: HttpRequest) -> User:
    if settings.SITE.auth == "none" or not isinstance(request.user, User):
        raise Http404("Without a login, the API needs no token.")
    return request.user
