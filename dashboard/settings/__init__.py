"""The settings of namespaces and workloads: their forms, switches and API, and the activity log.

`dashboard.settings` is also the public name of Django's settings module, so it passes those on.
"""

from dashboard.config.django_settings import *  # noqa: F403
