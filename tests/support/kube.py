"""The cluster as a test sees it, and how it is put back afterwards."""

import subprocess
from contextlib import contextmanager

from tests.support.access import Access
from tests.support.apiserver import RIG
from tests.support.autoscaling import Autoscaling
from tests.support.capacity import Capacity
from tests.support.crds import VPA_GROUP
from tests.support.environment import clean_environment
from tests.support.extensions import Extensions
from tests.support.programs import find
from tests.support.services import Services
from tests.support.workloads import Workloads

_NAMESPACES = "namespaces."
_CRDS = "customresourcedefinitions.apiextensions.k8s.io"
_API_SERVICES = "apiservices.apiregistration.k8s.io"
_POLICIES = "validatingadmissionpolicies.admissionregistration.k8s.io"


class Requests(list):
    """The requests of everyone but the rig."""

    @property
    def writes(self):
        return [request for request in self if request.is_write]

    def of(self, verb=None, resource=None):
        return [r for r in self if verb in (None, r.verb) and resource in (None, r.resource)]


class Kube(Workloads, Autoscaling, Capacity, Extensions, Services, Access):
    """A running API server with the new VPA definitions."""

    def __init__(self, server):
        super().__init__(server)
        self.install_vpa_crd()
        listable = [resource for resource in self.discover() if "list" in resource.verbs]
        self._original = {
            _key(item) for resource in listable if "delete" in resource.verbs for item in self.list(resource.name)
        }
        self._clean_at = server.audit_position()

    def kubeconfig(self, *args, **options):
        return self.server.kubeconfig(*args, **options)

    def kubectl(self, *args, input=None, kubeconfig=None, check=True):
        """Run the real kubectl, as the rig unless a kubeconfig is given, and return the finished process."""
        environment = clean_environment(self.server.folder, KUBECONFIG=kubeconfig or self.kubeconfig(RIG))
        command = [find("kubectl"), *map(str, args)]
        result = subprocess.run(command, input=input, env=environment, capture_output=True, text=True, timeout=60)
        if check and result.returncode:
            raise RuntimeError(f"kubectl failed: {result.stderr}")
        return result

    @contextmanager
    def requests(self):
        """Gives a list that, once the block has ended, holds the requests made during it."""
        seen = Requests()
        position = self.server.audit_position()
        yield seen
        seen += [request for request in self.server.requests_since(position) if request.user != RIG]

    def delete_namespace(self, name):
        """Remove a namespace and its contents for good. A plain `delete` leaves it Terminating."""
        for resource in self._written():
            if resource.namespaced:
                self._sweep(resource, name)
        self._finalize(name)

    def reset(self):
        """Remove whatever anyone has made since the last reset, and put the VPA definitions back."""
        self.server.start()
        self.server.network.ports.clear()
        writes = self._writes()
        names = {f"{request.resource}.{request.group}" for request in writes}
        if _POLICIES in names:
            self.stop_refusing()
        if _API_SERVICES in names:
            for service in self._added(_API_SERVICES):
                if service["spec"].get("service"):
                    self.remove_api_service(service)
            if self.get("crd", "pods.metrics.k8s.io"):
                self.install_metrics()
        for resource in self._written():
            if resource.name not in (_NAMESPACES, _CRDS, _API_SERVICES):
                self._sweep(resource)
        if _NAMESPACES in names:
            self._reset_namespaces()
        if _CRDS in names:
            for crd in self._added(_CRDS):
                self.remove_crd(crd)
            if any(request.name.endswith(f".{VPA_GROUP}") for request in writes):
                self.install_vpa_crd()
        self._clean_at = self.server.audit_position()

    def _writes(self):
        return [request for request in self.server.requests_since(self._clean_at) if request.is_write]

    def _written(self):
        names = {f"{request.resource}.{request.group}" for request in self._writes()}
        return {r.name: r for r in self.discover() if r.name in names and "list" in r.verbs}.values()

    def _added(self, kind, namespace=None):
        return [item for item in self.list(kind, namespace) if _key(item) not in self._original]

    def _sweep(self, resource, namespace=None):
        for item in self._added(resource.name, namespace):
            if item["metadata"].get("finalizers"):
                self.patch(item, {"metadata": {"finalizers": None}})
                if "deletionTimestamp" in item["metadata"] and not self.get(item):
                    continue
            self.delete(item)

    def _reset_namespaces(self):
        for namespace in self.list("Namespace"):
            meta = namespace["metadata"]
            if _key(namespace) not in self._original:
                self._finalize(meta["name"])
            elif len(meta["labels"]) > 1 or meta.get("annotations"):
                self.patch(namespace, {"metadata": {"labels": None, "annotations": None}})

    def _finalize(self, name):
        self.delete("Namespace", name)
        self.call(
            "PUT", f"/api/v1/namespaces/{name}/finalize", {"metadata": {"name": name}, "spec": {"finalizers": []}}
        )


def _key(item):
    return item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]
