"""The Django site: settings, command line, pages, REST API, accounts and exports."""

from dashboard.celery import app as celery_app

__all__ = ["celery_app"]
