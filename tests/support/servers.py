"""Real servers on free loopback ports, which a test can stop, kill, pause and start again with their data."""

import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis
import urllib3

from tests.support.environment import clean_environment
from tests.support.programs import AS_ROOT, find
from tests.support.waiting import wait_for

_NOBODY = 65534


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    try:
        return urllib3.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


class Server:
    """A process with a port, a folder and a log. As a context manager it starts, and in the end leaves nothing."""

    program = None
    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL
    run_as = {}

    def __init__(self, path=None):
        self.path = path or find(self.program)
        self.variables, self.patience = {}, 120
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"justright-{self.program}-"))
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def arguments(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        """Start, unless it is running, and wait until it answers."""
        if not self.running:
            self.process = self._launch(self.path, *self.arguments())
        self.resume()
        wait_for(lambda: not self.running or self.is_ready(), timeout=self.patience, what=f"{self.program} to start")
        if not self.running:
            raise RuntimeError(f"{self.program} ended as it started:\n{self.log[-3000:]}")
        return self

    def stop(self):
        self._end(self.stop_signal)

    def kill(self):
        self._end(self.kill_signal)

    def pause(self):
        """Keep the port open, but answer nothing."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _launch(self, *command):
        with (self.folder / "log").open("ab") as log:
            environment = clean_environment(self.folder, **self.variables)
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, env=environment, **self.run_as)

    def _end(self, number):
        if self.running:
            self.process.send_signal(number)
            self.resume()
            self.process.wait(timeout=90)


class Etcd(Server):
    program = "etcd"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def arguments(self):
        peer = f"http://127.0.0.1:{free_port()}"
        return [
            "--data-dir=data",
            "--unsafe-no-fsync",
            # The benchmark's largest cluster is past the default of 2 GiB.
            f"--quota-backend-bytes={8 << 30}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]

    def is_ready(self):
        return answers(f"{self.url}/health")


class Redis(Server):
    """It saves nothing, so it comes back empty."""

    program = "redis-server"

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def arguments(self):
        return ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def is_ready(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class Postgres(Server):
    program = "postgres"
    stop_signal = signal.SIGINT
    # As abrupt as a crash, recovery included, but SIGKILL would leave its backends and shared memory behind.
    kill_signal = signal.SIGQUIT
    run_as = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if AS_ROOT else {}

    def __init__(self):
        super().__init__()
        self.password = secrets.token_hex(16)
        self.url = self._url("postgres")

    def start(self):
        if not (self.folder / "data").exists():
            self._initialise()
        return super().start()

    def create_database(self):
        """Make an empty database, and return its URL."""
        name = f"justright_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def arguments(self):
        return ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"]

    def is_ready(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def _url(self, database):
        return f"postgres://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def _initialise(self):
        (self.folder / "password").write_text(self.password)
        if AS_ROOT:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, _NOBODY, _NOBODY)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        if self._launch(self.path.resolve().with_name("initdb"), "--no-sync", *options, "data").wait():
            raise RuntimeError(f"initdb failed:\n{self.log}")
