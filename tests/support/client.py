"""Plain verbs on any resource, with objects as dictionaries. It shares no code with the product that it checks."""

import json
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.support.waiting import wait_for

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    short_names: tuple
    subresources: tuple
    verbs: tuple

    @property
    def api_version(self):
        return f"{self.group}/{self.version}".lstrip("/")

    @property
    def name(self):
        return f"{self.plural}.{self.group}"

    def is_called(self, name):
        word, dot, group = name.lower().partition(".")
        return word in (self.plural, self.kind.lower(), *self.short_names) and (not dot or group == self.group)

    def path(self, namespace=None, name=None, subresource=None):
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = ["apis" if self.group else "api", self.api_version, *scope, self.plural, name, subresource]
        return "/" + "/".join(filter(None, parts))


def metadata(namespace, name, labels=None, annotations=None, owner=None):
    fields = {"namespace": namespace, "name": name, "labels": labels, "annotations": annotations}
    if owner:
        fields["ownerReferences"] = [reference(owner) | {"uid": owner["metadata"]["uid"], "controller": True}]
    return present(fields)


def reference(target):
    return {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": target["metadata"]["name"]}


def present(fields):
    return {key: value for key, value in fields.items() if value is not None}


class Client:
    """A `kind` is written as for kubectl: `Deployment`, `deployments.apps`, `vpa`.

    A `target` is an object, or `kind, namespace, name`, or `kind, name` for what has no namespace.
    """

    patience = 30

    def __init__(self, server):
        self.server = server
        self._pool = server.connect()
        self._resources = []

    def call(self, method, path, body=None, *, headers=None, **query):
        url = f"{path}?{urlencode(present(query))}".rstrip("?")
        headers = {**self._pool.headers, "Content-Type": "application/json", **(headers or {})}
        content = None if body is None else json.dumps(body)

        def attempt():
            # A resource that has just been defined answers 429 until its cache is filled.
            response = self._pool.request(method, url, body=content, headers=headers)
            return response.status != 429 and response

        response = wait_for(attempt, self.patience, what=f"{method} {url}")
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {url}: {response.data.decode()}")
        return response.json()

    def status_of(self, method, path, body=None, **query):
        """The HTTP status of a refusal, or 200."""
        try:
            self.call(method, path, body, **query)
        except ApiError as error:
            return error.status
        return 200

    def discover(self):
        self._resources = [
            Resource(
                group["metadata"].get("name", ""),
                version["version"],
                entry["resource"],
                entry["responseKind"]["kind"],
                entry["scope"] == "Namespaced",
                tuple(entry.get("shortNames", ())),
                tuple(sub["subresource"] for sub in entry.get("subresources", ())),
                tuple(entry["verbs"]),
            )
            for root in ("/api", "/apis")
            for group in self.call("GET", root, headers={"Accept": _DISCOVERY})["items"]
            for version in group["versions"]
            for entry in version.get("resources", ())
        ]
        return self._resources

    def resource(self, kind):
        for load in (lambda: self._resources, self.discover):
            for resource in load():
                if resource.is_called(kind):
                    return resource
        raise LookupError(f"The cluster has no resource called {kind}.")

    def get(self, *target):
        """The object as it is now, or None."""
        try:
            return self.call("GET", self._path(target))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind, namespace=None, *, selector=None):
        resource = self.resource(kind)
        items = self.call("GET", resource.path(namespace), labelSelector=selector)["items"]
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **item} for item in items]

    def create(self, body):
        """Create an object. Its `apiVersion` may be left out, and its `status` is written too."""
        resource = self._resource_of(body)
        body = {**body, "apiVersion": resource.api_version, "kind": resource.kind}
        made = self.call("POST", resource.path(body["metadata"].get("namespace")), body)
        if body.get("status") and "status" in resource.subresources:
            return self.set_status(made, body["status"])
        return made

    def patch(self, *target_and_patch, subresource=None, manager=None):
        """Apply the last argument as a merge patch, in which None removes a key, or if it is a list as a JSON patch."""
        *target, patch = target_and_patch
        headers = {"Content-Type": f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"}
        return self.call("PATCH", self._path(target, subresource), patch, headers=headers, fieldManager=manager)

    def label(self, *target_and_labels):
        *target, labels = target_and_labels
        return self.patch(*target, {"metadata": {"labels": labels}})

    def annotate(self, *target_and_annotations):
        *target, annotations = target_and_annotations
        return self.patch(*target, {"metadata": {"annotations": annotations}})

    def set_status(self, target, status):
        return self.patch(target, {"status": status}, subresource="status")

    def delete(self, *target):
        """Delete one object at once. No garbage collector runs, so what it owns stays."""
        self.call("DELETE", self._path(target), gracePeriodSeconds=0, propagationPolicy="Background")

    def _resource_of(self, body):
        if "apiVersion" not in body:
            return self.resource(body["kind"])
        return self.resource(f"{body['kind']}.{body['apiVersion'].rpartition('/')[0]}")

    def _path(self, target, subresource=None):
        match target:
            case [{"metadata": meta} as body]:
                return self._resource_of(body).path(meta.get("namespace"), meta["name"], subresource)
            case [kind, name] if not self.resource(kind).namespaced:
                return self.resource(kind).path(None, name, subresource)
            case [kind, namespace, name]:
                return self.resource(kind).path(namespace, name, subresource)
        raise TypeError(f"{target} names no object: give one, or its kind, namespace and name.")
