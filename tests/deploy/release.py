"""The chart, installed on the real API server, and its service account as a client."""

import copy
import secrets

from tests.deploy.chart import CHART, helm
from tests.support.client import ApiError, Client
from tests.support.waiting import wait_for

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


class Release:
    """Its namespace is new each time, so that an earlier test's policy, which lapses slowly, has no say."""

    def __init__(self, kube, home, values):
        self.kube, self.home = kube, home
        self.namespace = kube.namespace(f"tools-{secrets.token_hex(3)}", labels=RESTRICTED)
        self.notes = self.helm("install", "justright", CHART, values=values).stdout
        path = kube.resource("ServiceAccount").path(self.namespace, "justright", "token")
        token = kube.call("POST", path, {"spec": {}})["status"]["token"]
        self.user = f"system:serviceaccount:{self.namespace}:justright"
        self.kubeconfig = kube.kubeconfig(token=token)
        self.account = Client(_with_token(kube.server, token))
        if kube.get("ClusterRole", f"justright.{self.namespace}"):
            wait_for(lambda: self.account.status_of("GET", "/api/v1/namespaces") == 200, what="the role")
        if kube.list("ValidatingAdmissionPolicy"):
            wait_for(self._is_confined, what="the policies")

    def helm(self, *args, values=None):
        result = helm(self.home, *args, "--namespace", self.namespace, values=values, kubeconfig=self.kube.kubeconfig())
        assert result.returncode == 0, result.stderr
        return result

    def patch(self, target, patch, subresource=None):
        return self.answer("PATCH", target, patch, subresource)

    def answer(self, method, target, body=None, subresource=None):
        """What the API server says to the account's dry run: allowed, policy (which refuses it) or rbac."""
        meta = target["metadata"]
        name = None if method == "POST" else meta["name"]
        path = self.kube.resource(target["kind"]).path(meta.get("namespace"), name, subresource)
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else None
        try:
            self.account.call(method, path, body, headers=headers, dryRun="All")
        except ApiError as error:
            if error.status != 403:
                raise
            return "policy" if "ValidatingAdmissionPolicy" in str(error) else "rbac"
        return "allowed"

    def _is_confined(self):
        label = {"metadata": {"labels": {"probe": "1"}}}
        vpa = vpa_manifest("default", "probe", {})
        answers = self.patch(self.kube.get("Namespace", "default"), label), self.answer("POST", vpa, vpa)
        return answers == ("policy", "policy")


def vpa_manifest(namespace, name, labels, **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    return {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "spec": {"targetRef": target, "updatePolicy": {"updateMode": "Off"}, **spec},
    }


def _with_token(server, token):
    other = copy.copy(server)
    other.tokens = dict.fromkeys(server.tokens, token)
    return other
