"""Requests to a forge's API. No error holds the token, and no redirect or link in an answer is followed."""

import ssl
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError

from collectors.kube import transport
from sizing.quantities import MI
from sizing.values import InvalidValue, Json

Answer = TypeVar("Answer")
MAX_ANSWER, MAX_PAGES = 32 * MI, 200
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_FIXES = {
    401: "The token is wrong or has expired. Replace it.",
    403: "The token needs the right to push, and to write pull requests.",
    404: "Check url and api_url in --repositories, and that the token may see this repository.",
}
# By API and token. GitHub bans a client that goes on asking while it is limited.
_limited_until: dict[int, float] = {}


class ForgeError(Exception):
    def __init__(
        self, message: str, status: int | None = None, retry_after: float | None = None, *, said: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.said = said  # the forge's own words

    @property
    def is_transient(self) -> bool:
        return self.status is None or self.status >= 500 or self.retry_after is not None


class Api:
    """Every method raises ForgeError."""

    def __init__(self, url: str, token: str, headers: Mapping[str, str]) -> None:
        self._url, self._token, self._key = url, token, hash((url, token))
        self._headers = {"Accept": "application/json", "User-Agent": "Justright", **headers}

    def call(self, method: str, path: str, shape: type[Answer], body: Json | None = None, **query: object) -> Answer:
        return self._request(method, path, shape, body, query)[0]

    def pages(self, path: str, shape: type[list[Answer]], **query: object) -> Iterator[Answer]:
        for page in range(1, MAX_PAGES + 1):
            items, headers = self._request("GET", path, shape, None, query | {"page": page})
            yield from items
            if not items or not ('rel="next"' in headers.get("Link", "") or headers.get("X-Next-Page")):
                return
        raise ForgeError(f"{self._url} has more than {MAX_PAGES} pages of pull requests.", 200)

    def _request(
        self, method: str, path: str, shape: type[Answer], body: Json | None, query: Mapping[str, object]
    ) -> tuple[Answer, Mapping[str, str]]:
        if (wait := _limited_until.get(self._key, 0) - time.monotonic()) > 0:
            raise self._limited(wait)
        url = self._url + path + (f"?{urlencode(query)}" if query else "")
        try:
            with transport.connect(_tls_context(), transport.proxy_for(url)) as pool:
                sent = {"timeout": _TIMEOUT, "retries": False, "redirect": False, "preload_content": False}
                response = pool.request(method, url, json=body, headers=self._headers, **sent)  # type: ignore[arg-type]
                data = response.read(MAX_ANSWER)
                response.close()
        except (HTTPError, InvalidValue) as error:
            cause = transport.failure(error, authority_option="SSL_CERT_FILE")
            raise ForgeError(f"{self._url} can't be reached: {cause}.") from None
        if response.status >= 300:
            raise self._refusal(response, data)
        try:
            return msgspec.json.decode(data, type=shape), response.headers
        except (msgspec.DecodeError, RecursionError):
            fix = "Check forge and api_url in --repositories."
            raise ForgeError(f"{self._url} does not answer as that forge does. {fix}", response.status) from None

    def _refusal(self, response: urllib3.BaseHTTPResponse, data: bytes) -> ForgeError:
        status, said = response.status, _said(data).replace(self._token, "…")[:300]
        if (wait := _wait(response, said)) is not None:
            _limited_until[self._key] = time.monotonic() + wait
            return self._limited(wait)
        fix = "Justright follows no redirect. List the new address." if status < 400 else _FIXES.get(status, "")
        message = f"{self._url} answered {status}{f' ({said})' if said else ''}. {fix}"
        return ForgeError(message.strip(), status, said=said)

    def _limited(self, wait: float) -> ForgeError:
        until = time.strftime("%H:%M", time.gmtime(time.time() + wait))
        return ForgeError(f"The token has reached the rate limit of {self._url}, until {until} UTC.", 429, wait)


@cache
def _tls_context() -> ssl.SSLContext:
    return transport.tls_context(b"")


def _wait(response: urllib3.BaseHTTPResponse, said: str) -> float | None:
    """The seconds until a rate limit ends, or None if the refusal has another cause."""
    headers = response.headers
    after, reset = headers.get("Retry-After", ""), headers.get("X-RateLimit-Reset") or headers.get("RateLimit-Reset")
    is_spent = "0" in (headers.get("X-RateLimit-Remaining"), headers.get("RateLimit-Remaining"))
    if not (response.status == 429 or (response.status == 403 and (is_spent or after or "rate limit" in said))):
        return None
    if after.isdecimal():
        return min(int(after), 3600)
    return min(max(int(reset) - time.time(), 1), 3600) if is_spent and reset and reset.isdecimal() else 60


def _said(data: bytes) -> str:
    try:
        answer = msgspec.json.decode(data, type=Json)
    except (msgspec.DecodeError, RecursionError):
        return ""
    parts = []
    for value in (answer.get(name) for name in ("message", "errors", "error_description")):
        for item in value if isinstance(value, list) else [value]:
            parts.append(item.get("message", item) if isinstance(item, dict) else item)
    return "".join(filter(str.isprintable, " ".join(": ".join(map(str, filter(None, parts))).split())))
