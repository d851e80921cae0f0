"""Plays the VPA's recommender and metrics-server, and makes the other objects that bear on a container's size."""

from datetime import timedelta

from tests.support.client import ApiError, Client, metadata, present, reference
from tests.support.waiting import wait_for
from tests.support.workloads import pod_template, timestamp


def _amounts(pair):
    cpu, memory = pair
    return present({"cpu": cpu, "memory": memory})


def _reference(target):
    """From an object, a ready reference, or a Deployment's name."""
    if isinstance(target, str):
        return {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    return reference(target) if "metadata" in target else target


class Autoscaling(Client):
    """Amounts are `(cpu, memory)` pairs of quantities, either of which may be None."""

    def vpa(self, namespace, name, target, mode="Off", *, labels=None, annotations=None, spec=None):
        """Someone else's VPA. With `mode=None` it has no update policy."""
        own = present({"targetRef": _reference(target), "updatePolicy": mode and {"updateMode": mode}})
        meta = metadata(namespace, name, labels, annotations)
        return self.create({"kind": "vpa", "metadata": meta, "spec": own | (spec or {})})

    def vpas(self, namespace):
        return {vpa["metadata"]["name"]: vpa for vpa in self.list("vpa", namespace)}

    def recommend(self, namespace, vpa, targets, *, lower=None, upper=None, uncapped=None, conditions=None):
        """Replace a VPA's status. `targets` and the bounds map container names to amounts; a bound not given is the
        target. `conditions` maps a type to True, False, or the message of one that is true.
        """
        bounds = {"target": targets, "lowerBound": lower, "upperBound": upper, "uncappedTarget": uncapped}
        containers = [
            {"containerName": name} | {key: _amounts((given or {}).get(name, target)) for key, given in bounds.items()}
            for name, target in targets.items()
        ]
        if conditions is None:
            conditions = {"RecommendationProvided": bool(targets)}
        status = {
            "recommendation": {"containerRecommendations": containers} if containers else {},
            "conditions": [
                {"type": kind, "status": str(bool(value)), "lastTransitionTime": timestamp()}
                | ({"message": value} if isinstance(value, str) else {})
                for kind, value in conditions.items()
            ],
        }
        patch = [{"op": "add", "path": "/status", "value": status}]
        return self.patch("vpa", namespace, vpa, patch, subresource="status", manager="recommender")

    def checkpoint(self, namespace, vpa, container="app", *, days=8, cpu=None, memory=None, status=None):
        """A checkpoint of `days` of samples, one a minute. `cpu` and `memory` map bucket numbers to weights."""

        def histogram(weights):
            buckets = {str(bucket): weight for bucket, weight in (weights or {}).items()}
            return {"referenceTimestamp": timestamp(), "bucketWeights": buckets, "totalWeight": sum(buckets.values())}

        own = {
            "version": "v3",
            "firstSampleStart": timestamp(timedelta(days=days)),
            "lastSampleStart": timestamp(),
            "lastUpdateTime": timestamp(),
            "totalSamplesCount": round(days * 24 * 60),
            "cpuHistogram": histogram(cpu),
            "memoryHistogram": histogram(memory),
        }
        spec = {"vpaObjectName": vpa, "containerName": container}
        meta = metadata(namespace, f"{vpa}-{container}")
        return self._put({"kind": "vpacheckpoint", "metadata": meta, "spec": spec, "status": own | (status or {})})

    def pod_metrics(self, pod, usage, at=None):
        """Set a pod's latest sample, from amounts by container name. It needs `install_metrics`."""
        meta = pod["metadata"]
        sample = {
            "kind": "PodMetrics",
            "metadata": metadata(meta["namespace"], meta["name"], meta.get("labels")),
            "timestamp": timestamp(at),
            "window": "1m0s",
            "containers": [{"name": name, "usage": _amounts(pair)} for name, pair in usage.items()],
        }
        return self._put(sample)

    def hpa(self, namespace, name, target, *, cpu=None, memory=None, metrics=(), owner=None):
        """An HPA. `cpu` and `memory` are utilisation targets in percent; other `metrics` go in as they are."""
        utilisation = [
            {"type": "Resource", "resource": {"name": key, "target": {"type": "Utilization", "averageUtilization": to}}}
            for key, to in _amounts((cpu, memory)).items()
        ]
        spec = {"scaleTargetRef": _reference(target), "maxReplicas": 10, "metrics": [*utilisation, *metrics]}
        return self.create({"kind": "hpa", "metadata": metadata(namespace, name, owner=owner), "spec": spec})

    def limitrange(self, namespace, name="limits", *, type="Container", **limits):
        """A LimitRange from amounts called `default`, `defaultRequest`, `min`, `max` or `maxLimitRequestRatio`."""
        probe = {"metadata": {"name": "probe"}, "spec": pod_template("probe", [{"name": "a", "image": "a"}])["spec"]}

        def applies():
            try:
                pod = self.call("POST", self.resource("Pod").path(namespace), probe, dryRun="All")
            except ApiError as error:
                return error.status == 403
            return pod["spec"]["containers"][0]["resources"]

        # Admission remembers its first look at a namespace for 30 s, which must not carry this into the next test.
        applies()
        item = {"type": type} | {key: _amounts(pair) for key, pair in limits.items()}
        made = self.create({"kind": "LimitRange", "metadata": metadata(namespace, name), "spec": {"limits": [item]}})
        if made["spec"]["limits"][0].get("defaultRequest"):
            wait_for(applies, what="the LimitRange to apply")
        return made

    def _put(self, body):
        if self.get(body):
            self.delete(body)
        return self.create(body)
