"""What a running process costs: its CPU time, and the bytes that it receives from the API server."""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from typing import Any

from tests.support.servers import Server
from tests.support.spawning import Justright
from tests.support.waiting import wait_for


def cpu_seconds(process: Justright | Server) -> float:
    # The id of another process's CPU clock, as clock_getcpuclockid(3) makes it on Linux.
    return time.clock_gettime((~process.process.pid << 3) | 2)


def await_idle(process: Justright | Server, patience: float) -> None:
    def is_idle() -> bool:
        before = cpu_seconds(process)
        time.sleep(4)
        return cpu_seconds(process) - before < 0.2

    wait_for(is_idle, patience, "the process to be idle")


class CountingRelay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port on loopback, and counts the bytes that come back."""

    daemon_threads = True

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port, self.received = self.server_address[1], 0
        self._target_port, self._lock = target_port, threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, client: Any, _: Any) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                (client if source is server else server).sendall(data)
                with self._lock:
                    self.received += len(data) if source is server else 0
