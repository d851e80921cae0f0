"""Sending through Apprise, which is imported on first use because loading its services takes a second.

Apprise's log lines and exceptions quote addresses, with their secrets. None of that text leaves this module: it is
only searched for the cause of a failure, which is then given in words of our own.
"""

import logging
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from collectors.notify.messages import Message, body_of, title_of
from collectors.options import Address
from sizing.values import digest, listed

DEADLINE_SECONDS = 45.0
# Apprise waits four seconds. A receiver that is merely slower would get the message again with each retry.
_READ_SECONDS = 20.0
_CAUSES = {
    r"(?:error=|returned )([1-5]\d\d)\b": "it answered with HTTP status {}",
    r"\(53[045], ": "its login was refused",
    r"\(([45]\d\d), b['\"]": "the mail server answered with status {}",
    r"CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"SSLError|\[SSL|STARTTLS": "a TLS connection could not be made",
    r"Failed to resolve|Name or service not known|name resolution|nodename nor servname": "its host was not found",
    r"Connection refused": "it refused the connection",
    r"timed out": "it did not answer in time",
    r"Connection error": "the connection failed",
}
_logged: ContextVar[list[str]] = ContextVar("logged")


class NotSent(Exception):
    """Its text is the cause, as a clause."""


def fault_of(address: Address) -> str | None:
    """Checks the address without contacting it."""
    if _service(address) is not None:
        return None
    return f"Address {address.number} of --notify can't be used. {_fault(address.url)}"


def name_of(address: Address) -> str:
    """Returns a name like: address 2 (Slack, for the team shop)."""
    teams = f", for the team{'s' * (len(address.teams) > 1)} {listed(address.teams)}" if address.teams else ""
    return f"address {address.number} ({getattr(_service(address), 'service_name', 'unknown')}{teams})"


def send(address: Address, message: Message, reached: set[str]) -> None:
    """An address may have several targets, such as mailboxes. Those in `reached` are skipped, and the rest added."""
    service, logged, accepted = _service(address), list[str](), threading.Event()
    if service is None:
        raise NotSent("Apprise can't read the address")

    def attempt() -> None:
        _logged.set(logged)
        with suppress(Exception):
            if _notify(service, message, reached):
                accepted.set()

    # Apprise's own time limit would leave behind a thread that keeps the process from ending.
    thread = threading.Thread(target=attempt, name="notify", daemon=True)
    thread.start()
    thread.join(DEADLINE_SECONDS)
    if not accepted.is_set():
        raise NotSent("it did not answer in time" if thread.is_alive() else _cause(logged))


def _notify(service: Any, message: Message, reached: set[str]) -> bool:
    service.socket_read_timeout = max(service.socket_read_timeout, _READ_SECONDS)
    service.is_delivered = lambda target, per_message=False: digest(repr(target)) in reached
    service.mark_delivered = lambda target, per_message=False: reached.add(digest(repr(target)))
    title, markdown = title_of(message), service.resolve_format("text") == "markdown"
    # Apprise gives Teams a limit of 1,000 characters, but a card holds far more.
    longest = 4000 if service.schema.startswith("workflow") else service.body_maxlen
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        longest -= len(title) + longest // 20  # the service's escapes need room too
    body, form = body_of(message, longest, markdown=markdown), "markdown" if markdown else "text"
    return bool(service.notify(body=body, title=title, notify_type=message.tone, body_format=form, overflow="upstream"))


def _cause(logged: Sequence[str]) -> str:
    text = "\n".join(line for line in logged if not re.search(r"Payload|URL:|Response Details", line))
    found = (cause.format(*match.groups()) for sign, cause in _CAUSES.items() if (match := re.search(sign, text)))
    return next(found, "the service did not accept it")


def _service(address: Address) -> Any:
    apprise = _apprise()
    asset = apprise.AppriseAsset(
        app_id="Justright", app_desc="Justright", app_url="", image_url_mask="", image_url_logo="", http_redirects=False
    )
    with suppress(Exception):
        return apprise.Apprise.instantiate(address.url, asset=asset)
    return None


def _fault(url: str) -> str:
    scheme, services = url.partition("://")[0].lower(), _apprise().NotificationManager()
    if scheme in ("http", "https"):
        return (
            "It is not a webhook that Apprise recognises. Write Mattermost's as mmosts://host/token, "
            "and one of your own as jsons://host/path, or json://host/path without TLS."
        )
    if scheme not in services:
        return "Apprise has no service with its scheme. Common ones are slack, discord and mailtos; for Teams, https."
    service = services[scheme]
    if not service.enabled:
        return f"{service.service_name} needs a package that is not installed. See {service.setup_url}"
    return f"A part of this {service.service_name} address is missing or malformed. See {service.setup_url}"


def _capture(record: logging.LogRecord) -> bool:
    """A filter, so that no handler gets the line, not even that of an error tracker."""
    with suppress(Exception):
        _logged.get().append(record.getMessage())
    return False


@cache
def _apprise() -> Any:
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.DEBUG)
    logger.addFilter(_capture)
    # Its warnings quote URLs, and `doctor` runs without Django's logging settings.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    import apprise

    return apprise
