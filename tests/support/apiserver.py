"""A real kube-apiserver on its own etcd, with RBAC, a few users and a record of the requests that they make."""

import base64
import json
import secrets
from dataclasses import dataclass
from pathlib import Path

import urllib3
import yaml

from tests.support.servers import Etcd, Server
from tests.support.tunnels import PodNetwork

# The rig acts under a name of its own, so that its requests can be told from the product's.
RIG = "rig"
ADMINISTRATORS = (RIG, "admin")
UNPRIVILEGED = ("alice", "bob", "carol")

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # A request is logged before it is served, so whoever has the answer finds it in the log.
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["system:apiserver", "system:aggregator"]}, {"level": "Metadata"}],
}
# With this, the server dials no pod, Service or node itself. Over TCP it would insist on TLS.
_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {
            "name": "cluster",
            "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "network"}}},
        }
    ],
}


@dataclass(frozen=True)
class Request:
    """One request, granted or not. Discovery has no resource, and a create has no name."""

    user: str
    verb: str
    uri: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str

    @property
    def is_write(self):
        changing = self.verb in ("create", "update", "patch", "delete", "deletecollection")
        only_asking = "dryRun=" in self.uri or self.resource.endswith("reviews")
        return changing and not only_asking


class ApiServer(Server):
    """Stopping or killing it leaves `etcd` running, so it starts again with its objects."""

    program = "kube-apiserver"

    def __init__(self, *flags):
        super().__init__()
        self.flags = flags
        self.etcd = Etcd()
        self.network = PodNetwork(self.folder / "network")
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate = self.folder / "apiserver.crt"
        self.tokens = {user: secrets.token_hex(16) for user in ADMINISTRATORS + UNPRIVILEGED}
        self._audit_log = self.folder / "audit.log"
        (self.folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
        (self.folder / "egress.json").write_text(json.dumps(_EGRESS))
        (self.folder / "tokens.csv").write_text(
            "".join(
                f"{token},{user},{user},{'system:masters' if user in ADMINISTRATORS else 'users'}\n"
                for user, token in self.tokens.items()
            )
        )

    def start(self):
        self.etcd.start()
        return super().start()

    def close(self):
        super().close()
        self.etcd.close()
        self.network.close()

    def arguments(self):
        return [
            f"--etcd-servers={self.etcd.url}",
            f"--cert-dir={self.folder}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--egress-selector-config-file=egress.json",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            # The server makes this key for TLS before it reads these flags, which saves needing a key generator.
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
            "--service-account-issuer=https://localhost",
            "--audit-policy-file=audit.json",
            f"--audit-log-path={self._audit_log}",
            "--audit-log-maxsize=100000",
            "--shutdown-watch-termination-grace-period=1s",
            *self.flags,
        ]

    def connect(self):
        """A connection pool that acts as the rig. It may be shared between threads."""
        return urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            self.port,
            ca_certs=str(self.certificate),
            headers={"Authorization": f"Bearer {self.tokens[RIG]}"},
            maxsize=16,
            retries=False,
            timeout=60,
        )

    def is_ready(self):
        paths = ("/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default/services/kubernetes")
        try:
            with self.connect() as pool:
                return all(pool.request("GET", path).status == 200 for path in paths)
        except urllib3.exceptions.HTTPError:
            return False

    def kubeconfig(self, user="admin", context="test", *, token=None, path=None):
        """Write a kubeconfig and return its path. Given the `path` of an earlier one, add this context to it."""
        path = Path(path or self.folder / f"kubeconfig-{secrets.token_hex(4)}")
        config = {"apiVersion": "v1", "kind": "Config", "current-context": context}
        if path.exists():
            config = yaml.safe_load(path.read_text())
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        entries = {
            "cluster": {"server": self.url, "certificate-authority-data": authority},
            "user": {"token": token or self.tokens[user]},
            "context": {"cluster": context, "user": context},
        }
        for key, entry in entries.items():
            others = [other for other in config.get(f"{key}s", []) if other["name"] != context]
            config[f"{key}s"] = [*others, {"name": context, key: entry}]
        path.write_text(yaml.safe_dump(config))
        return path

    def audit_position(self):
        return self._audit_log.stat().st_size

    def requests_since(self, position):
        with self._audit_log.open("rb") as log:
            log.seek(position)
            events = [json.loads(line) for line in log if line.endswith(b"\n")]
        fields = ("apiGroup", "resource", "subresource", "namespace", "name")
        return [
            Request(
                event["user"].get("username", ""),
                event["verb"],
                event["requestURI"],
                *(event.get("objectRef", {}).get(field, "") for field in fields),
            )
            for event in events
        ]
