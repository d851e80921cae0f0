"""Makes the cluster say no: by missing permissions, and by admission policies. The rig itself is never refused."""

import secrets

from tests.support.apiserver import RIG
from tests.support.client import Client
from tests.support.crds import VPA_GROUP
from tests.support.waiting import wait_for

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
_REFUSAL = "refusal-"


class Access(Client):
    def restricted(self, deny=None, *, rules=None, user="alice", context="test"):
        """A kubeconfig for a user who may do all but `deny`, as in `{"pods": ["list"], "vpa": "*"}`, or only `rules`.

        Calling it again changes what the same user may do, also through the earlier kubeconfig.
        """
        marker = f"/granted/{secrets.token_hex(4)}"
        rules = self._all_but(deny or {}) if rules is None else rules
        meta = {"name": f"restricted-{user}"}
        role = {"kind": "ClusterRole", "metadata": meta}
        grants = {"rules": [*rules, {"nonResourceURLs": [marker], "verbs": ["get"]}]}
        if self.get(role):
            self.patch(role, grants)
        else:
            self.create(role | grants)
            binding = {"roleRef": {"kind": "ClusterRole", **meta}, "subjects": [{"kind": "User", "name": user}]}
            self.create({"kind": "ClusterRoleBinding", "metadata": meta, **binding})
        question = {"user": user, "nonResourceAttributes": {"path": marker, "verb": "get"}}
        review = {"kind": "SubjectAccessReview", "metadata": {}, "spec": question}
        wait_for(lambda: self.create(review)["status"]["allowed"], what=f"{user}'s permissions")
        return self.server.kubeconfig(user, context)

    def refuse(self, kind, when="true", message="Refused by policy", *, operations=("CREATE", "UPDATE"), reason=None):
        """Refuse writes for which the CEL expression `when` is true: with 422, or 403 given `reason="Forbidden"`."""
        resource = self.resource(kind)
        name = f"{_REFUSAL}{secrets.token_hex(4)}"
        rules = [
            {"apiGroups": [resource.group], "resources": [resource.plural], "operations": list(operations)},
            # The policy also refuses a ConfigMap of its own name, which shows when it is in force.
            {"apiGroups": [""], "resources": ["configmaps"], "operations": ["CREATE"], "resourceNames": [name]},
        ]
        by_rig = f"request.userInfo.username == '{RIG}'"
        spec = {
            "matchConstraints": {"resourceRules": [rule | {"apiVersions": ["*"]} for rule in rules]},
            "validations": [
                {"expression": f"!({by_rig} && has(request.name) && request.name == '{name}')"},
                {"expression": f"{by_rig} || !({when})", "message": message, "reason": reason},
            ],
        }
        policy = self.create({"kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec})
        binding = {"policyName": name, "validationActions": ["Deny"]}
        self.create({"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": binding})
        wait_for(lambda: self._is_in_force(name), what="the policy to come into force")
        return policy

    def stop_refusing(self):
        """Lift every policy that `refuse` made."""
        names = [policy["metadata"]["name"] for policy in self.list("ValidatingAdmissionPolicy")]
        names = [name for name in names if name.startswith(_REFUSAL)]
        for name in names:
            self.delete("ValidatingAdmissionPolicyBinding", name)
            self.delete("ValidatingAdmissionPolicy", name)
        wait_for(lambda: not any(map(self._is_in_force, names)), what="the policies to lapse")

    def _is_in_force(self, name):
        path = self.resource("ConfigMap").path("default")
        return self.status_of("POST", path, {"metadata": {"name": name}}, dryRun="All") == 422

    def _all_but(self, deny):
        """RBAC can only grant, so this lists everything else in the groups that lose something."""
        denied = {}
        for name, verbs in deny.items():
            kind, slash, subresource = name.partition("/")
            resource = self.resource(kind)
            verbs = _VERBS if verbs == "*" else [verbs] if isinstance(verbs, str) else verbs
            if unknown := set(verbs) - set(_VERBS):
                raise ValueError(f"{unknown} are not among the verbs {_VERBS}.")
            denied[resource.group, resource.plural + slash + subresource] = verbs
        resources = self.discover()
        narrowed = {group for group, _ in denied}
        whole = {VPA_GROUP, "metrics.k8s.io", *(resource.group for resource in resources)} - narrowed
        rules = [{"apiGroups": sorted(whole), "resources": ["*"], "verbs": ["*"]}]
        for resource in resources:
            if resource.group in narrowed:
                for name in (resource.plural, *(f"{resource.plural}/{sub}" for sub in resource.subresources)):
                    if verbs := [verb for verb in _VERBS if verb not in denied.get((resource.group, name), ())]:
                        rules.append({"apiGroups": [resource.group], "resources": [name], "verbs": verbs})
        return rules
