"""Forward proxies that lead to loopback, whatever they are asked for."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress


class Tunnel(socketserver.ThreadingTCPServer):
    """Speaks HTTP CONNECT and SOCKS5, and leads to one port.

    `asked` lists the hosts that it let clients through to. With `login`, it wants that user and password.
    """

    daemon_threads = True

    def __init__(self, target_port, login=None, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.target_port, self.login, self.tls, self.asked = target_port, login, tls, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with suppress(OSError), self.tls.wrap_socket(client, server_side=True) if self.tls else client as client:
            if host := (self._socks if client.recv(1) == b"\5" else self._connect)(client):
                self.asked.append(host)
                with socket.create_connection(("127.0.0.1", self.target_port)) as server:
                    _relay(client, server)

    def _connect(self, client):
        head = _head(client)
        if self.login and b"Basic " + base64.b64encode(":".join(self.login).encode()) not in head:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return None
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return _host(head)

    def _socks(self, client):
        def counted():
            return client.recv(client.recv(1)[0])

        counted()
        client.sendall(b"\5\2" if self.login else b"\5\0")
        if self.login:
            client.recv(1)
            accepted = (counted().decode(), counted().decode()) == self.login
            client.sendall(b"\1\0" if accepted else b"\1\1")
            if not accepted:
                return None
        by_name = client.recv(4, socket.MSG_WAITALL)[3] == 3
        host = counted().decode() if by_name else socket.inet_ntoa(client.recv(4))
        client.recv(2)
        client.sendall(b"\5\0\0\1" + bytes(6))
        return host


class PodNetwork(socketserver.ThreadingUnixStreamServer):
    """Speaks HTTP CONNECT, and leads each pod's address to its port in `ports`, and any other address nowhere."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), None)
        self.ports = {}
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with suppress(OSError, LookupError):
            port = self.ports[_host(_head(client))]
            with socket.create_connection(("127.0.0.1", port)) as server:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                _relay(client, server)


def _head(client):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (more := client.recv(1)):
        head += more
    return head


def _host(head):
    return head.split()[1].decode().rpartition(":")[0]


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
