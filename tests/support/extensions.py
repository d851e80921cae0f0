"""Changes which APIs the cluster serves, and waits until every client would see the change."""

import json

from tests.support.client import ApiError, Client, metadata
from tests.support.crds import VPA_GROUP, custom_crd, metrics_crd, vpa_crds
from tests.support.waiting import wait_for

_VPA_API = f"apis/{VPA_GROUP}/v1"
_METRICS_API = "/apis/metrics.k8s.io/v1beta1"
_METRICS_SERVICE = ("APIService", "v1beta1.metrics.k8s.io")


class Extensions(Client):
    def install_vpa_crd(self, release="new"):
        """Install the `new` (1.7) or `old` (1.2) definitions. Like an upgrade, a swap keeps the VPAs."""
        for crd in vpa_crds(release):
            self.install_crd(crd)
        wait_for(lambda: self._published_release() == release, what=f"the {release} VPA schema to be published")
        wait_for(lambda: self._enforced_release() == release, what=f"the {release} VPA schema to be enforced")

    def remove_vpa_crd(self):
        for crd in vpa_crds("new"):
            self.remove_crd(crd)
        wait_for(lambda: _VPA_API not in self.call("GET", "/openapi/v3")["paths"], what="the VPA schema to go")

    def custom_kind(self, group, kind, scale=True, *, selector=True, version="v1", plural=None):
        """Define a kind that takes any fields. With `selector=False`, its /scale has no selector."""
        self.install_crd(custom_crd(group, kind, scale=scale, selector=selector, version=version, plural=plural))

    def install_metrics(self):
        """Serve metrics.k8s.io from what `pod_metrics` writes. This also ends `break_metrics`."""
        if (service := self.get(*_METRICS_SERVICE)) and service["spec"].get("service"):
            self.delete(service)
        self.install_crd(metrics_crd())

    def break_metrics(self):
        """Register a metrics-server that is not there, so that metrics.k8s.io answers 503."""
        missing = {"service": {"namespace": "kube-system", "name": "missing"}, "insecureSkipTLSVerify": True}
        if self.get(*_METRICS_SERVICE):
            # Without its labels, the server stops putting a definition's APIService right.
            self.patch(*_METRICS_SERVICE, {"metadata": {"labels": None}, "spec": missing})
        else:
            api = {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100}
            self.create({"kind": "APIService", "metadata": metadata(None, _METRICS_SERVICE[1]), "spec": api | missing})
        wait_for(lambda: self.status_of("GET", _METRICS_API) == 503, what="metrics to break")

    def remove_api_service(self, service):
        self.delete(service)
        path = "/apis/{group}/{version}".format(**service["spec"])
        wait_for(lambda: self.status_of("GET", path) != 503, what=f"{path} to go")

    def install_crd(self, crd):
        name = crd["metadata"]["name"]
        if self.get(crd):
            self.patch(crd, {"spec": crd["spec"]})
        else:
            self.create({key: value for key, value in crd.items() if key != "status"})
        wait_for(lambda: self._is_discovered(name), what=f"{name} to be discovered")
        # The server delays every create by two seconds while a definition is under five seconds old.
        conditions = self.get(crd)["status"]["conditions"]
        self.set_status(crd, {"conditions": [c | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for c in conditions]})
        wait_for(lambda: self.status_of("GET", self.resource(name).path()) == 200, what=f"{name} to be served")

    def remove_crd(self, crd):
        name = crd["metadata"]["name"]
        if self.get(crd):
            self.delete(crd)
        wait_for(lambda: not self.get(crd) and not self._is_discovered(name), what=f"{name} to go")

    def _is_discovered(self, name):
        return any(resource.name == name for resource in self.discover())

    def _published_release(self):
        if _VPA_API not in self.call("GET", "/openapi/v3")["paths"]:
            return None
        schemas = self.call("GET", f"/openapi/v3/{_VPA_API}")["components"]["schemas"]
        vpa = schemas.get("io.k8s.autoscaling.v1.VerticalPodAutoscaler")
        return vpa and ("new" if "oomBumpUpRatio" in json.dumps(vpa) else "old")

    def _enforced_release(self):
        spec = {"targetRef": {"kind": "Deployment", "name": "probe"}, "updatePolicy": {"updateMode": "InPlace"}}
        probe = {"apiVersion": f"{VPA_GROUP}/v1", "kind": "VerticalPodAutoscaler", "metadata": {"name": "probe"}}
        try:
            self.call("POST", self.resource("vpa").path("default"), probe | {"spec": spec}, dryRun="All")
        except ApiError as error:
            return "old" if error.status == 422 else None
        return "new"
