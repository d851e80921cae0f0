"""Prometheus' HTTP API, reached directly or through the API server's proxy. An answer is complete, or it raises."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import unquote, urlencode

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, MaxRetryError, NewConnectionError, ProxyError, SSLError, TimeoutError

from collectors.kube import transport
from collectors.kube.api_server import ApiServer
from collectors.kube.gateway import ClusterError, Gateway
from collectors.kube.reading.problems import Problem
from collectors.options import Prometheus
from sizing.quantities import MI
from sizing.values import InvalidValue

Data = TypeVar("Data")
Labels = dict[str, str]
Send = Callable[[str, dict[str, str]], urllib3.BaseHTTPResponse]

# The server gives up first, and says so, which tells a slow query from a dead server.
QUERY_SECONDS, READ_SECONDS = 50, 60
MAX_ANSWER = 64 * MI
_RETRY = urllib3.Retry(total=1, read=False, redirect=False, respect_retry_after_header=False)
# In the words of Prometheus, VictoriaMetrics, Thanos and Mimir, and not in those of the API server's proxy.
_TOO_LARGE = re.compile(
    r"(?!error trying to reach service).*"
    r"(too many (samples|points)|exceed|violated|timed out|search\.max|more than \d+ samples|not enough memory)",
    re.DOTALL,
)
_CHECK = "Check --prometheus-url, and that server's health."


class PrometheusUnavailable(Exception):
    """The message and the fix are for people, and never hold a credential."""

    def __init__(self, message: str, fix: str = _CHECK) -> None:
        super().__init__(f"{message} {fix}")
        self.problem = Problem("prometheus_unavailable", message, fix)


class TooLarge(PrometheusUnavailable):
    """A smaller query may work."""


class Series(msgspec.Struct, gc=False):
    """The values stay undecoded until they are used, since they take five times the memory afterwards."""

    metric: Labels
    values: msgspec.Raw = msgspec.Raw(b"[]")


class _Result(msgspec.Struct):
    result: list[Series] | None = None


class _Answer(msgspec.Struct, Generic[Data], rename="camel"):
    status: str
    data: Data | None = None
    warnings: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics' way to say it


class _Failure(msgspec.Struct):
    error: str = ""
    message: str = ""  # in the API server's own answers


class Client:
    def __init__(self, server: Prometheus, gateway: Gateway) -> None:
        """`server` has an address, and not `auto`."""
        self.address, self._server = server.url.partition("?")[0], server
        self._send = _through(gateway, self.address) if server.is_proxied else _direct(server, self.address)
        # Compressing takes about a third of Prometheus' time, which does not pay within a cluster, where HTTP is plain.
        self._encoding = {} if self.address.startswith("http://") else {"Accept-Encoding": "gzip"}

    def range(self, query: str, start: int, end: int, step: int) -> list[Series]:
        asked = {"query": query, "start": start, "end": end, "step": step, "timeout": f"{QUERY_SECONDS}s"}
        return (self._get("query_range", asked, _Answer[_Result]) or _Result()).result or []

    def instant(self, query: str, at: int) -> list[Labels]:
        asked = {"query": query, "time": at, "timeout": f"{QUERY_SECONDS}s"}
        return [series.metric for series in (self._get("query", asked, _Answer[_Result]) or _Result()).result or []]

    def series(self, selector: str, start: int, end: int) -> list[Labels]:
        """Reads only the index, and no samples."""
        return self._get("series", {"match[]": selector, "start": start, "end": end}, _Answer[list[Labels]]) or []

    def _get(self, endpoint: str, parameters: Mapping[str, object], shape: type[_Answer[Data]]) -> Data | None:
        own_query, headers = self._server.url.partition("?")[2], self._headers()
        query, secrets = "&".join(filter(None, [own_query, urlencode(parameters)])), _secrets(headers, own_query)
        try:
            response = self._send(f"/api/v1/{endpoint}?{query}", self._encoding | headers)
            body = response.read(MAX_ANSWER + 1) if response.status < 300 else response.data
        except (HTTPError, ValueError) as error:
            raise PrometheusUnavailable(f"Prometheus at {self.address} can't be reached: {_cause(error)}.") from None
        except ClusterError as error:
            raise PrometheusUnavailable(f"Prometheus at {self.address} can't be reached. {error}") from None
        if len(body) > MAX_ANSWER:
            response.close()
            raise TooLarge(f"Prometheus at {self.address} answered with over {MAX_ANSWER // MI} MiB.")
        response.release_conn()
        if response.status >= 300:
            raise self._refusal(response.status, _said(body), secrets)
        try:
            answer = msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, RecursionError):
            fix = "Check --prometheus-url. It must lead to the API, with any path prefix, and not to a login page."
            raise PrometheusUnavailable(f"{self.address} does not answer as Prometheus does.", fix) from None
        if answer.status != "success":
            raise self._refusal(response.status, _said(body), secrets)
        # Remarks on the query itself arrive as warnings too. Any other means that a part of the store is missing.
        warnings = [warning for warning in answer.warnings or () if not warning.startswith("PromQL ")]
        if warnings or answer.is_partial:
            cause = f" ({_plain(warnings[0], secrets)})" if warnings else ""
            message = f"Prometheus at {self.address} gave a partial answer{cause}, which could pass for low usage."
            raise PrometheusUnavailable(message, "Repair the part of the store that is missing.")
        return answer.data

    def _headers(self) -> dict[str, str]:
        headers = dict(self._server.headers)
        if self._server.is_proxied:
            # That header is the API server's.
            headers.pop("Authorization", None)
        elif path := self._server.token_file:
            try:
                headers["Authorization"] = f"Bearer {Path(path).read_text('utf-8-sig').strip()}"
            except (OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise PrometheusUnavailable(
                    f"{path} can't be read: {cause}.", "Check --prometheus-token-file."
                ) from None
        return headers

    def _refusal(self, status: int, said: str, secrets: Sequence[str]) -> PrometheusUnavailable:
        message = f"Prometheus at {self.address} answered {status}{f' ({_plain(said, secrets)})' if said else ''}."
        if status in (401, 403) and self._server.is_proxied:
            fix = "This needs get on services/proxy, and a Prometheus that asks for no login. Or give its URL."
            return PrometheusUnavailable(message, fix)
        if status in (401, 403):
            return PrometheusUnavailable(message, "Check --prometheus-header or --prometheus-token-file.")
        if status < 400:
            return PrometheusUnavailable(
                message, "Justright follows no redirect. Give the final address, with any path prefix."
            )
        if status in (413, 414, 504) or (status != 429 and _TOO_LARGE.match(said)):
            return TooLarge(message, "The smallest query is too large for it. Raise its limits.")
        return PrometheusUnavailable(message)


def _direct(server: Prometheus, address: str) -> Send:
    try:
        trusted = transport.pem("file", server.ca_file or "", "")
        pool = transport.connect(transport.tls_context(trusted), transport.proxy_for(address))
    except InvalidValue as error:
        fix = "Check --prometheus-ca, and any proxy in the environment."
        raise PrometheusUnavailable(f"Prometheus at {address} can't be used: {error}.", fix) from None
    timeout = urllib3.Timeout(connect=5, read=READ_SECONDS)
    get = partial(pool.request, "GET", timeout=timeout, retries=_RETRY, redirect=False, preload_content=False)
    return lambda target, headers: get(address + target, headers=headers)


def _through(gateway: Gateway, address: str) -> Send:
    namespace, service, *path = address.removeprefix("service://").split("/")
    root = "/".join([f"/api/v1/namespaces/{namespace}/services/{service}/proxy", *path])
    if not isinstance(gateway, ApiServer):
        raise PrometheusUnavailable(f"{address} needs a real API server.")
    return lambda target, headers: gateway.proxy(root + target, headers, READ_SECONDS)


def _said(body: bytes) -> str:
    try:
        failure = msgspec.json.decode(body, type=_Failure)
        return (failure.error or failure.message)[:100_000]
    except (msgspec.DecodeError, RecursionError):
        return "" if b"<" in body else body[:100_000].decode(errors="replace").strip()


def _secrets(headers: Mapping[str, str], query: str) -> list[str]:
    """Any header or parameter may be a credential, unless it is as short as a tenant's number."""
    values = [
        *(value.split()[-1] for value in headers.values()),
        *(part.partition("=")[2] for part in query.split("&")),
    ]
    return [spelling for value in values if len(value) > 3 for spelling in (value, unquote(value))]


def _plain(text: str, secrets: Sequence[str]) -> str:
    """Shortens a server's words to one line, without the credentials that it may have echoed."""
    for secret in secrets:
        text = text.replace(secret, "…")
    line = "".join(character for character in " ".join(text.split()) if character.isprintable())
    # VictoriaMetrics quotes the whole query before it gives the cause.
    return line if len(line) <= 400 else f"{line[:80]}…{line[-320:]}"


def _cause(error: Exception) -> str:
    reason = error.reason if isinstance(error, MaxRetryError) else error
    if isinstance(reason, ProxyError):
        return "the proxy in the environment failed"
    if isinstance(reason, NewConnectionError):
        return str(reason).rpartition(": ")[2].rstrip(")")
    if isinstance(reason, SSLError):
        return f"TLS failed ({reason}); --prometheus-ca names a certificate authority to trust"
    if isinstance(reason, TimeoutError):
        return "it did not answer in time"
    return "a header or the token is malformed" if isinstance(reason, ValueError) else "the connection broke"
