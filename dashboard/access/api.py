"""Who may use the REST API."""

from django.conf import settings
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView


class LoggedIn(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return settings.SITE.auth == "none" or request.user.is_authenticated
