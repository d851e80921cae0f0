"""Services that the API server's proxy really reaches, although their servers listen on loopback."""

import itertools
from ipaddress import IPv4Address

from tests.support.client import Client, metadata, present
from tests.support.workloads import container

# The server keeps its connections, so no address is used twice. These are reserved for tests.
_addresses = (str(IPv4Address("198.18.0.1") + number) for number in itertools.count())


class Services(Client):
    def service(self, namespace, name, server=None, *, port=9090, port_name="http-web", labels=None, spec=None):
        """A Service whose `port` leads to `server.port`, by way of a bare pod called `<name>-0`.

        Without a `server` it has no endpoints. `spec` holds further fields, such as `clusterIP` or other `ports`.
        """
        meta, ports = metadata(namespace, name, labels), [present({"name": port_name, "port": port})]
        made = self.create({"kind": "Service", "metadata": meta, "spec": {"ports": ports} | (spec or {})})
        subsets = []
        if server:
            address, pod = next(_addresses), metadata(namespace, f"{name}-0")
            self.server.network.ports[address] = server.port
            # The proxy trusts an endpoint only if its pod has that address.
            status = {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}]}
            self.create({"kind": "Pod", "metadata": pod, "spec": {"containers": [container()]}, "status": status})
            subsets = [{"addresses": [{"ip": address, "targetRef": {"kind": "Pod", **pod}}], "ports": ports}]
        self.create({"kind": "Endpoints", "metadata": meta, "subsets": subsets})
        return made
