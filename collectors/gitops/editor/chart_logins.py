"""Logging in to a private chart repository or registry. Helm gets the token in a file, never on its command line."""

import base64
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.tools import Tools

REPOSITORY = "listed"  # the name under which helm knows a chart repository


@dataclass(frozen=True)
class ChartCredentials:
    username: str
    token: str = field(repr=False)

    @property
    def encoded(self) -> str:
        return base64.b64encode(f"{self.username}:{self.token}".encode()).decode()


@contextmanager
def logged_in(tools: Tools, url: str, login: ChartCredentials) -> Iterator[list[str]]:
    """Yields the flags that give helm the login, which it sends only to that host. Raises NotRendered."""
    with _private_folder(tools, login) as folder:
        file = folder / "login.json"
        if url.startswith("oci://"):
            file.write_text(json.dumps({"auths": {urlsplit(url).netloc: {"auth": login.encoded}}}))
            yield [f"--registry-config={file}"]
            return
        entry = {"name": REPOSITORY, "url": url, "username": login.username, "password": login.token}
        file.write_text(json.dumps({"repositories": [entry]}))
        flags = [f"--repository-config={file}", f"--repository-cache={folder}"]
        try:
            tools.helm("repo", "update", *flags, online=True)
            # Helm 3 ends without an error when it gets no index.
            has_index = (folder / f"{REPOSITORY}-index.yaml").exists()
        except NotRendered:
            has_index = False
        if not has_index:
            raise NotRendered(f"helm can't read the index of {url} as {login.username}")
        yield flags


def check(tools: Tools, url: str, login: ChartCredentials) -> None:
    """Raises NotRendered unless the server takes the login."""
    if not url.startswith("oci://"):
        with logged_in(tools, url, login):
            return
    with _private_folder(tools, login) as folder:
        flags = [f"--username={login.username}", "--password-stdin", f"--registry-config={folder}/login.json"]
        tools.helm("registry", "login", *flags, "--", urlsplit(url).netloc, online=True, stdin=login.token)


@contextmanager
def _private_folder(tools: Tools, login: ChartCredentials) -> Iterator[Path]:
    tools.secrets.update((login.token, login.encoded))
    with tempfile.TemporaryDirectory(dir=tools.scratch) as folder:
        yield Path(folder)
