"""Makes what limits the room for pods: ResourceQuotas, nodes and PriorityClasses."""

from tests.support.client import ApiError, Client, metadata, present
from tests.support.waiting import wait_for


class Capacity(Client):
    def quota(self, namespace, hard, used=None, *, name="budget", **spec):
        """A ResourceQuota with its status, as its controller would write it. `spec` takes `scopes` and the like."""
        # Admission remembers its first look at a namespace for 30 s, which must not carry this into the next test.
        self.refusal_of(namespace, {"containers": [{"name": "probe", "image": "probe"}]})
        status = {"hard": hard, "used": dict.fromkeys(hard, "0") | (used or {})}
        meta = metadata(namespace, name)
        return self.create(
            {"kind": "ResourceQuota", "metadata": meta, "spec": {"hard": hard, **spec}, "status": status}
        )

    def await_quota(self, namespace, name="budget"):
        """Wait until admission enforces a quota on CPU or memory that has no scopes."""
        huge = {"cpu": "1M", "memory": "1Ei"}
        spec = {"containers": [{"name": "probe", "image": "probe", "resources": {"limits": huge}}]}
        wait_for(lambda: f"exceeded quota: {name}" in (self.refusal_of(namespace, spec) or ""), what="the quota")

    def refusal_of(self, namespace, spec):
        """Why the API server would refuse a pod with this spec, or None."""
        pod = {"metadata": {"name": "probe"}, "spec": spec}
        try:
            self.call("POST", self.resource("Pod").path(namespace), pod, dryRun="All")
        except ApiError as error:
            return str(error)
        return None

    def node(self, name="node-1", cpu="4", memory="16Gi", *, labels=None, taints=None, devices=None, **spec):
        allocatable = {"cpu": cpu, "memory": memory, "pods": "110", **(devices or {})}
        return self.create(
            {
                "kind": "Node",
                "metadata": metadata(None, name, {"kubernetes.io/hostname": name, **(labels or {})}),
                "spec": present({"taints": taints, **spec}),
                "status": {"capacity": allocatable, "allocatable": allocatable},
            }
        )

    def priority_class(self, name, value, **fields):
        made = self.create({"kind": "PriorityClass", "metadata": {"name": name}, "value": value, **fields})
        spec = {"priorityClassName": name, "containers": [{"name": "probe", "image": "probe"}]}
        wait_for(lambda: self.refusal_of("default", spec) is None, what="admission to know the PriorityClass")
        return made
