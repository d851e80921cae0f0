"""The charts and bases that a checkout refers to, and does not hold."""

import re
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from collectors.gitops.editor.chart_logins import REPOSITORY, ChartCredentials, logged_in
from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.copying import FETCHED, copy
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.tools import Tools
from collectors.gitops.repositories import shown
from collectors.gitops.values import CannotEdit
from sizing.values import digest

_CHART_NAME = re.compile(r"\w[\w.+-]*(?:/\w[\w.+-]*)*")
_DIGEST = re.compile(r"sha\d+:[0-9a-f]+")


@dataclass(frozen=True)
class Remotes:
    # Whether a chart repository, given as https://… or oci://…, may be contacted.
    allows_charts: Callable[[str], bool]
    # Puts a repository's files at a revision into a new folder. Raises CannotEdit, also if it may not be contacted.
    clone: Callable[[str, str, Path], None]
    # The login for a chart repository, if it has one. Raises CannotEdit.
    chart_login: Callable[[str], ChartCredentials | None] = lambda url: None


class Fetcher:
    """Fetches each thing once, into the copy of the checkout. Its methods return the folder, or raise NotRendered."""

    def __init__(self, remotes: Remotes, checkout: Checkout, tools: Tools) -> None:
        self._remotes = remotes
        self._root = checkout.root
        self._tools = tools
        self._failures: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def repository(self, url: str, revision: str) -> str:
        def clone(into: Path) -> Path:
            try:
                self._remotes.clone(url, revision, into)
            except CannotEdit as error:
                raise NotRendered(f"a repository that it refers to is not at hand. {str(error).rstrip('.')}") from None
            return into

        return self._once(digest((url, revision)), clone)

    def chart(self, repository: str, name: str, version: str) -> str:
        def pull(into: Path) -> Path:
            if not (
                repository.startswith(("https://", "http://", "oci://")) and self._remotes.allows_charts(repository)
            ):
                raise NotRendered(
                    f"its chart {name} is from {shown(repository)}, which is not a listed source of charts"
                )
            if not _CHART_NAME.fullmatch(name):
                raise NotRendered(f"{name!r} is not the name of a chart")
            self._pull(repository, name, version, into)
            return next(path.parent for path in into.glob("*/Chart.yaml"))

        return self._once(digest((repository, name, version)), pull)

    def _pull(self, repository: str, name: str, version: str, into: Path) -> None:
        is_oci = repository.startswith("oci://")
        address = f"{repository.rstrip('/')}/{name}"
        try:
            login = self._remotes.chart_login(address if is_oci else repository)
        except CannotEdit as error:
            raise NotRendered(f"its chart {name} is not at hand. {str(error).rstrip('.')}") from None
        if is_oci and _DIGEST.fullmatch(version):
            source = ["--", f"{address}@{version}"]
        elif is_oci:
            source = [f"--version={version}", "--", address]
        elif login:
            source = [f"--version={version}", "--", f"{REPOSITORY}/{name}"]
        else:
            source = [f"--version={version}", f"--repo={repository}", "--", name]
        with ExitStack() as stack:
            flags = stack.enter_context(logged_in(self._tools, repository, login)) if login else []
            self._tools.helm("pull", "--untar", f"--untardir={into}", *flags, *source, online=True)

    def _once(self, name: str, fetch: Callable[[Path], Path]) -> str:
        with self._lock:
            if name not in self._failures:
                try:
                    copy(fetch(self._root.with_name(name)), self._root / FETCHED / name)
                    self._failures[name] = None
                except NotRendered as error:
                    self._failures[name] = str(error)
        if failure := self._failures[name]:
            raise NotRendered(failure)
        return f"{FETCHED}/{name}"
