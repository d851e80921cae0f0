"""The routes for logging in and out, and for one's own account."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard.access import login_views, schema, token_views  # noqa: F401

urlpatterns = [
    path("login/", login_views.login, name="login"),
    path("login/callback/", login_views.callback, name="oidc-callback"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("account/", token_views.account, name="account"),
    path("account/tokens/<int:token>/revoke/", token_views.revoke, name="revoke-token"),
]
