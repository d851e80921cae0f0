"""Reading the --prometheus-… flags. No message quotes a URL or a header, since either may hold a password."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import click

from collectors.options import ClusterConfig, Prometheus
from sizing.values import InvalidValue, listed, quoted

Setting = TypeVar("Setting")
Matchers = tuple[tuple[str, str, str], ...]
Headers = tuple[tuple[str, str], ...]
Address = tuple[str, Headers]  # a URL, and the header that holds its user and password

AUTO = "auto"
_SERVICE = re.compile(r"service://[a-z0-9-]+/(https?:)?[a-z0-9-]+(:[a-z0-9-]+)?(/[\w~:-][\w.~:-]*)*", re.ASCII)
# What follows the base address when it is copied from a browser, or from another tool's settings.
_PAGE = re.compile(r"/(graph|query|vmui|api/v1(/query(_range)?)?)/*$")
_MATCHER = re.compile(
    r"""\s*([A-Za-z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'[^']*'|“[^”]*”|[^\s,="'“”{}]+)\s*(?:,|$)""",
    re.ASCII,
)


def read_url(text: str) -> tuple[str | None, Address]:
    """Returns the cluster that it names, if any, and the address."""
    named = re.fullmatch(r"([^=]+?)\s*=\s*(.*)", text := text.strip())
    cluster, written = (named[1], named[2]) if named and "://" not in named[1] else (None, text)
    written = written.strip("\"'")
    if written.lower() == AUTO:
        return cluster, (AUTO, ())
    if written.lower().startswith("service:"):
        if not _SERVICE.fullmatch(service := written.rstrip("/")):
            raise InvalidValue(
                "write a Service like service://monitoring/prometheus:9090, with any path after the port"
            )
        return cluster, (service, ())
    with suppress(ValueError):
        return cluster, _http_address(written)
    raise InvalidValue(
        "it must be auto, a Service like service://monitoring/prometheus:9090, or a URL that starts with http:// or "
        "https://. In a password, write / as %2F, # as %23 and ? as %3F"
    )


def _http_address(text: str) -> Address:
    """Raises ValueError."""
    url = urlsplit(text)
    is_plain = text.isprintable() and " " not in text and "@" not in url.path + url.query + url.fragment
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_plain:
        raise ValueError
    login, _, host = url.netloc.rpartition("@")
    path, is_page = _PAGE.subn("", url.path)
    query = f"?{url.query}" if url.query and not is_page else ""
    return f"{url.scheme}://{host}{path.rstrip('/')}{query}", _basic_login(login)


def _basic_login(login: str) -> Headers:
    if not login:
        return ()
    secret = b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
    return (("Authorization", f"Basic {secret}"),)


def read_header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([A-Za-z0-9_-]+)\s*:\s*(\S.*)", text.strip())
    if not match or not (match[2].isascii() and match[2].isprintable()):
        raise InvalidValue("write a header on one line and in ASCII, like 'X-Scope-OrgID: team'")
    return "Authorization" if match[1].lower() == "authorization" else match[1], match[2]


def read_selector(text: str) -> tuple[str | None, Matchers]:
    """Quotes are optional, since a shell removes them from `cluster="prod"`."""
    cluster, _, rest = text.partition("=")
    for name, written in ((None, text), (cluster.strip(), rest)):
        if matchers := _matchers(written):
            return name, matchers
    raise InvalidValue(f"""{quoted(text)} is not a list of labels like cluster="prod",region="eu", with commas""")


def _matchers(text: str) -> Matchers | None:
    text = braced[1] if (braced := re.fullmatch(r"\s*\{(.*)\}\s*", text)) else text
    found = list(_MATCHER.finditer(text := text.strip()))
    if "".join(match[0] for match in found) != text:
        return None
    return tuple((match[1], match[2], _unquoted(match[3])) for match in found)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        if value.startswith('"'):
            return str(json.loads(value))
    return value[1:-1] if value[0] in "\"'“" else value


def servers(flags: Mapping[str, Any], sources: Sequence[ClusterConfig]) -> dict[str, Prometheus]:
    """Returns each cluster's Prometheus. A value that names the cluster goes before one that names none."""
    urls = _by_cluster("--prometheus-url", flags["prometheus_url"], sources)
    selectors = _by_cluster("--prometheus-selector", flags["prometheus_selector"], sources)
    by_name = {}
    for name in (source.name for source in sources):
        addresses = set(urls.get(name) or urls.get(None, []))
        if len(addresses) > 1:
            raise click.UsageError(f"--prometheus-url gives {name} several addresses. Write each as cluster=URL.")
        if addresses:
            by_name[name] = _server(flags, addresses.pop(), selectors.get(name) or selectors.get(None, []))
    has_login = flags["prometheus_token_file"] or "Authorization" in dict(flags["prometheus_header"])
    if has_login and by_name and all(server.is_proxied for server in by_name.values()):
        raise click.UsageError(
            "The API server's proxy does not pass a login on to Prometheus. Give its own URL in --prometheus-url."
        )
    return by_name


def _server(flags: Mapping[str, Any], address: Address, selectors: Sequence[Matchers]) -> Prometheus:
    url, login = address
    headers = dict(flags["prometheus_header"])
    token_file = flags["prometheus_token_file"]
    if bool(login) + bool(token_file) + ("Authorization" in headers) > 1:
        raise click.UsageError("Give Prometheus one login: in its URL, as a header, or as a token file.")
    return Prometheus(
        url=url,
        headers=(*headers.items(), *login),
        token_file=token_file,
        ca_file=flags["prometheus_ca"],
        selector=tuple(matcher for selector in selectors for matcher in selector),
    )


def _by_cluster(
    flag: str, given: Sequence[tuple[str | None, Setting]], sources: Sequence[ClusterConfig]
) -> dict[str | None, list[Setting]]:
    names, found = [source.name for source in sources], dict[str | None, list[Setting]]()
    for name, setting in given:
        if name is not None and names and name not in names:
            raise click.UsageError(f"{flag} names a cluster that is not among those of --context: {listed(names)}.")
        found.setdefault(name, []).append(setting)
    return found
