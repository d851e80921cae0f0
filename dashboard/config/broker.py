"""The checks on REDIS_URL, whose mistakes Celery would report late, or as a traceback."""

import ssl
from urllib.parse import parse_qsl, urlsplit

from django.core.exceptions import ImproperlyConfigured

_VERIFY = ("required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE")


def check(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = url.startswith(("redis://", "rediss://")) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ImproperlyConfigured("REDIS_URL must be like redis://host:6379/0, with symbols percent-encoded.")
    options = dict(parse_qsl(parts.query))
    if options.get("ssl_cert_reqs", "required") not in _VERIFY:
        raise ImproperlyConfigured("ssl_cert_reqs in REDIS_URL must be required or none.")
    if authority := options.get("ssl_ca_certs"):
        try:
            ssl.create_default_context(cafile=authority)
        except OSError as error:
            raise ImproperlyConfigured(
                f"ssl_ca_certs in REDIS_URL must name a PEM file, and {authority} can't be used: {error.strerror}."
            ) from None
