"""A private repository on Gitea, and what people do with its pull requests."""

import itertools
import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import yaml

from tests.proposals.checkouts import Checkout
from tests.support.waiting import wait_for

_numbers = itertools.count()


class Relay(ThreadingTCPServer):
    """Passes connections on to a port on loopback. While it is down, it drops them."""

    daemon_threads, is_down = True, False

    def __init__(self, port):
        relay = self

        class Handler(BaseRequestHandler):
            def handle(self):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                    other = {self.request: server, server: self.request}
                    while (data := (end := select.select(other, [], [])[0][0]).recv(65536)) and not relay.is_down:
                        other[end].sendall(data)

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Deploy(Checkout):
    """Justright reaches it at `url`, through the relay. People reach it directly."""

    def __init__(self, gitea, folder):
        name = gitea.call("POST", "user/repos", {"name": f"deploy{next(_numbers)}", "private": True})["full_name"]
        self._gitea, self._path, self.relay = gitea, f"repos/{name}", Relay(gitea.port)
        self.url = f"http://127.0.0.1:{self.relay.server_address[1]}/{name}.git"
        super().__init__(folder, f"http://{gitea.user}:{gitea.token}@127.0.0.1:{gitea.port}/{name}.git")
        # Until Gitea has worked off the first push, it answers 404 for the repository's pull requests.
        wait_for(lambda: not gitea.call("GET", self._path)["empty"], what="the first push")

    def call(self, method, path, body=None):
        return self._gitea.call(method, f"{self._path}/{path}", body)

    def tries(self, method, path, body=None):
        return self._gitea.request(method, f"{self._path}/{path}", body).status < 300

    def when_checked(self, path, body=None):
        """Gitea refuses while it checks a branch that has just moved. Returns False if there is a conflict."""
        answers = []

        def is_settled():
            answers.append(self._gitea.request("POST", f"{self._path}/{path}", body))
            return answers[-1].status in (200, 409)

        try:
            wait_for(is_settled, timeout=90, what=path)
        except TimeoutError as error:
            raise TimeoutError(f"{error} Gitea said {answers[-1].status}: {answers[-1].data}") from None
        return answers[-1].status == 200

    def merge(self, number, style="squash"):
        return self.when_checked(f"pulls/{number}/merge", {"Do": style})

    def set_state(self, number, state):
        self.call("PATCH", f"pulls/{number}", {"state": state})

    def update_branch(self, number, style="merge"):
        """Moves the base on, and presses "Update branch"."""
        self.switch("main")
        self.write({"README.md": self.git("rev-parse", "HEAD")})
        self.push()
        return self.when_checked(f"pulls/{number}/update?style={style}")

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"issues/{number}/comments")]

    def cpu(self, revision):
        """Each workload's CPU request there, in millicores."""
        self.switch(revision)
        return self.cpu_at("HEAD")

    def cpu_at(self, commit):
        manifests = {
            name: yaml.safe_load(self.git("show", f"{commit}:apps/shop/{name}.yaml")) for name in ("web", "api")
        }
        containers = {
            name: manifest["spec"]["template"]["spec"]["containers"][0] for name, manifest in manifests.items()
        }
        return {name: int(spec["resources"]["requests"]["cpu"].removesuffix("m")) for name, spec in containers.items()}
