"""For a WSGI server of your own: `dashboard.wsgi:application`."""

from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()
