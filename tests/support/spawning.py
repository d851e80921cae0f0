"""Runs the `justright` command as a real process."""

import os
import signal
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.servers import answers, free_port
from tests.support.waiting import wait_for


class Justright:
    """`justright <args>`, started at once, in a folder of its own that is also its home.

    The port, data folder and kubeconfig go in as JUSTRIGHT_* variables, which suit every command and yield to a flag.
    """

    def __init__(self, folder, *args, kubeconfig=None, data_dir=None, port=None, env=None, program=None):
        args = [str(arg) for arg in args]
        self.folder = Path(folder)
        self.data_dir = Path(data_dir or self.folder / "data")
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {
            "JUSTRIGHT_PORT": self.port,
            "JUSTRIGHT_DATA_DIR": self.data_dir,
            "JUSTRIGHT_KUBECONFIG": kubeconfig,
        }
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                [program or Path(sysconfig.get_path("scripts")) / "justright", *args],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=clean_environment(self.folder, **settings | (env or {})),
                process_group=0,
            )

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    def ready(self, path="/healthz"):
        return self._until(lambda: answers(self.url + path), path)

    def says(self, text):
        return self._until(lambda: text in self.output, repr(text))

    def wait(self, timeout=60):
        """Wait until it ends by itself, and return its exit code."""
        return self.process.wait(timeout)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        """End it with SIGKILL, and any workers that it has forked."""
        # macOS answers with PermissionError when only zombies are left.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.wait()

    def _until(self, predicate, what):
        wait_for(lambda: self.process.poll() is not None or predicate(), timeout=60, what=what)
        if not predicate():
            raise RuntimeError(f"justright ended with {self.process.returncode} before {what}:\n{self.output}")
        return self
