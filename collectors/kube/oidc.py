"""A kubeconfig's `oidc` auth-provider. A refresh token may work only once, so its successor is saved for kubectl."""

import base64
import logging
import math
import os
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import msgspec
import urllib3
import yaml
from filelock import SoftFileLock, Timeout
from urllib3.exceptions import HTTPError

from collectors.kube import transport
from collectors.kube.kubeconfig_entries import LARGEST_FILE, UserEntry, read_file
from collectors.yaml_file import read_text
from sizing.values import InvalidValue

log = logging.getLogger(__name__)
SECONDS = 10
_lock = threading.Lock()
# Tokens that could not be saved, by the refresh token that the file still has.
_unsaved: dict[str, dict[str, str]] = {}


class _Claims(msgspec.Struct):
    exp: float = 0


class _Discovery(msgspec.Struct):
    token_endpoint: str


class _Tokens(msgspec.Struct):
    id_token: str
    refresh_token: str | None = None


def id_token(user: UserEntry) -> tuple[str, float]:
    """Returns a valid ID token and its expiry time, refreshing the token if needed."""
    config = _config(user)
    if _has_expired(config):
        path, name = user.origin
        with _lock, ExitStack() as stack:
            try:
                # kubectl takes the same lock to write the file.
                stack.enter_context(SoftFileLock(f"{path}.lock", timeout=2 * SECONDS))
            except Timeout:
                raise InvalidValue(f"{path}.lock is in the way; remove it if no kubectl is running") from None
            except OSError:
                pass  # A read-only folder, in which nobody saves tokens.
            # Another process may have refreshed it meanwhile.
            user = next((entry.user for entry in read_file(Path(path)).users if entry.name == name), user)
            if _has_expired(config := _config(user)):
                config |= _refresh(config)
                _keep(user, {key: config[key] for key in ("id-token", "refresh-token")})
    return config["id-token"], _expiry(config["id-token"])


def _written(user: UserEntry) -> dict[str, str]:
    return user.auth_provider.config if user.auth_provider else {}


def _config(user: UserEntry) -> dict[str, str]:
    return _written(user) | _unsaved.get(_written(user).get("refresh-token", ""), {})


def _has_expired(config: dict[str, str]) -> bool:
    return _expiry(config.get("id-token", "")) < time.time() + SECONDS


def _expiry(token: str) -> float:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims).exp
    except (IndexError, ValueError, msgspec.DecodeError):
        return -math.inf


def _refresh(config: dict[str, str]) -> dict[str, str]:
    for key in ("refresh-token", "idp-issuer-url", "client-id"):
        if not config.get(key):
            raise InvalidValue(f"its auth-provider has no valid id-token, and no {key} to get one with")
    field = "idp-certificate-authority"
    tls = transport.tls_context(transport.pem(field, config.get(field, ""), config.get(f"{field}-data", "")))

    def ask(method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        with transport.connect(tls, transport.proxy_for(url)) as pool:
            # Redirects are followed, but nothing is tried twice.
            retries = urllib3.Retry(connect=0, read=0, other=0, redirect=3)
            return pool.request(method, url, timeout=SECONDS, retries=retries, **options)

    client, secret = config["client-id"], config.get("client-secret", "")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    try:
        discovery = ask("GET", config["idp-issuer-url"].rstrip("/") + "/.well-known/openid-configuration")
        url = msgspec.json.decode(discovery.data, type=_Discovery).token_endpoint
        # Providers take the client in a header or in the form, and kubectl tries them in this order.
        header = {"Authorization": transport.basic(quote_plus(client), quote_plus(secret))}
        answer = ask("POST", url, fields=form, headers=header, encode_multipart=False)
        if answer.status != 200:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            answer = ask("POST", url, fields=form, encode_multipart=False)
        if answer.status != 200:
            raise InvalidValue(f"the provider answered its refresh-token with {answer.status}; log in again")
        tokens = msgspec.json.decode(answer.data, type=_Tokens)
    except HTTPError as error:
        raise InvalidValue(f"its idp-issuer-url can't be reached ({getattr(error, 'reason', error)})") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InvalidValue("its idp-issuer-url gave no ID token, as an OpenID Connect provider would") from None
    return {"id-token": tokens.id_token, "refresh-token": tokens.refresh_token or config["refresh-token"]}


def _keep(user: UserEntry, tokens: dict[str, str]) -> None:
    try:
        _save(*user.origin, tokens)
    except (OSError, LookupError) as error:
        log.warning("The refreshed OIDC tokens can't be saved in %s, and last until exit: %s", user.origin[0], error)
        _unsaved[_written(user)["refresh-token"]] = tokens


def _save(path: str, name: str, tokens: dict[str, str]) -> None:
    """Changes the parsed nodes, so that every other value keeps its spelling."""
    documents = yaml.compose_all(read_text(path, largest=LARGEST_FILE), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    [root] = (document for document in documents if isinstance(document, yaml.MappingNode))
    node = {_fields(entry)["name"].value: entry for entry in _fields(root)["users"].value}[name]
    for key in ("user", "auth-provider", "config"):
        node = _fields(node)[key]
    node.value = [pair for pair in node.value if pair[0].value not in tokens]
    node.value += [tuple(yaml.ScalarNode("tag:yaml.org,2002:str", text) for text in pair) for pair in tokens.items()]
    # kubectl reads a file that starts with a brace as JSON.
    root.flow_style = False
    _replace(Path(path).resolve(), yaml.serialize(root, allow_unicode=True).encode())


def _fields(node: yaml.Node) -> dict[str, Any]:
    return {key.value: value for key, value in node.value}


def _replace(path: Path, content: bytes) -> None:
    """Replaces the file atomically, so that a full disk or a crash can't leave half a kubeconfig."""
    # Renaming would also replace a file that its owner has made read-only.
    path.open("r+b").close()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (new := Path(folder, path.name)).write_bytes(content)
        shutil.copymode(path, new)
        with suppress(OSError, AttributeError):  # only root may, and only root needs to
            os.chown(new, path.stat().st_uid, path.stat().st_gid)
        new.replace(path)
