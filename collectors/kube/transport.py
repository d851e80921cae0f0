"""Connections that trust the same certificates, and use the same proxy, as kubectl."""

import base64
import ipaddress
import os
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import urllib3
from urllib3.exceptions import LocationParseError, MaxRetryError, NewConnectionError, ProxyError, SSLError, TimeoutError
from urllib3.util import Url, parse_url

from collectors import deadlines
from collectors.kube.kubeconfig_entries import ClusterEntry
from sizing.values import InvalidValue


def pem(field: str, path: str, data: str) -> bytes:
    """Reads PEM data from the file that `field` names, or from the base64 in `field`-data."""
    if path and data:
        raise InvalidValue(f"it has both {field} and {field}-data; remove one")
    try:
        return Path(path).read_bytes() if path else base64.b64decode("".join(data.split()), validate=True)
    except OSError as error:
        raise InvalidValue(f"its {field} {path} can't be read: {error.strerror}") from None
    except ValueError:
        raise InvalidValue(f"its {field}-data is not base64") from None


def authority(cluster: ClusterEntry) -> bytes:
    return pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)


def tls_context(trusted: bytes, *, certificate_and_key: bytes = b"", verify: bool = True) -> ssl.SSLContext:
    """If `trusted` is empty, the system's certificate authorities are trusted."""
    try:
        context = ssl.create_default_context(cadata=trusted.decode("ascii", "ignore") or None)
    except ssl.SSLError:
        raise InvalidValue("its certificate-authority is not a certificate in PEM") from None
    # Python 3.13 asks for extensions that older EKS and GKE authorities lack. Go does not, and trusts any certificate
    # that it is given, be it a root or not.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate_and_key:
        # The ssl module takes a key only from a file.
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "client.pem")).write_bytes(certificate_and_key)
            try:
                context.load_cert_chain(file, password="")
            except ssl.SSLError:
                raise InvalidValue("its client-certificate and client-key are not a matching pair in PEM") from None
    return context


def proxy_for(url: str, proxy_url: str = "") -> Url | None:
    """A kubeconfig's proxy-url always applies. A proxy from the environment is skipped for NO_PROXY and loopback."""
    address = parse_url(url)
    variable = f"{address.scheme}_proxy".upper()
    written = proxy_url or ("" if _is_direct(address) else _environment(variable))
    if not written:
        return None
    with suppress(LocationParseError):
        proxy = parse_url(written if "://" in written else f"http://{written}")
        if proxy.host and proxy.scheme in ("http", "https"):
            return proxy
        if proxy.host and proxy.scheme in ("socks5", "socks5h"):
            # Go lets the proxy resolve the name, which often only the proxy can.
            return proxy._replace(scheme="socks5h")
    raise InvalidValue(f"{'its proxy-url' if proxy_url else variable} is not an address like http://proxy:3128")


def connect(context: ssl.SSLContext, proxy: Url | None, server_name: str = "") -> urllib3.PoolManager:
    """A request's read timeout is a deadline for its whole answer."""
    return deadlines.enforce(_pool_manager(context, proxy, server_name))


def _pool_manager(context: ssl.SSLContext, proxy: Url | None, server_name: str) -> urllib3.PoolManager:
    options: dict[str, Any] = {"ssl_context": context, "server_hostname": server_name or None, "maxsize": 32}
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.scheme == "socks5h":
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(proxy.url, **options)
    user, password = proxy.auth_decoded
    headers = {"Proxy-Authorization": basic(user, password or "")} if user else {}
    return urllib3.ProxyManager(
        proxy._replace(auth=None).url, proxy_headers=headers, proxy_ssl_context=context, **options
    )


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _is_direct(address: Url) -> bool:
    host, port = (address.host or "").strip("[]"), address.port or (443 if address.scheme == "https" else 80)
    rules = _environment("NO_PROXY").lower().replace(" ", "").split(",")
    return any(_covers(rule, host, port) for rule in ("127.0.0.0/8", "::1", *rules) if rule) or host == "localhost"


def _covers(rule: str, host: str, port: int) -> bool:
    """As in Go, example.com covers that name and those under it, and .example.com or *.example.com only the latter."""
    name = rule.removesuffix(f":{port}").strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    return rule == "*" or host == name or host.endswith("." + name.removeprefix("*").removeprefix("."))


def _environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def failure(error: Exception, *, authority_option: str) -> str:
    """Returns a clause on why a request failed. Most errors' own words are left out, since they may quote a token."""
    reason = error.reason if isinstance(error, MaxRetryError) else error
    if isinstance(reason, ProxyError):
        return "the proxy in the environment failed"
    if isinstance(reason, NewConnectionError):
        return str(reason).rpartition(": ")[2].rstrip(")")
    if isinstance(reason, SSLError):
        return f"TLS failed ({reason}); {authority_option} names a certificate authority to trust"
    if isinstance(reason, TimeoutError):
        return "it did not answer in time"
    if isinstance(reason, InvalidValue):
        return str(reason)
    return "a header or the token is malformed" if isinstance(reason, ValueError) else "the connection broke"
