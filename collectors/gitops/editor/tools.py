"""Running helm and kustomize on untrusted files: with no plugins, an empty environment, and limits."""

import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from collectors.gitops.editor.errors import NotRendered, OutOfTime

MAX_SECONDS = 60
MAX_OUTPUT = 64 << 20
MAX_MEMORY = 2 << 30
_NETWORK = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
# Nothing can listen on port 0, so a download that the checks of a kustomization have missed fails too.
_NO_NETWORK = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), "http://127.0.0.1:0")


class Tools:
    def __init__(self, scratch: Path, seconds: float, quote_errors: bool = True) -> None:
        """The tools' errors quote the files, secrets too, so they are only for someone who has the checkout."""
        self._quote_errors = quote_errors
        self.scratch = scratch
        self.secrets: set[str] = set()  # a server may repeat one in its answer, which helm quotes
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    @property
    def share_used(self) -> float:
        """How much of the time for all rendering has passed."""
        return 1 - (self._deadline - time.monotonic()) / self._seconds

    def kustomize(self, folder: Path, *, reaches_out: bool = False) -> str:
        """`reaches_out` lets a kustomization name files outside its folder, as Flux does."""
        flags = [str(folder), *(["--load-restrictor=LoadRestrictionsNone"] if reaches_out else [])]
        if shutil.which("kustomize") or not shutil.which("kubectl"):
            return self._run("kustomize", ["build", *flags], _NO_NETWORK)
        return self._run("kubectl", ["kustomize", *flags], _NO_NETWORK)

    def helm(self, *arguments: str, online: bool = False, stdin: str = "") -> str:
        network = {name: value for name, value in os.environ.items() if name.upper() in _NETWORK}
        return self._run("helm", list(arguments), network if online else _NO_NETWORK, stdin)

    def _run(self, program: str, arguments: list[str], environment: Mapping[str, str], stdin: str = "") -> str:
        if (path := shutil.which(program)) is None:
            raise NotRendered(f"{program} is not installed")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        own = {"HOME": str(self.scratch), "TMPDIR": str(self.scratch), "PATH": "", "KUBECONFIG": os.devnull}
        with (
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                [path, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=self.scratch,
                env={**environment, **own},
            ) as process,
        ):
            # Only Linux has prlimit, and the process may have ended already.
            with suppress(AttributeError, OSError, ValueError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MAX_OUTPUT, MAX_OUTPUT))
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
            try:
                process.communicate(stdin.encode(), min(left, MAX_SECONDS))
            except subprocess.TimeoutExpired:
                process.kill()
                if left < MAX_SECONDS:
                    raise OutOfTime from None
                raise NotRendered(f"{program} took longer than the limit of {MAX_SECONDS} seconds") from None
            answer = errors if process.returncode else output
            answer.seek(0)
            text = answer.read(MAX_OUTPUT).decode(errors="replace")
        if process.returncode:
            raise self._failure(program, text)
        return text

    def _failure(self, program: str, message: str) -> NotRendered:
        for secret in sorted(self.secrets, key=len, reverse=True):
            message = message.replace(secret, "…")
        checkout = f"{self.scratch}/checkout/"
        # Some renderings use a copy, in a folder beside the checkout.
        message = re.sub(rf"{re.escape(str(self.scratch))}/\w+/checkout/", lambda match: checkout, message)
        if self._quote_errors:
            cause = " ".join(message.rpartition("Error: ")[2].partition("\n\n")[0].split())
            return NotRendered(f"{program} failed: {cause.replace(checkout, '')[:400].rstrip('.')}")
        named = re.findall(rf"{re.escape(checkout)}(\w[\w./-]*\w)", message)
        file = next((path for path in reversed(named) if os.path.lexists(checkout + path)), None)
        place = f" on {file}" if file else ""
        return NotRendered(f"{program} failed{place}. Run justright edit in a checkout to see its message", file)
