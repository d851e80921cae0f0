"""The Celery application, for `celery -A dashboard worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")

app = Celery("justright", include=["collectors.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
